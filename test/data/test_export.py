from dataclasses import replace

import numpy as np
import pytest

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.export import export_frames, match_dots
from mesa_vision.data.images import write_image
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError

CAMERAS = {
    'left_calibration': Calibration.pinhole(16, 12, 20),
    'right_calibration': Calibration.pinhole(16, 12, 20, 0.1),
}
FRAMES = [
    Frame.of(
        *np.full((2, 12, 16), [[[n]], [[1000 + n]]], 'u2'), stamp_ns=(n + 1) * 10**8, **CAMERAS
    )
    for n in range(30)
]


@pytest.fixture
def bag(tmp_path):
    return write_bag(tmp_path / 'bag', FRAMES)


def numbers(folder):
    return [int(frame.left()[0, 0]) for frame in read_frames(folder)]


def dot(images):
    for image in images:
        image.with_suffix('.csv').write_text('x,y\n3,4\n')


def dotted_numbers(source, dots):
    return [
        d.frame.left()[0, 0] for d in match_dots(read_frames(source), dots) if d.dots is not None
    ]


def test_an_export_is_well_spread_stereo_data(bag, tmp_path):
    dot(export_frames(bag, tmp_path / 'out', count=3))
    data = read_dotted(tmp_path / 'out')
    assert [image.frame.right()[0, 0] for image in data] == [1005, 1015, 1025]
    assert data[0].dots.tolist() == [[3, 4]]
    assert data[0].frame.right_calibration == CAMERAS['right_calibration']
    assert dotted_numbers(bag, tmp_path / 'out') == [5, 15, 25]


def test_the_frames_before_each_come_along_undotted(bag, tmp_path):
    dot(export_frames(bag, tmp_path / 'out', count=2, before=2))
    assert numbers(tmp_path / 'out') == [7, 8, 9, 21, 22, 23]
    assert dotted_numbers(bag, tmp_path / 'out') == [9, 23]


def test_a_short_mono_bag_is_exported_whole_into_a_plain_folder(tmp_path):
    bag = write_bag(tmp_path / 'bag', [Frame(frame.left) for frame in FRAMES[:3]])
    images = export_frames(bag, tmp_path / 'out')
    assert sorted((tmp_path / 'out').iterdir()) == images
    assert numbers(tmp_path / 'out') == [0, 1, 2]


def test_frames_without_a_partner_are_passed_over(tmp_path):
    frames = [
        frame if n % 10 == 0 else replace(frame, right=None) for n, frame in enumerate(FRAMES)
    ]
    export_frames(write_bag(tmp_path / 'bag', frames), tmp_path / 'out', count=5)
    assert numbers(tmp_path / 'out') == [0, 10, 20]


def test_the_next_frame_stands_in_for_a_damaged_one(tmp_path, caplog):
    for number in range(5):
        write_image(tmp_path / 'in' / f'{number}.png', FRAMES[number].left())
    (tmp_path / 'in' / '2.png').write_text('damaged')
    assert export_frames(tmp_path / 'in', tmp_path / 'out', count=1) == [tmp_path / 'out' / '3.png']
    assert '2.png' in caplog.text


def test_an_export_never_writes_among_existing_files(bag, tmp_path):
    dot(export_frames(bag, tmp_path / 'out', count=1))
    before = sorted((tmp_path / 'out').rglob('*'))
    with pytest.raises(InputError, match='out: already exists and is not empty'):
        export_frames(bag, tmp_path / 'out')
    assert sorted((tmp_path / 'out').rglob('*')) == before


def test_dots_find_their_frames_in_a_part_of_the_bag(bag, tmp_path, caplog):
    dot(export_frames(bag, tmp_path / 'out', count=3))
    assert dotted_numbers(write_bag(tmp_path / 'part', FRAMES[10:]), tmp_path / 'out') == [15, 25]
    assert '1 dotted images match no frame' in caplog.text


@pytest.mark.parametrize('delay', [0, 10**8, 10**12])
def test_dots_of_another_recording_are_an_error_even_with_the_same_stamps(bag, tmp_path, delay):
    dot(export_frames(bag, tmp_path / 'out', count=3))
    other = [Frame.of(frame.left() + 999, stamp_ns=frame.stamp_ns + delay) for frame in FRAMES]
    with pytest.raises(InputError, match='out: its dots match no frame'):
        dotted_numbers(write_bag(tmp_path / 'other', other), tmp_path / 'out')


@pytest.mark.parametrize('farthest', [6.5, 90])
def test_an_export_keeps_depth_and_is_upright(tmp_path, farthest):
    metres = np.full((12, 16), 1.234, 'f4')
    metres[0, :2] = np.nan, farthest
    frames = [replace(frame, right=None, depth=Frame.of(metres).left) for frame in FRAMES[:3]]
    bag, options = write_bag(tmp_path / 'bag', frames), FrameOptions(rotate=90)
    dot(export_frames(bag, tmp_path / 'out', options, count=1))
    (image,) = read_dotted(tmp_path / 'out')
    np.testing.assert_allclose(image.frame.depth(), np.rot90(metres, -1), atol=1e-4)
    assert image.frame.left_calibration == next(read_frames(bag, options)).left_calibration


def test_the_frames_to_export_can_be_chosen(bag, tmp_path):
    export_frames(bag, tmp_path / 'out', count=2, choose=lambda frames, count: [29, 4][:count])
    assert numbers(tmp_path / 'out') == [4, 29]


def test_pictures_that_share_a_stem_do_not_replace_each_other(tmp_path, caplog):
    for grey, name in enumerate(['a.bmp', 'a.png', 'b.png']):
        write_image(tmp_path / 'photos' / name, np.full((8, 8), grey, 'u1'))
    written = export_frames(tmp_path / 'photos', tmp_path / 'out')
    assert [path.name for path in written] == ['a.png', 'b.png']
    assert numbers(tmp_path / 'out') == [0, 2]
    assert 'a.png would take the name of a.bmp' in caplog.text
