import math
from dataclasses import replace

import pytest
from hall import FLOOR, MOUNT, lap

from mesa_vision.camera.poses import Pose, Poses, mounted
from mesa_vision.demo.robot import tf_message
from mesa_vision.errors import InputError
from mesa_vision.mapping.joining import PATIENCE, Joiner
from mesa_vision.workflows.patrol_live import LivePatrol

BOTH = 'probabilities', 'sighting'


def released(joiner, now):
    frames = joiner.due(BOTH, lambda *_: 'a pose', now)
    return [(frame.stamp_ns, frame.probabilities, frame.sighting) for frame in frames]


def test_a_frame_waits_for_the_slower_node_but_not_for_ever():
    joiner = Joiner()
    for stamp in 1, 2, 3:
        joiner.add('probabilities', {'probabilities': 'p'}, '', stamp, 0)
    assert released(joiner, 1) == []
    joiner.add('sighting', {'sighting': 's'}, '', 2, 1)
    assert released(joiner, 1) == [(1, 'p', None), (2, 'p', 's')]
    assert released(joiner, PATIENCE + 1) == [(3, 'p', None)]


def test_a_looping_bag_stays_in_order_although_one_node_lags():
    joiner = Joiner()
    for part in BOTH:
        for stamp in 8, 9, 1, 2:
            joiner.add(part, {part: part[0]}, '', stamp, 0)
    assert released(joiner, 0) == [(stamp, 'p', 's') for stamp in (8, 9, 1, 2)]


def run(folder, frames, world='map', floor=None):
    live = LivePatrol(folder, Poses(), None, 8.0)
    if floor:
        live.use_floor(floor, world)
    for frame in frames:
        live.poses.add_tf(tf_message(frame.stamp_ns, [(world, 'camera', frame.pose.matrix)]))
        live.results.add(
            'place', {'probabilities': frame.probabilities}, 'camera', frame.stamp_ns, 0
        )
        live.work((), 0)
    live.work((), math.inf)
    live.save()
    return [room.name for room in live.rooms().rooms if room.category]


def test_a_saved_map_is_set_aside_when_it_no_longer_fits(tmp_path):
    floor = FLOOR.floor_map()
    assert len(run(tmp_path, lap(), floor=floor)) == 3
    assert len(run(tmp_path, lap()[:1], floor=floor)) == 3
    elsewhere = replace(floor, grid=replace(floor.grid, origin=(50.0, 0.0, 0.0)))
    assert run(tmp_path, lap()[:1], floor=elsewhere) == []
    assert 'Kitchen 1' in (tmp_path / 'earlier_1' / 'rooms.json').read_text()


def test_a_map_in_odom_survives_a_restart_of_the_node_but_not_of_the_odometry(tmp_path):
    assert len(run(tmp_path, lap(), 'odom')) == 3
    assert len(run(tmp_path, lap()[-1:], 'odom')) == 3
    rebooted = replace(lap()[0], pose=Pose(mounted(*MOUNT)))
    assert run(tmp_path, [rebooted], 'odom') == ['Corridor 1']


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / 'patrol.npz').write_bytes(b'PK\3\4 and no more')
    with pytest.raises(InputError, match=r'patrol\.npz: damaged'):
        run(tmp_path, [])
