import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from blobs import HEIGHT, WIDTH, write_blobs, write_dots

from benchmarks.single_rooms import write_world
from mesa_vision.counting import train
from mesa_vision.counting.progress import Round
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.model_file import read_manifest
from mesa_vision.data.sources import read_frames
from mesa_vision.workflows import count_train

TRAIN = 'count', 'train', '--features=forest'


def test_training_ends_with_the_validation_error(command, training, dotted):
    out = command(*TRAIN, training, '--validation', dotted, '-o', 'new/a.model').out
    validation = read_manifest('new/a.model')['validation']
    assert validation['images'] == 3
    assert f'{validation["mae"]:.2f}' in out


def test_options_reach_the_model_and_info_shows_them(command, training, tmp_path):
    (tmp_path / 'regions.yaml').write_text('door: [0, 0, 40, 40]')
    options = '--object-size 9 --sigma 2.5 --validate-by count --leak --seed 7'
    command(*TRAIN, training, '-o', 'm', '--regions', 'regions.yaml', *options.split())
    lines = [line.strip() for line in command('info', 'm').out.splitlines()]
    expected = 'object_size: 9,sigma: 2.5,validate_by: count,leak: yes,solver: dense,seed: 7'
    assert {*expected.split(','), f'data: {training.name}', 'validation:'} <= set(lines)
    assert 'door' in command('count', 'predict', 'm', training).rows[0]


def test_one_image_is_enough(command, tmp_path, dotted):
    command(*TRAIN, write_blobs(tmp_path / 'one', [15]), '-o', 'm')
    counts = [float(row['count']) for row in command('count', 'predict', 'm', dotted).rows]
    assert counts == pytest.approx([4, 9, 14], abs=2)


@pytest.mark.parametrize('weights', ['--perspective', '--depth-map'])
def test_only_dots_inside_the_mask_are_true(command, training, tmp_path, weights):
    np.save('roi.npy', np.tile(np.arange(WIDTH) < 48, (HEIGHT, 1)))
    np.save('map.npy', np.full((HEIGHT, WIDTH), 2.0))
    command(*TRAIN, training, '--roi', 'roi.npy', weights, 'map.npy', '-o', 'm')
    test = write_blobs(tmp_path / 'test', [0])
    write_dots(test / 'frame0.csv', [(9, 9), (20, 40), (30, 70), (60, 9), (90, 50)])
    command('count', 'evaluate', 'm', test, '--json', 'scores.json')
    count = float(command('count', 'predict', 'm', test).rows[0]['count'])
    scores = json.loads((tmp_path / 'scores.json').read_text())
    assert count - scores['bias'] == pytest.approx(3, abs=1e-3)


def test_a_stereo_model_scores_a_bag_and_refuses_one_view(command, tmp_path):
    world = write_world(tmp_path, size=(160, 120), frames_per_room=1)
    command(*TRAIN, world.train, '--stereo', '--object-size', 8, '-o', 'm')
    command('count', 'evaluate', 'm', world.bag, '--dots', world.dots, '--json', 'scores.json')
    assert json.loads((tmp_path / 'scores.json').read_text())['images'] == 4
    assert 'export' in command(*TRAIN, world.bag, '-o', 'm', status=2).err
    assert 'right' in command('count', 'predict', 'm', world.dots, status=2).err


def remove_dots(folder):
    for path in folder.glob('*.csv'):
        path.unlink()


@pytest.mark.parametrize(
    ('spoil', 'named'),
    [
        (lambda data: (data / 'frame1.png').write_bytes(b'not a picture'), 'frame1.png'),
        (lambda data: write_dots(data / 'frame1.csv', [(500, n) for n in range(9)]), 'outside'),
        (remove_dots, 'dots'),
        (shutil.rmtree, 'no such folder'),
    ],
)
def test_bad_data_gets_one_message_and_leaves_the_old_model(
    command, counter, tmp_path, spoil, named
):
    spoil(write_blobs(tmp_path / 'data', [3, 5, 7]))
    shutil.copy(counter, 'm')
    (message,) = command(*TRAIN, 'data', '-o', 'm', status=2).err.splitlines()
    assert named in message
    assert (tmp_path / 'm').read_bytes() == counter.read_bytes()


def test_a_counter_replaces_neither_dots_nor_a_place_model(command, tmp_path):
    write_blobs(tmp_path / 'data', [3])
    shutil.copy(Path(__file__).parents[1] / 'released/version1/places_onnx.model', 'rooms.model')
    for output in 'data/frame0.csv', 'rooms.model':
        assert 'would be overwritten' in command(*TRAIN, 'data', '-o', output, status=2).err


@pytest.mark.parametrize(
    ('output', 'cause'),
    [('.', 'is a folder'), ('roi.png/m', 'not a folder'), ('roi.png', 'belongs to the input')],
)
def test_a_bad_output_is_refused_before_the_data_is_read(command, tmp_path, output, cause):
    (tmp_path / 'roi.png').touch()
    err = command(*TRAIN, 'missing', '--roi', 'roi.png', '-o', output, status=2).err
    assert cause in err


@pytest.mark.parametrize(
    'options', ['--sigma nan', '--object-size 0', '--seed -1', '--stereo --perspective p.npy']
)
def test_senseless_options_are_named(command, training, options):
    err = command(*TRAIN, training, '-o', 'm', *options.split(), status=2).err
    assert options.split()[0] in err.splitlines()[-1]


def test_an_export_trains_validates_and_tests_on_its_own_parts(command, tmp_path):
    for part, numbers in {'train': [3, 12, 8], 'valid': [5, 9], 'test': [7]}.items():
        write_blobs(tmp_path / 'export' / part, numbers, seed=len(numbers))
    command(*TRAIN, 'export', '-o', 'm')
    assert read_manifest('m')['validation']['mean_count'] == 7
    command('count', 'evaluate', 'm', 'export', '--json', 'scores.json')
    assert json.loads(Path('scores.json').read_text())['images'] == 1


def test_unlabelled_frames_come_lazily_from_data_and_recordings(command, tmp_path, monkeypatch):
    (write_blobs(tmp_path / 'data', [3, 12, 8]) / 'frame1.csv').unlink()
    write_bag('drive', read_frames(write_blobs(tmp_path / 'more', [2, 4])))
    sources, real = [], train.train_counter

    def listen(*arguments, unlabelled, **options):
        assert iter(unlabelled) is unlabelled
        sources.extend(frame.source for frame in unlabelled if frame.left().size)
        return real(*arguments, **options)

    monkeypatch.setattr(train, 'train_counter', listen)
    err = command(*TRAIN, 'data', '-o', 'm', '--unlabelled', 'more', 'drive').err
    assert sources == ['data', 'more', 'more', 'drive', 'drive']
    assert 'teach only cnn' in err
    assert 'lost' in command(*TRAIN, 'data', '-o', 'm', '--unlabelled', 'lost', status=2).err


def test_the_time_left_follows_the_pace_of_each_stage(monkeypatch):
    clock, times = count_train.TrainingClock(), iter([0, 2, 30, 40])
    monkeypatch.setattr(count_train, 'time', SimpleNamespace(monotonic=lambda: next(times)))
    rounds = [Round('tuning', index, total=91) for index in (0, 45, 0)] + [Round('reading', 5)]
    assert [clock.describe(each) for each in rounds] == [
        'tuning, step 1 of 91',
        'tuning, step 2 of 91, 3:00 left',
        'tuning, step 1 of 91',
        'reading, step 6',
    ]
