import json
import shutil
from contextlib import contextmanager
from pathlib import Path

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

RELEASED = Path(__file__).parents[1] / 'released' / 'version2' / 'dots'


def dotting(*points, label='object', **fields):
    return Change(add=tuple((x, y, label) for x, y in points), finished={label: True}, **fields)


ONE_MORE = dotting((1, 2))


@contextmanager
def opened(*arguments, labels=()):
    with open_frame_folder(*arguments, labels=labels) as folder:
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
        one.change(0, dotting((1, 1), (2, 2)))
        other.change(0, dotting((3, 3), remove=((1, 1, 'object'),)))
        one.change(0, dotting((4, 4)))
        one.change(0, dotting((4, 4)))
    assert read_dotted(tmp_path)[0].dots.tolist() == [[2, 2], [3, 3], [4, 4]]


def counts_by_class(folder, *names):
    return [[i.count_of(name) for name in names] for i in read_dotted(folder, required=False)]


def test_a_folder_of_the_last_release_opens_whole_and_unchanged(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / 'dots')
    before = contents(folder)
    with opened(folder) as annotations:
        (label,), frames = annotations.classes(), annotations.folder.frames
        started = {Path(frames[k].name).stem: each for k, each in annotations.started().items()}
    assert started.pop('foreign').confirms([label])
    assert started['part'].part == (0, 0, 30, 31)
    assert {name: (len(each.dots), each.confirms([label])) for name, each in started.items()} == {
        'corrected': (3, True),
        'draft': (2, False),
        'empty': (0, True),
        'finished': (3, True),
        'part': (3, True),
        'suggested': (3, False),
    }
    assert contents(folder) == before


@pytest.mark.parametrize(('labels', 'first'), [((), 'object'), (['pear'], 'pear')])
def test_a_class_that_is_added_later_leaves_old_frames_unlabelled_for_it(tmp_path, labels, first):
    write_blobs(tmp_path, [2, 3, 0])
    with opened(tmp_path, labels=labels) as annotations:
        annotations.change(0, dotting((1, 2), label=first))
        assert counts_by_class(tmp_path, 'object') == [[3], [3], [0]]
        annotations.change(1, dotting((5, 5), label='cup'))
    assert counts_by_class(tmp_path, first, 'cup') == [[3, None], [3, 1], [0, None]]


def test_with_a_label_the_other_classes_keep_their_dots_and_their_state(tmp_path):
    write_blobs(tmp_path, [0, 0])
    (tmp_path / 'frame0.csv').write_text('x,y,label\n9,9,Chair\n20,20,cup\n')
    (tmp_path / 'frame1.csv').write_text('x,y,label\n9,9,Chair\n')
    with opened(tmp_path, labels=['chair', 'lamp']) as annotations:
        assert annotations.folder.hidden_classes == {'cup'}
        assert not annotations[0].confirms(['lamp'])
        for index in 0, 1, 0:
            annotations.change(index, dotting((1, 2), label='chair'))
    assert counts_by_class(tmp_path, 'chair', 'cup') == [[2, 1], [2, 0]]


def test_a_class_stays_finished_in_a_smaller_rectangle_but_not_in_a_larger(tmp_path):
    write_blobs(tmp_path, [0])
    (tmp_path / 'frame0.csv').write_text('x,y,label\n9,9,chair\n60,60,chair\n')
    with opened(tmp_path, labels=['cup']) as annotations:
        for edge, chairs in (50, 1), (20, 1), (30, None):
            annotations.change(0, dotting((5, 5), label='cup', part=(0, 0, edge, edge)))
            assert counts_by_class(tmp_path, 'chair', 'cup') == [[chairs, 1]]


def test_a_dot_that_is_moved_keeps_the_size_of_its_box(tmp_path):
    write_blobs(tmp_path, [0])
    (tmp_path / 'frame0.csv').write_text('x,y,object_width,object_height\n9,9,4,6\n')
    with opened(tmp_path) as annotations:
        annotations.change(0, dotting((12, 9), remove=((9, 9, 'object'),)))
    assert read_dotted(tmp_path)[0].sizes.tolist() == [[4, 6]]


@pytest.mark.parametrize('tool', ['imagej', 'remarks', 'titled', 'labelme', 'yolo'])
def test_another_tools_dots_are_corrected_and_its_files_left_alone(tmp_path, tool):
    folder = write_blobs(tmp_path / 'images', [0, 0])
    point = {'shape_type': 'point', 'label': 'a', 'points': [[9, 9]]}
    name, text = {
        'imagej': ('images/{}.csv', ' ,X,Y\n1,9,9\n'),
        'remarks': ('images/{}.csv', 'x,y,counted on Monday\n9,9\n'),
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
            annotations.change(0, dotting((number, 1), label=annotations.classes()[0]))
        assert counts(folder) == [number, 1]
    assert before.items() <= contents(tmp_path).items()


@pytest.mark.parametrize('other', ['frame0.jpg', 'Frame0.jpg'])
def test_pictures_of_one_stem_get_a_file_each(tmp_path, other):
    write_blobs(tmp_path, [0]).joinpath('frame0.csv').unlink()
    shutil.copy(tmp_path / 'frame0.png', tmp_path / other)
    with opened(tmp_path) as annotations:
        annotations.change(1, ONE_MORE)
    assert counts(tmp_path) == [None, 1]


def test_an_output_that_holds_another_picture_of_the_same_name_is_refused(tmp_path):
    output, source = (
        write_blobs(tmp_path / 'output', [3, 4]),
        write_blobs(tmp_path / 'new', [3, 20]),
    )
    with pytest.raises(InputError, match=r'frame1\.png: is not the frame'), opened(source, output):
        pass


def test_a_bags_frames_are_exported_as_they_are_dotted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bag, folder = stereo_bag(tmp_path / 'patrol', 0), tmp_path / 'patrol_frames'
    with opened(bag) as annotations:
        assert not folder.exists()
        annotations.change(2, ONE_MORE)
    with opened(bag) as annotations:
        assert list(annotations.started()) == [2]
        annotations.change(0, dotting())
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
