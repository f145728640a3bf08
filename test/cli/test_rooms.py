import json
import shutil
from pathlib import Path

import pytest
from hall import BALLS, FLOOR, lap

from mesa_vision.camera.poses import Poses
from mesa_vision.workflows.patrol_live import LivePatrol


@pytest.fixture(scope='module', params=['with a floor map', 'without'])
def patrolled(request, tmp_path_factory):
    live = LivePatrol(tmp_path_factory.mktemp('site'), Poses(), 'map', 8.0)
    if request.param == 'with a floor map':
        live.use_floor(FLOOR.floor_map(), 'map')
    for index, frame in enumerate(lap()):
        live.patrol.add(frame)
        if index % 10 == 0:  # The node names its rooms while they grow.
            live.rooms()
    live.patrol.end_recording()
    return live.save()


def redrawn(command, change):
    """Edit the rooms, by their categories, and give their counts after `rooms site`, by name."""
    path = Path('site/rooms.json')
    saved = json.loads(path.read_text())
    rooms = {room['category']: room for room in saved['rooms']}
    change(rooms)
    path.write_text(json.dumps(saved | {'rooms': list(rooms.values())}))
    assert 'site/index.html' in command('rooms', 'site').out
    return {room['name']: room['count'] for room in json.loads(path.read_text())['rooms']}


def test_joined_rooms_are_counted_together_and_the_page_follows(command, patrolled):
    def join(rooms):
        rooms['Office']['name'] = rooms['Kitchen']['name'] = 'Sales'
        rooms['Office']['capacity'] = 5

    shutil.copytree(patrolled, 'site')
    history = Path('site/history.csv').read_text()
    expected = {'Sales': BALLS['Office'] + BALLS['Kitchen'], 'Corridor 1': BALLS['Corridor']}
    assert redrawn(command, join) == pytest.approx(expected, abs=2)
    page = Path('site/index.html').read_text()
    assert 'Sales' in page
    assert 'Over capacity' in page
    assert 'Kitchen 1' not in page
    assert Path('site/history.csv').read_text() == history


def test_a_split_room_shares_out_its_count_and_a_removed_one_has_none(command, patrolled):
    def split(rooms):
        x, y, _ = rooms['Office']['goal']
        rooms['new'] = {'name': 'Desks', 'polygon': [[-9, y], [x + 9, y], [x + 9, 20], [-9, 20]]}
        del rooms['Kitchen']

    shutil.copytree(patrolled, 'site')
    counts = redrawn(command, split)
    assert set(counts) == {'Office 1', 'Desks', 'Corridor 1'}
    assert counts['Corridor 1'] == pytest.approx(BALLS['Corridor'], abs=2)
    assert counts['Office 1'] + counts['Desks'] == pytest.approx(BALLS['Office'], abs=2)
    assert min(counts.values()) > 1


def test_mistakes_on_the_command_line_are_named(command):
    Path('floor.yaml').touch()
    assert '-o DIR' in command('rooms', 'floor.yaml', status=2).err
    assert 'no such file' in command('rooms', 'site', status=2).err
    Path('site').mkdir()
    assert 'no rooms.json' in command('rooms', 'site', status=2).err
    assert 'leave out -o' in command('rooms', 'site', '-o', 'other', status=2).err
