import csv
import json
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from hall import BALLS, FLOOR, MOUNT, ROUTE, look

from benchmarks.patrol_scenes import detect, detections_message
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import mounted
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.bags.bag import bag_topics, read_messages
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dotted import Dotted
from mesa_vision.data.sources import read_frames
from mesa_vision.demo.figures import plant
from mesa_vision.demo.robot import planar, tf_message
from mesa_vision.mapping.floor_map import write_floor_map
from mesa_vision.workflows import patrol as workflow

PLACES = Path(__file__).parents[1] / 'released' / 'version1' / 'strokes.model'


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
    command('rooms', robot / 'floor.yaml', '-o', 'out')
    assert {room['name'][4:]: room['count'] for room in rooms_in('out')['rooms']} == counts


def test_a_missing_link_is_named_and_a_mount_stands_in_for_it(command, robot):
    patrol = 'patrol', robot / 'unmounted', '--count-model', robot / 'counter', '-o', 'out'
    command(*patrol, '--place-model', PLACES, '--mount', *MOUNT)
    assert rooms_in('out')['count'] > 1

    before = rooms_in('out')['count']
    assert 'no transform links map to camera' in command(*patrol).err
    assert rooms_in('out')['count'] == before
    assert [visit['lower_bound'] for visit in visits_in('out')] == ['true']
    assert 'links mpa' in command(*patrol, '--world-frame', 'mpa', status=2).err
    assert 'no odometry or pose on /odom' in command(*patrol, '--pose', '/odom', status=2).err


@pytest.mark.parametrize(
    'name', ['rooms.json', 'rooms.yaml', 'visits.csv', 'history.csv', 'index.html']
)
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


PLANTS = [plant(-y, x, np.random.default_rng(0)) for x, y in [(2.2, 3.5), (3.6, 5.5), (6.2, -4.5)]]


def write_detected(name, poses, plants=PLANTS, kind='vision_msgs', start=100, rate=1, late_ns=0):
    """An RGB-D bag with TF and a perfect detector's boxes around the balls and the plants."""
    frames, others = (
        [],
        [('/tf_static', 0, tf_message(0, [('base_link', 'camera', mounted(*MOUNT))]))],
    )
    for index, pose in enumerate(poses):
        frame, boxes = detect(FLOOR.scene, pose, plants, balls=True)
        stamp = round((start + index / rate) * 1e9)
        frames.append(replace(frame, stamp_ns=stamp))
        others.append(('/tf', stamp, tf_message(stamp, [('map', 'base_link', planar(*pose))])))
        others.append(('/boxes', stamp + 10**7, detections_message(stamp + late_ns, boxes, kind)))
    write_bag(name, frames, others=others)
    return name


def classes_in(folder, label):
    rooms = rooms_in(folder)['rooms']
    kinds = [FLOOR.spaces[FLOOR.space_at(room['goal'][:2])].category for room in rooms]
    return {kind: room['classes'][label]['count'] for kind, room in zip(kinds, rooms)}


@pytest.mark.parametrize(('kind', 'late_ns'), [('vision_msgs', 0), ('yolo_msgs', 60 * 10**6)])
def test_a_detector_gives_counts_and_objects_without_any_model(command, robot, kind, late_ns):
    bag = write_detected('bag', ROUTE, kind=kind, late_ns=late_ns)
    out = command(
        'patrol', bag, '--detections', 'boxes', '--floor', robot / 'floor.yaml', '-o', 'out'
    ).out
    assert classes_in('out', 'ball') == pytest.approx(BALLS, abs=1)
    assert classes_in('out', 'plant') == {'Corridor': 0, 'Office': 2, 'Kitchen': 1}
    assert '  plant ' in out
    saved = rooms_in('out')
    kitchen = next(room for room in saved['rooms'] if room['goal'][1] < -2)
    (found,) = (
        o for o in saved['objects'] if (o['label'], o['room']) == ('plant', kitchen['name'])
    )
    assert (found['x'], found['y']) == pytest.approx((6.2, -4.5), abs=0.2)
    assert found['confidence'] > 0.9
    assert found['moving'] is False
    assert 100 < found['last_seen'] < 100 + len(ROUTE)


def test_a_second_patrol_adds_to_the_history_and_keeps_what_it_did_not_see(command, robot):
    options = '--detections', '/boxes', '--class', 'Plant', '-o', 'out'
    command('patrol', write_detected('one', ROUTE), *options, '--floor', robot / 'floor.yaml')
    saved = rooms_in('out')
    for room in saved['rooms']:
        room['capacity'] = 0
    Path('out/rooms.json').write_text(json.dumps(saved))
    history = Path('out/history.csv').read_text().replace('\n', '\r\n')
    Path('out/history.csv').write_bytes(history.encode('utf-8-sig'))  # As a spreadsheet saves it.

    command('patrol', write_detected('two', ROUTE[:42], PLANTS[1:], start=90_000), *options)
    assert classes_in('out', 'Plant') == {'Corridor': 0, 'Office': 1, 'Kitchen': 1}
    assert all(room['over_capacity'] == (room['count'] > 0) for room in rooms_in('out')['rooms'])
    rows = list(csv.DictReader(Path('out/history.csv').read_text('utf-8-sig').splitlines()))
    assert sorted((float(row['stamp']), float(row['count'])) for row in rows) == [
        *[(100, count) for count in (0, 1, 2)],
        *[(90_000, count) for count in (0, 1, 1)],
    ]


def test_mistakes_about_detections_are_named(command):
    patrol = 'patrol', write_detected('bag', ROUTE[:3]), '-o', 'out', '--detections'
    assert 'it has them on /boxes' in command(*patrol, '/detections', status=2).err
    assert 'is a tf2_msgs/msg/TFMessage' in command(*patrol, '/tf', status=2).err
    assert 'classes found are: ball' in command(*patrol, '/boxes', '--class', 'chair').err
    late = write_detected('late', ROUTE[:3], late_ns=10**11)
    assert 'copy the header' in command('patrol', late, *patrol[2:], '/boxes', status=2).err


def test_skipping_frames_of_a_fast_bag_keeps_the_counts(command, robot, monkeypatch):
    steps = np.arange(0, 20, 1 / 10)
    poses = np.column_stack([np.interp(steps, range(len(ROUTE)), each) for each in ROUTE.T])
    patrol = 'patrol', write_detected('bag', poses, rate=15), '--detections', '/boxes', '-o'
    command(*patrol, 'skipped')
    monkeypatch.setattr(workflow, 'NEWS', (0, 0, 0))
    command(*patrol, 'all')
    assert rooms_in('skipped')['count'] == pytest.approx(rooms_in('all')['count'], abs=1)
    assert sum(int(visit['frames']) for visit in visits_in('skipped')) == len(poses)


def test_two_counters_both_count(command, robot):
    shutil.copy(robot / 'counter', 'second')
    counters = '--count-model', robot / 'counter', '--count-model', 'second'
    command('patrol', robot / 'unmounted', *counters, '--mount', *MOUNT, '-o', 'out')
    (room,) = rooms_in('out')['rooms']
    assert room['classes']['counter'] == room['classes']['second']
    assert room['count'] == 2 * room['classes']['second']['count'] > 0


def test_two_cameras_of_a_bag_each_add_what_they_see(command):
    """The robot stands between two plants, with a camera that looks at each."""
    plants = [plant(0, x, np.random.default_rng(0)) for x in (1.5, 7)]
    for name, yaw in ('front', 0), ('rear', np.pi):
        frame, boxes = detect(FLOOR.scene, (4, 0, yaw), plants)
        frames = [replace(frame, frame_id=name, stamp_ns=n * 10**9) for n in (1, 2, 3)]
        link = [('map', name, planar(4, 0, yaw) @ mounted(*MOUNT))]
        others = [
            (topic, each.stamp_ns, message)
            for each in frames
            for topic, message in (
                ('/tf', tf_message(each.stamp_ns, link)),
                (f'/{name}/boxes', detections_message(each.stamp_ns, boxes)),
            )
        ]
        if name == 'rear':
            others += [
                (m.topic, m.recorded_ns, m.msg) for m in read_messages('front', bag_topics('front'))
            ]
        write_bag(name, frames, namespace=f'/{name}', others=sorted(others, key=lambda m: m[1]))
    options = [
        word
        for name in ('front', 'rear')
        for word in (
            '--camera',
            f'/{name}/left/image_raw,/{name}/depth/image_raw',
            '--detections',
            f'/{name}/boxes',
        )
    ]
    command('patrol', 'rear', *options, '-o', 'out')
    assert sorted(each['x'] for each in rooms_in('out')['objects']) == pytest.approx(
        [1.5, 7], abs=0.2
    )
