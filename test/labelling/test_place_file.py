import time

import numpy as np
import pytest
from rooms import write_walk

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import DEFAULT_OPTIONS
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.errors import InputError
from mesa_vision.labelling.cuts import Scan
from mesa_vision.labelling.place_file import VisitName, open_place_file
from mesa_vision.labelling.place_page import label_places

PLAIN = np.full((8, 8), 99, np.uint8)


def opened(sequence, file):
    return open_place_file(sequence, file, DEFAULT_OPTIONS, None)


def finished(scan):
    scan.start()
    while scan.cuts is None:
        time.sleep(0.01)
    return scan


def categories(sequence, labels):
    return [each.category for each in read_sequence(sequence, labels=labels)]


@pytest.mark.parametrize(
    'seconds',
    [[0, 1, 2, 3, 4], [3, 4, 5, 6, 7], [1.7e9 + k / 30 for k in range(5)], [5, 6, 7, 5, 6]],
    ids=['from zero', 'simulated', 'wall clock', 'restarting'],
)
def test_a_bags_labels_are_read_back_on_the_same_frames(tmp_path, seconds):
    bag = write_bag(tmp_path / 'bag', [Frame.of(PLAIN, stamp_ns=round(s * 1e9)) for s in seconds])
    file = tmp_path / 'rooms.csv'
    with opened(bag, file) as labels:
        labels.replace({1: VisitName()}, 3)
    with opened(bag, file) as labels:
        assert sorted(labels.visits) == [0, 1, 3]
        labels.replace({0: VisitName('=1+1'), 2: VisitName()}, 3)
        labels.replace({3: VisitName('Küche, "alt"')}, 5)
    expected = ['=1+1', '=1+1', None, 'Küche, "alt"', 'Küche, "alt"']
    assert categories(bag, file) == expected
    assert "'=1+1" in file.read_text()


def test_a_folders_own_labels_keep_their_stamps_and_areas(tmp_path):
    folder = write_walk(tmp_path / 'walk', [('Office', 3)])
    file = folder / 'labels.csv'
    file.write_text('image,category,stamp,area\n000,Office,0,a\n001,Office,1.5,b\n002,Office,2,b\n')
    with opened(folder, file) as labels:
        labels.replace({1: labels.visits[1]._replace(category='Lab')}, 3)
    found = [(each.category, each.area, each.frame.stamp) for each in read_sequence(folder)]
    assert found == [('Office', 'a', 0), ('Lab', 'b', 1.5), ('Lab', 'b', 2)]


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('image,category,remark\n000.png,Office,dark\n', "its column 'remark'"),
        ('image,category\n000.png,Office\n777.png,Lab\n', 'rows of other frames'),
        ('image,category\n000.png,Office\n777.png,\n', 'rows of other frames'),
        ('image,category\n# Second floor\n000.png,Office\n', 'saving would lose'),
        (',image,category\n7,000.png,Office\n', 'a column with no heading'),
        ('image,category,\n000.png,Office,dark\n', 'a column with no heading'),
        ('#,image,category\n1,000.png,Office\n', "its column '#'"),
        ('Second floor\nimage,category\n000.png,Office\n', 'Second floor'),
        ('x,y\n1,2\n', 'category'),
    ],
)
def test_a_file_that_saving_would_damage_is_refused(tmp_path, text, cause):
    folder, file = write_walk(tmp_path / 'walk', [('Office', 3)]), tmp_path / 'mine.csv'
    (folder / 'labels.csv').unlink()
    file.write_text(text)
    with pytest.raises(InputError, match=cause), opened(folder, file):
        pass
    assert file.read_text() == text


def test_two_servers_keep_each_others_edits(tmp_path):
    folder = write_walk(tmp_path / 'walk', [('Office', 2), ('Kitchen', 2)])
    file = tmp_path / 'a.csv'
    with opened(folder, file) as one, opened(folder, file) as other:
        one.replace({0: VisitName('Lab')}, 1)
        other.replace({2: VisitName('Hall')}, 4)
    assert categories(folder, file) == ['Lab', 'Office', 'Hall', 'Hall']


def test_labels_to_start_from_are_saved_without_any_edit(tmp_path):
    folder = write_walk(tmp_path / 'walk', [('Office', 2), ('Kitchen', 1)])
    old, new = (folder / 'labels.csv').rename(tmp_path / 'old.csv'), tmp_path / 'new.csv'
    with label_places(folder, new):
        assert not new.exists()
    with label_places(folder, new, labels=old):
        assert categories(folder, new) == ['Office', 'Office', 'Kitchen']


def test_cuts_in_a_long_recording_are_exact_although_few_frames_are_read():
    read = []

    def frame(index):
        def view():
            read.append(index)
            return PLAIN + np.uint8(100 * (7_001 <= index < 12_346))

        return Frame(view)

    scan = Scan(list(map(frame, range(20_000))), None)
    assert finished(scan).cuts == [7_001, 12_346]
    assert len(read) < 700
