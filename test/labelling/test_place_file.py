import time

import numpy as np
import pytest
from rooms import TAUGHT, walk, write_walk

from mesa_vision.camera.frame import Frame
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.errors import InputError
from mesa_vision.labelling.cuts import Scan
from mesa_vision.labelling.place_file import Room
from mesa_vision.labelling.place_page import label_places
from mesa_vision.places.training import train_places

PLAIN = np.full((8, 8), 99, np.uint8)


def finished(scan):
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
    with label_places(bag, file) as labelling:
        labelling.cut('tab', 1)
        labelling.cut('tab', 3)
    with label_places(bag, file) as labelling:
        assert sorted(labelling.visits) == [0, 1, 3]
        labelling.name('tab', 0, '=1+1')
        labelling.name('tab', 4, ' Küche,  "alt" ')
        labelling.move('tab', 1, 99)
    expected = ['=1+1', '=1+1', None, 'Küche, "alt"', 'Küche, "alt"']
    assert categories(bag, file) == expected
    assert "'=1+1" in file.read_text()


def test_a_folders_own_labels_keep_their_stamps_and_areas(tmp_path):
    folder = write_walk(tmp_path / 'walk', [('Office', 3)])
    file = folder / 'labels.csv'
    file.write_text('image,category,stamp,area\n000,Office,0,a\n001,Office,1.5,b\n002,Office,2,b\n')
    with label_places(folder, file) as labelling:
        labelling.name('tab', 2, 'Lab')
    found = [(each.category, each.area, each.frame.stamp) for each in read_sequence(folder)]
    assert found == [('Office', 'a', 0), ('Lab', 'b', 1.5), ('Lab', 'b', 2)]


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('image,category,remark\n000.png,Office,dark\n', "its column 'remark'"),
        ('image,category\n000.png,Office\n777.png,Lab\n', 'rows of other frames'),
        ('x,y\n1,2\n', 'category'),
    ],
)
def test_a_file_that_saving_would_damage_is_refused(tmp_path, text, cause):
    folder, file = write_walk(tmp_path / 'walk', [('Office', 1)]), tmp_path / 'mine.csv'
    (folder / 'labels.csv').unlink()
    file.write_text(text)
    with pytest.raises(InputError, match=cause), label_places(folder, file):
        pass
    assert file.read_text() == text


def test_tabs_and_servers_undo_only_their_own_edits(tmp_path):
    folder, file = (
        write_walk(tmp_path / 'walk', [('Office', 2), ('Kitchen', 2)]),
        tmp_path / 'a.csv',
    )
    with label_places(folder, file) as one, label_places(folder, file) as other:
        one.name('first', 0, 'Lab')
        other.name('second', 2, 'Hall')
        one.undo('first')
        assert categories(folder, file) == ['Office', 'Office', 'Hall', 'Hall']
        one.redo('first')
        one.join('third', 2)
        with pytest.raises(InputError, match='changed elsewhere'):
            other.undo('second')
    assert categories(folder, file) == ['Lab'] * 4


def test_cuts_in_a_long_recording_are_exact_although_few_frames_are_read():
    read = []

    def frame(index):
        def view():
            read.append(index)
            return PLAIN + np.uint8(100 * (7_001 <= index < 12_346))

        return Frame(view)

    scan = Scan(list(map(frame, range(20_000))), None, lambda: None)
    scan.start()
    assert finished(scan).cuts == [7_001, 12_346]
    assert len(read) < 700


def test_a_models_names_are_saved_only_once_accepted(tmp_path):
    model, file = tmp_path / 'places.model', tmp_path / 'rooms.csv'
    train_places([walk([(name, 4) for name in TAUGHT * 2])], features='sift').save(model)
    folder = write_walk(tmp_path / 'walk', [('Office', 5), ('Kitchen', 5)], seed=1)
    (folder / 'labels.csv').unlink()
    with label_places(folder, file, model=model) as labelling:
        finished(labelling.scan)
        labelling.propose_cuts('tab')
        assert labelling.visits == {0: Room(), 5: Room()}
        labelling.name('tab', 0, 'Study')
        assert categories(folder, file) == ['Study'] * 5 + [None] * 5
        labelling.accept_names('tab')
    assert categories(folder, file) == ['Study'] * 5 + ['Kitchen'] * 5
