import json
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from blobs import draw_blobs, write_blobs

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import FrameOptions
from mesa_vision.counting.settings import Settings
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.export import match_dots
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotations, Change
from mesa_vision.labelling.count_page import label_counts
from mesa_vision.labelling.frame_folder import open_frame_folder

ONE_MORE = Change(add=((1, 2),), finished=True)


@contextmanager
def opened(*arguments):
    with open_frame_folder(*arguments) as folder:
        yield Annotations(folder)


def counts(folder):
    return [None if i.dots is None else len(i.dots) for i in read_dotted(folder, required=False)]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob('*') if file.is_file()}


def stereo_bag(path, seed):
    images = [draw_blobs(12, np.random.default_rng([seed, k]))[0] for k in range(4)]
    frames = [Frame.of(image, image, stamp_ns=(k + 1) * 10**9) for k, image in enumerate(images)]
    return write_bag(path, frames)


def test_two_servers_on_one_folder_keep_each_others_edits(tmp_path):
    write_blobs(tmp_path, [0])
    with opened(tmp_path) as one, opened(tmp_path) as other:
        one.change(0, Change(add=((1, 1), (2, 2))))
        other.change(0, Change(remove=((1, 1),), add=((3, 3),)))
        one.change(0, Change(remove=((1, 1),), add=((4, 4),)))  # That dot has moved already.
        one.change(0, Change(add=((5, 5),), if_blank=True))
    assert read_dotted(tmp_path)[0].dots.tolist() == [[2, 2], [3, 3]]


@pytest.mark.parametrize('tool', ['imagej', 'classes', 'titled', 'labelme', 'yolo'])
def test_another_tools_dots_are_corrected_and_its_files_left_alone(tmp_path, tool):
    folder = write_blobs(tmp_path / 'images', [0, 0])
    point = {'shape_type': 'point', 'label': 'a', 'points': [[9, 9]]}
    name, text = {
        'imagej': ('images/{}.csv', ' ,X,Y\n1,9,9\n'),
        'classes': ('images/{}.csv', 'x,y,label\n9,9,a\n'),
        'titled': ('images/{}.csv', 'Counted on Monday\nx,y\n9,9\n'),
        'labelme': ('images/{}.json', json.dumps({'shapes': [point], 'imagePath': 'a.png'})),
        'yolo': ('labels/{}.txt', '0 0.5 0.5 0.1 0.1\n'),
    }[tool]
    (tmp_path / 'labels').mkdir()
    for file in list(folder.glob('*.csv')):
        file.unlink()
        (tmp_path / name.format(file.stem)).write_text(text)
    before = contents(tmp_path)

    for number in 2, 3:
        with opened(folder) as annotations:
            annotations.change(0, Change(add=((number, 1),)))
        assert counts(folder) == [number, 1]
    assert before.items() <= contents(tmp_path).items()


def test_pictures_of_one_stem_get_a_file_each(tmp_path):
    write_blobs(tmp_path, [0]).joinpath('frame0.csv').unlink()
    shutil.copy(tmp_path / 'frame0.png', tmp_path / 'frame0.jpg')
    with opened(tmp_path) as annotations:
        annotations.change(1, ONE_MORE)
    assert counts(tmp_path) == [None, 1]


def test_a_bags_frames_are_exported_as_they_are_dotted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bag, folder = stereo_bag(tmp_path / 'patrol', 0), tmp_path / 'patrol_frames'
    with opened(bag) as annotations:
        assert not folder.exists()
        annotations.change(2, ONE_MORE)
    with opened(bag) as annotations:
        assert list(annotations.started()) == [2]
        annotations.change(0, Change(finished=True))
    assert all(image.frame.right for image in read_dotted(folder))
    matched = match_dots(read_frames(bag), folder)
    assert [None if i.dots is None else len(i.dots) for i in matched] == [0, None, 1, None]

    other = stereo_bag(tmp_path / 'other', 1)
    with pytest.raises(InputError, match='another recording'), opened(other, folder):
        pass


def test_with_an_output_the_source_is_copied_and_not_changed(tmp_path):
    source, output = write_blobs(tmp_path / 'source', [3, 4]), tmp_path / 'output'
    before = contents(source)
    with opened(source, output) as annotations:
        annotations.copy_from(read_dotted(source))
        annotations.change(0, ONE_MORE)
    with opened(source, output) as annotations:
        annotations.copy_from(read_dotted(source))
    assert counts(output) == [4, 4]
    assert contents(source) == before
    assert (output / 'frame1.png').read_bytes() == before[source / 'frame1.png']


def test_dots_on_turned_frames_never_go_beside_the_unturned(tmp_path):
    source, turned = write_blobs(tmp_path / 'source', [3]), FrameOptions(rotate=90)
    with pytest.raises(InputError, match='folder of their own'), opened(source, source, turned):
        pass
    with opened(source, tmp_path / 'output', turned) as annotations:
        annotations.change(0, ONE_MORE)
    assert read_dotted(tmp_path / 'output')[0].frame.left().shape == (96, 80)


def test_a_turned_folder_starts_from_its_own_dots(tmp_path):
    source, output = write_blobs(tmp_path / 'source', [0]), tmp_path / 'output'
    (source / 'frame0.csv').write_text('x,y\n10,20\n')
    with label_counts(source, output, FrameOptions(rotate=90), Settings(features='forest')):
        pass
    assert read_dotted(output)[0].dots.tolist() == [[80 - 1 - 20, 10]]
