import json
from pathlib import Path

import pytest
from cluster import running_cluster
from rooms import TAUGHT, walk, write_walk

from mesa_vision.cli.main import main
from mesa_vision.data.bags.writer import write_bag

STAYS = [('Office', 3), ('Library', 3), ('Kitchen', 3)]
RIGHT = ['Office'] * 3 + ['unknown'] * 3 + ['Kitchen'] * 3


@pytest.fixture(scope='module')
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp('places')
    floor = write_walk(folder / 'floor', [(name, 6) for name in TAUGHT * 2])
    assert main(['place', 'train', str(floor), '--features=sift', '-o', str(folder / 'm')]) == 0
    return folder / 'm'


@pytest.fixture
def floor(tmp_path):
    return write_walk(tmp_path / 'floor', STAYS, seed=1)


def test_predict_needs_no_labels(command, places, floor):
    (floor / 'labels.csv').unlink()
    rows = command('place', 'predict', places, floor, '--run-file', 'run').rows
    assert list(rows[0].items())[:3] == [('image', '000.png'), ('stamp', ''), ('label', 'Office')]
    assert [row['label'] for row in rows] == RIGHT
    assert Path('run').read_text().splitlines() == [f'{n} {x}' for n, x in enumerate(RIGHT, 1)]
    rows = command(
        'place', 'predict', places, floor, '--unknown-prior=0', '--rewards=no_answer=-1'
    ).rows
    assert {row['label'] for row in rows} <= set(TAUGHT)


def test_info_prints_no_python(command, places):
    out = command('info', places).out
    assert 'confused_with: ' in out
    assert '{' not in out


def test_each_sequence_is_filtered_afresh_whatever_the_jobs(command, places, floor):
    (floor / 'labels.csv').unlink()
    once = command('place', 'predict', places, floor, '--temporal', '--jobs=1').rows
    twice = command('place', 'predict', places, floor, 'floor', '--temporal').rows
    assert [row.pop('source') for row in twice] == [str(floor)] * 9 + ['floor'] * 9
    assert twice == once * 2
    assert once != command('place', 'predict', places, floor).rows


def test_an_unreadable_frame_keeps_its_row(command, places, floor):
    (floor / '001.png').write_text('text')
    result = command('place', 'predict', places, floor, '--rewards=no_answer=-1', status=2)
    assert '001.png' in result.err
    assert len(result.rows) == 9
    assert (result.rows[1]['label'], result.rows[1]['confidence']) == ('', '')


def test_a_folder_and_its_bag_score_the_same(command, places, floor):
    out = command('place', 'evaluate', places, floor, '--json=a.json', '--report=report').out
    scores = json.loads(Path('a.json').read_text())
    assert scores['task1']['score'] == scores['task2']['max_score'] == 12
    assert 'right unknown (+2)' in out
    assert 'Kitchen' in Path('report/index.html').read_text()

    write_bag('bag', [visit.frame for visit in walk(STAYS, seed=1)])
    Path('t.csv').write_text('start,end,category\n0,3,office\n3,6,Library\n6,9,Kitchen\n')
    command('place', 'evaluate', places, 'bag', '--labels=t.csv', '--json=b.json')
    assert json.loads(Path('b.json').read_text()) == scores
    out = command('place', 'train', floor, 'bag', '--labels=t.csv', '--features=sift', '-om').out
    assert 'learned Kitchen, Library, Office' in out


def test_mistakes_get_one_message(command, places, floor):
    write_bag('bag', [visit.frame for visit in walk([('Office', 1)])])
    (floor / 'labels.csv').unlink()
    for argv, message in [
        (('train', floor, '-om'), 'floor: its frames have no labels: add labels.csv'),
        (('train', 'bag', '-om'), 'bag: its frames have no labels: give --labels'),
        (('train', 'none', '-om'), 'none: no such file or folder'),
        (('evaluate', places, 'bag', '--labels=a', '--labels=b'), 'one --labels for each bag'),
        (('predict', places, floor, '--unknown-prior=1'), 'below 1'),
        (('predict', floor / '000.png', floor), 'not a model file'),
    ]:
        (line,) = command('place', *argv, status=2).err.splitlines()
        assert message in line
    assert (
        'right_unknown' in command('place', 'predict', places, floor, '--rewards=x', status=2).err
    )


def test_a_cluster_gives_the_same_model_and_table(command, floor, tmp_path):
    with running_cluster(tmp_path) as cluster:
        there = f'--scheduler={cluster.address}'
        command('place', 'train', 'floor', '--features=sift', '-o', 'there', there)
        table = command('place', 'predict', 'there', 'floor', '--temporal', there).out
    command('place', 'train', floor, '--features=sift', '-o', 'here', '--jobs=1')
    assert command('place', 'predict', 'here', floor, '--temporal', '--jobs=1').out == table


# Without stamps, 25 frames are 5 s: the shortest stay that is sure to be a visit.
LONG = [('Office', 8), ('Library', 25), ('Kitchen', 8)]


@pytest.mark.parametrize('form', ['stamps', 'names', 'bag'])
def test_visits_are_a_label_file_to_correct_and_add(command, places, form):
    if form == 'bag':
        write_bag('floor', [each.frame for each in walk(LONG, seed=1)])
    else:
        write_walk(Path('floor'), LONG, seed=1)
    if form == 'names':
        Path('floor/labels.csv').unlink()
    command('place', 'predict', places, 'floor', '--visits=v.csv')
    header, *rows = (line.split(',') for line in Path('v.csv').read_text().splitlines())
    assert header == ['start', 'end', 'category', 'confidence']
    assert [row[2] for row in rows] == ['Office', 'unknown', 'Kitchen']
    ends = [float(cell.removesuffix('.png')) for row in rows for cell in row[:2]]
    assert ends == [0, 7, 8, 32, 33, 40]

    Path('v.csv').write_text(Path('v.csv').read_text().replace('unknown', 'Library'))
    command('place', 'predict', places, 'floor', '--visits=v.csv', status=2)
    command('place', 'add', places, 'floor', '--labels=v.csv', '-o', 'new')
    result = command('place', 'add', 'new', 'floor', '--labels=v.csv', '-o', 'new')
    assert 'learned Corridor, Kitchen, Library, Office' in result.out
    assert 'Library has few distinct views' in result.err
    rows = command('place', 'predict', 'new', write_walk(Path('other'), [('Library', 2)], 2)).rows
    assert [row['label'] for row in rows] == ['Library'] * 2


def test_one_table_of_visits_labels_each_of_its_sources(command, places):
    write_walk(Path('a'), LONG[:1], seed=1), write_walk(Path('b'), LONG[2:], seed=1)
    command('place', 'predict', places, 'a', 'b', '--visits=v.csv')
    command('place', 'evaluate', places, 'a', 'b', *['--labels=v.csv'] * 2, '--json=s.json')
    visits = json.loads(Path('s.json').read_text())['visits']
    assert (visits['stays'], visits['found'], visits['frames_right']) == (2, 2, 1)


def test_untaught_labels_are_listed_with_near_misses(command, places, floor):
    table = floor / 'labels.csv'
    table.write_text(table.read_text().replace('Kitchen', 'Kichen'))
    out = command('place', 'evaluate', places, floor, '--report=report').out
    assert 'unknown: Library (3 frames), Kichen (3 frames; was Kitchen meant?)' in out
    page = Path('report/index.html').read_text()
    assert page.index('knew where it was') < page.index('Kichen') < page.index("contest's points")


def test_labels_and_other_outputs_are_not_overwritten(command, places, floor):
    Path('floor.csv').write_text(labels := 'start,end,category\n0,3,Office\n')
    for option in '--csv', '--visits', '--run-file':
        command('place', 'predict', places, floor, option, 'floor.csv', status=2)
    assert Path('floor.csv').read_text() == labels
    for _ in range(2):
        command('place', 'predict', places, floor, '--csv=a', '--visits=b', '--run-file=c')
    command('place', 'predict', places, floor, '--csv=floor.csv', '--force')
    assert Path('floor.csv').read_text() == Path('a').read_text()
