"""A counter of two classes, from its dots to its tables and scores."""

import csv
import json
from collections import Counter
from pathlib import Path

import pytest
from blobs import write_two_classes

from mesa_vision.cli.main import main

TRAINING = [(3, 9), (10, 2), (6, 6), (0, 8), (12, 0), (4, 1)]
TEST = [(2, 8), (9, 3), (5, 0)]


@pytest.fixture(scope='module')
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp('classes')
    data = write_two_classes(folder / 'data', TRAINING)
    assert main(['count', 'train', str(data), '--features=forest', '-o', str(folder / 'm')]) == 0
    return folder / 'm'


@pytest.fixture
def test(tmp_path):
    return write_two_classes(tmp_path / 'test', TEST, seed=1)


def test_each_class_has_its_columns_and_its_points(command, model, test):
    result = command('count', 'predict', model, test, 'lost.png', '--points=p.csv', status=2)
    *rows, lost = result.rows
    columns = 'source,count_green,low_green,high_green,count_red,low_red,high_red'
    assert ','.join(lost).endswith(columns)
    assert lost['high_red'] == ''
    points = Counter((row[0], row[1]) for row in csv.reader(Path('p.csv').read_text().split()))
    for row, truth in zip(rows, TEST, strict=True):
        counts = float(row['count_red']), float(row['count_green'])
        assert counts == pytest.approx(truth, abs=1.5)
        assert sum(counts) == pytest.approx(float(row['count']), abs=1e-3)
        assert float(row['low_red']) <= counts[0] <= float(row['high_red'])
        found = points[row['image'], 'red'], points[row['image'], 'green']
        assert found == pytest.approx(truth, abs=1)


def test_each_class_is_scored_and_label_picks_some(command, model, test):
    out = command('count', 'evaluate', model, test, '--json=all.json', '--report=report').out
    scores = json.loads(Path('all.json').read_text())
    red = scores['classes']['red']
    assert (scores['mean_count'], red['mean_count']) == pytest.approx((9, 16 / 3))
    assert red['mae'] < 1 < red['constant_mae']
    assert min(red['precision'], red['recall']) > 0.8
    assert all(name in out for name in ('red', 'green'))

    command('count', 'evaluate', model, test, '--label=RED', '--json=red.json')
    assert json.loads(Path('red.json').read_text()) == red | {'classes': {'red': red}}
    assert 'green, red' in command('count', 'evaluate', model, test, '--label=blue', status=2).err


def test_a_counter_of_one_class_ignores_the_others_and_adds_no_columns(command, model, test):
    command('count', 'train', model.with_name('data'), '--features=forest', '--label=red', '-o=m')
    assert list(command('count', 'predict', 'm', test).rows[0])[-1] == 'source'
    command('count', 'evaluate', 'm', test, '--json=red.json')
    assert json.loads(Path('red.json').read_text())['mean_count'] == pytest.approx(16 / 3)


def test_a_counter_of_a_folders_only_class_is_scored_on_another_name_too(command, test, tmp_path):
    command(
        'count',
        'train',
        write_two_classes(tmp_path / 'red', [(4, 0), (9, 0)]),
        '--features=forest',
        '-o=m',
    )
    green = write_two_classes(tmp_path / 'green', [(0, 7)])
    for folder, truth in (test, 16 / 3), (green, 7):
        err = command('count', 'evaluate', 'm', folder, '--json=scores.json').err
        assert json.loads(Path('scores.json').read_text())['mean_count'] == pytest.approx(truth)
    assert 'green are taken for red' in err
