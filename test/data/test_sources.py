import cv2
import numpy as np
import pytest

from mesa_vision.camera.calibration import Calibration
from mesa_vision.data.calibration_file import write_calibration
from mesa_vision.data.images import write_image
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError


def write_greys(folder, **greys):
    for name, grey in greys.items():
        write_image(folder / f'{name}.png', np.full((8, 8), grey, 'u1'))


def test_a_folder_is_read_in_natural_order_and_decoded_on_demand(tmp_path):
    write_greys(tmp_path / 'frames', frame10=10, frame9=9)
    (tmp_path / 'frames' / 'frame11.png').write_text('damaged')
    ninth, tenth, damaged = read_frames(tmp_path)
    assert (ninth.name, ninth.left()[0, 0], tenth.left()[0, 0]) == ('frame9.png', 9, 10)
    with pytest.raises(InputError, match=r'frame11\.png'):
        damaged.left()
    assert [f.name for f in read_frames(tmp_path / 'frames' / 'frame9.png')] == ['frame9.png']


def test_a_stereo_folder_pairs_by_name_and_never_by_position(tmp_path, caplog):
    write_greys(tmp_path / 'left', a=1, b=2, left7=3)
    write_greys(tmp_path / 'right', b=20, c=99, right7=30)
    camera = Calibration.pinhole(8, 8, 10, 0.1)
    write_calibration(tmp_path / 'right.yaml', camera)
    frames = list(read_frames(tmp_path))
    assert [frame.right and frame.right()[0, 0] for frame in frames] == [None, 20, 30]
    assert (frames[1].left_calibration, frames[1].right_calibration) == (None, camera)
    assert 'lacks the right view of a.png' in caplog.text
    assert 'not read, as they have no left view: c.png' in caplog.text


def test_a_video_gives_named_and_stamped_frames(tmp_path):
    path = tmp_path / 'hall.v2.AVI'
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*'MJPG'), 5, (64, 48))
    for grey in 50, 100, 150:
        video.write(np.full((48, 64, 3), grey, 'u1'))
    video.release()
    frames = list(read_frames(path))
    assert [frame.stamp for frame in frames] == pytest.approx([0, 0.2, 0.4])
    assert [frame.left().mean() for frame in frames] == pytest.approx([50, 100, 150], abs=3)
    assert frames[1].name == 'hall_v2_000001'


@pytest.mark.parametrize(
    ('name', 'cause'),
    [
        ('absent.png', 'no such file'),
        ('notes.txt', 'not an image, a video or a bag'),
        ('clip.mp4', 'damaged video'),
        ('', 'no images'),
    ],
)
def test_what_holds_no_frames_is_named(tmp_path, name, cause):
    for file in 'notes.txt', 'clip.mp4':
        (tmp_path / file).write_text('text')
    with pytest.raises(InputError, match=f'{name}: .*{cause}'):
        list(read_frames(tmp_path / name))


def test_a_repeated_file_on_one_side_of_a_stereo_folder_is_marked_frozen(tmp_path):
    write_greys(tmp_path / 'left', a=1, b=2, c=3)
    write_greys(tmp_path / 'right', a=1, b=1, c=3)
    assert [frame.frozen for frame in read_frames(tmp_path)] == ['', 'right', '']


def test_a_recording_among_pictures_is_named_as_unread(tmp_path, caplog):
    write_greys(tmp_path, a=1)
    for name in 'walk.MOV', 'drive.bag':
        (tmp_path / name).touch()
    assert [(frame.name, frame.source) for frame in read_frames(tmp_path)] == [
        ('a.png', str(tmp_path))
    ]
    assert 'must be named on its own: drive.bag, walk.MOV' in caplog.text
