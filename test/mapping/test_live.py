import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from hall import BALLS, FLOOR, MOUNT, ROUTE, lap, observe, timed

from mesa_vision.camera.poses import Pose, Poses, mounted
from mesa_vision.demo.robot import tf_message
from mesa_vision.errors import InputError
from mesa_vision.mapping.joining import PATIENCE, Joiner
from mesa_vision.mapping.sighting import Sighting
from mesa_vision.workflows.patrol_live import LivePatrol

BOTH = 'place', 'density/sighting'
SEEN = Sighting({})


def released(joiner, now):
    frames = joiner.due(BOTH, lambda *_: 'a pose', now)
    return [(frame.stamp_ns / 1e9, frame.probabilities, len(frame.sightings)) for frame in frames]


def test_a_frame_waits_for_the_slower_node_but_not_for_ever():
    joiner = Joiner()
    for stamp in 1, 2, 3:
        joiner.add('place', {'probabilities': 'p'}, '', stamp * 10**9, 0)
    assert released(joiner, 1) == []
    joiner.add('density/sighting', SEEN, '', 2 * 10**9, 1)
    assert released(joiner, 1) == [(1, 'p', 0), (2, 'p', 1)]
    assert released(joiner, PATIENCE + 1) == [(3, 'p', 0)]


def test_a_looping_bag_stays_in_order_although_some_nodes_lag():
    joiner = Joiner()
    results = {'probabilities': 'p'}, SEEN, replace(SEEN, counter='another')
    for topic, result in zip((*BOTH, BOTH[1]), results):
        for stamp in 8, 9, 1, 2:
            joiner.add(topic, result, '', stamp * 10**9, 0)
    assert released(joiner, 0) == [(stamp, 'p', 2) for stamp in (8, 9, 1, 2)]


def feed(live, frames, world='map'):
    for frame in frames:
        camera = frame.camera or 'camera'
        live.poses.add_tf(tf_message(frame.stamp_ns, [(world, camera, frame.pose.matrix)]))
        for topic, result in zip(BOTH, [{'probabilities': frame.probabilities}, *frame.sightings]):
            live.results[camera].add(topic, result, camera, frame.stamp_ns, 0)
        live.work((), 0)


def run(folder, frames, world='map', floor=None):
    live = LivePatrol(folder, Poses(), None, 8.0)
    if floor:
        live.use_floor(floor, world)
    feed(live, frames, world)
    return finish(live)


def finish(live):
    live.work((), math.inf)
    live.save()
    found = live.rooms()
    return {room.name: found.tallies[room.number].count for room in found.rooms if room.category}


NAMED = {f'{category} 1': balls for category, balls in BALLS.items()}


def test_a_saved_map_follows_its_building_and_is_set_aside_for_another(tmp_path):
    floor = FLOOR.floor_map()
    assert run(tmp_path, lap(), floor=floor) == NAMED
    assert run(tmp_path, lap()[:1], floor=floor) == NAMED
    moved = replace(floor, grid=replace(floor.grid, origin=(50.0, 0.0, 1.0)))
    assert run(tmp_path, [], floor=moved) == NAMED
    other = replace(moved, grid=replace(floor.grid, origin=(-50.0, 0.0, 0.0), resolution=0.1))
    assert run(tmp_path, [], floor=other) == {}
    assert 'Kitchen 1' in (tmp_path / 'earlier_1' / 'rooms.json').read_text()


def test_a_map_in_odom_survives_a_restart_of_the_node_but_not_of_the_odometry(tmp_path):
    assert run(tmp_path, lap(), 'odom') == NAMED
    assert run(tmp_path, lap()[-1:], 'odom') == NAMED
    rebooted = replace(lap()[0], pose=Pose(mounted(*MOUNT)))
    assert len(run(tmp_path, [rebooted], 'odom')) == 1


@pytest.mark.parametrize('with_floor', [True, False])
def test_frames_in_odom_before_the_localiser_starts_cost_no_names_or_counts(tmp_path, with_floor):
    run(tmp_path, lap(), floor=FLOOR.floor_map() if with_floor else None)
    path = tmp_path / 'rooms.json'
    path.write_text(path.read_text().replace('"name": "Kitchen 1"', '"name": "Canteen"'))
    live = LivePatrol(tmp_path, Poses(), None, 8.0)
    feed(live, timed(lap()[:3], 1000), 'odom')
    live.work((), math.inf)
    assert 'no pose' in live.warnings()[0]
    live.save()
    feed(live, timed(lap()[:3], 1003))
    assert finish(live) == {'Canteen': 19, 'Office 1': 14, 'Corridor 1': 11}
    assert not list(tmp_path.glob('earlier_*'))


def test_a_restart_publishes_the_same_rooms_before_and_after_the_latched_map_arrives(tmp_path):
    run(tmp_path, lap(), floor=FLOOR.floor_map())
    live = LivePatrol(tmp_path, Poses(), None, 8.0)
    before = [(room.name, room.goal) for room in live.rooms().rooms]
    live.use_floor(FLOOR.floor_map(), 'map')
    assert [(room.name, room.goal) for room in live.rooms().rooms] == before
    assert finish(live) == NAMED


def test_two_cameras_count_as_one(tmp_path):
    backwards = observe(ROUTE + np.array([0, 0, np.pi]))
    rear = [replace(f, camera='rear', stamp_ns=f.stamp_ns - 3 * 10**8) for f in backwards]
    both = [frame for pair in zip(lap(), rear) for frame in pair]
    assert run(tmp_path, both, floor=FLOOR.floor_map()) == NAMED


def test_each_patrol_has_its_rows_in_the_history_however_often_it_is_saved(tmp_path):
    live = LivePatrol(tmp_path, Poses(), None, 8.0)
    live.use_floor(FLOOR.floor_map(), 'map')
    feed(live, lap()[:40])
    live.save()
    feed(live, lap()[40:])
    live.save()
    feed(live, timed(lap()[:5], 90_000))
    finish(live)
    rows = list(csv.DictReader((tmp_path / 'history.csv').read_text().splitlines()))
    found = [(float(row['stamp']), row['room'], float(row['count'])) for row in rows]
    assert sorted(found) == sorted((at, *room) for at in (100, 90_000) for room in NAMED.items())


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / 'patrol.npz').write_bytes(b'PK\3\4 and no more')
    with pytest.raises(InputError, match=r'patrol\.npz: damaged'):
        run(tmp_path, [])
