import csv
import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import pytest
from hall import BALLS, FLOOR, MOUNT, ROUTE, look

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import mounted
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dotted import Dotted
from mesa_vision.data.sources import read_frames
from mesa_vision.demo.building import write_floor_map
from mesa_vision.demo.robot import planar, tf_message

PLACES = Path(__file__).parents[1] / 'places' / 'version1.model'


@pytest.fixture(scope='module')
def robot(tmp_path_factory):
    """RGB-D bags of one lap, a floor map, and a counter. Balls are white discs on a dim picture."""
    folder, dotted = tmp_path_factory.mktemp('robot'), []
    for index, pose in enumerate(ROUTE):
        frame, dots, _ = look(pose)
        image = frame.left() // 4
        for x, y in dots.round().astype(int).tolist():
            cv2.circle(image, (x, y), 2, (255, 255, 255), -1)
        frame = replace(frame, left=Frame.of(image).left, stamp_ns=(100 + index) * 10**9)
        dotted.append(Dotted(frame, dots))
    settings = Settings(features='forest', object_size=5)
    train_counter([dotted[::5]], None, settings).save(folder / 'counter')
    frames = [each.frame for each in dotted]
    mount = ('/tf_static', 0, tf_message(0, [('base_link', 'camera', mounted(*MOUNT))]))
    driven = [
        ('/tf', f.stamp_ns, tf_message(f.stamp_ns, [('map', 'base_link', planar(*pose))]))
        for f, pose in zip(frames, ROUTE)
    ]
    write_bag(folder / 'lap', frames, others=[mount, *driven])
    write_bag(folder / 'unmounted', frames[:5], others=driven[:5])
    write_floor_map(folder / 'floor.yaml', FLOOR.floor_map())
    return folder


def rooms_in(folder):
    return json.loads(Path(folder, 'rooms.json').read_text())


def visits_in(folder):
    return list(csv.DictReader(Path(folder, 'visits.csv').read_text().splitlines()))


def test_rooms_are_named_by_a_user_and_then_counted(command, robot):
    command('rooms', robot / 'floor.yaml', '-o', 'out')
    saved, numbers = rooms_in('out'), cv2.imread('out/rooms.png', cv2.IMREAD_UNCHANGED)
    grid = FLOOR.floor_map().grid
    assert numbers.shape == grid.shape
    assert saved['count'] is None
    for room in saved['rooms']:
        assert grid.read(numbers[::-1], [room['goal'][:2]]) == room['number']
        room['name'] = f'=<b>{FLOOR.spaces[FLOOR.space_at(room["goal"][:2])].category}'
    Path('out/rooms.json').write_text(json.dumps(saved))

    options = '--count-model', robot / 'counter', '--floor', robot / 'floor.yaml', '-o', 'out'
    assert '=<b>Office' in command('patrol', robot / 'lap', *options).out
    counts = {room['name'][4:]: room['count'] for room in rooms_in('out')['rooms']}
    assert counts == pytest.approx(BALLS, abs=2)
    visits = visits_in('out')
    assert [visit['room'] for visit in visits[:2]] == ["'=<b>Corridor", "'=<b>Office"]
    assert float(visits[1]['count']) == pytest.approx(counts['Office'], abs=0.01)
    assert (float(visits[0]['start']), visits[0]['lower_bound']) == (100, 'false')
    page = Path('out/index.html').read_text()
    assert '=&lt;b&gt;Office' in page
    assert '=<b>' not in page
    assert 'would be lost' in command('rooms', robot / 'floor.yaml', '-o', 'out', status=2).err


def test_a_missing_link_is_named_and_a_mount_stands_in_for_it(command, robot):
    patrol = 'patrol', robot / 'unmounted', '--count-model', robot / 'counter', '-o', 'out'
    command(*patrol, '--place-model', PLACES, '--mount', *MOUNT)
    assert rooms_in('out')['count'] > 1

    assert 'no transform links map to camera' in command(*patrol).err
    assert (rooms_in('out')['rooms'], rooms_in('out')['count']) == ([], None)
    assert not Path('out/rooms.png').exists()
    assert [visit['lower_bound'] for visit in visits_in('out')] == ['true']
    assert 'links mpa' in command(*patrol, '--world-frame', 'mpa', status=2).err
    assert 'no odometry or pose on /odom' in command(*patrol, '--pose', '/odom', status=2).err


@pytest.mark.parametrize('name', ['rooms.json', 'rooms.yaml', 'visits.csv', 'index.html'])
def test_someone_elses_file_is_not_replaced(command, robot, name):
    Path('out').mkdir()
    Path('out', name).write_text('{"mine": 1}')
    assert name in command('rooms', robot / 'floor.yaml', '-o', 'out', status=2).err
    assert [path.read_text() for path in Path('out').iterdir()] == ['{"mine": 1}']


def test_the_report_says_why_depth_was_left_out(command, robot):
    frames = [
        replace(frame, depth=lambda frame=frame: 1000 * frame.depth())
        for frame in islice(read_frames(robot / 'lap'), 10)
    ]
    place = [('map', 'camera', planar(*ROUTE[0]) @ mounted(*MOUNT))]
    poses = [('/tf', frame.stamp_ns, tf_message(frame.stamp_ns, place)) for frame in frames]
    write_bag('millimetres', frames, others=poses)
    command('patrol', 'millimetres', '--count-model', robot / 'counter', '-o', 'out')
    assert 'floats must be metres' in Path('out/index.html').read_text()
    assert visits_in('out')[0]['lower_bound'] == 'true'
