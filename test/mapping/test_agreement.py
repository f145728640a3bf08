from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hall import FLOOR, MOUNT, ROUTE, look

from benchmarks.agreement import CHANGES, check, house, kitchen
from mesa_vision.camera.poses import Pose, Poses, mounted
from mesa_vision.demo.robot import planar, tf_message
from mesa_vision.mapping.agreement import Agreement
from mesa_vision.mapping.sighting import DepthView

ON_ROBOT = mounted(*MOUNT)
SECONDS = np.arange(0, 45, 0.5)


def place(seconds):
    steps = np.arange(len(ROUTE))
    return [np.interp(seconds, steps, row) for row in (*ROUTE.T[:2], np.unwrap(ROUTE[:, 2]))]


@cache
def view_at(*pose):
    return DepthView(look(pose)[0].depth(), (100, 100, 63.5, 47.5))


def drive(seconds=SECONDS, *, mount=ON_ROBOT, error=lambda _: (0, 0, 0), scale=1, where=place):
    """Return (time, pose, view) twice a second. `error` is the localiser's."""
    frames = []
    for time in seconds:
        odometry, view = planar(*where(time)) @ mount, view_at(*where(time))
        pose = Pose(planar(*error(time)) @ odometry, odometry, mount)
        frames.append((time, pose, replace(view, depth=scale * view.depth)))
    return frames


def judged(frames, floor=None):
    gate, verdicts = Agreement(floor), []
    for time, pose, view in frames:
        verdicts += gate.add(time, round(time * 1e9), pose, view)
    verdicts += gate.flush()
    assert [verdict.frame for verdict in verdicts] == [time for time, _, _ in frames]
    return gate, verdicts


@pytest.mark.parametrize('name', CHANGES)
def test_each_fault_of_a_real_house_is_named_and_nothing_is_counted(public_data, name):
    change, words = CHANGES[name]
    faults, counted = check(change(house()))
    assert counted == (0 if words else 1)
    assert [words in fault.text for fault in faults] == ([True] if words else [])


@pytest.mark.parametrize('name', ['None', 'Four people cross the view', 'The body frame'])
def test_a_hand_held_walk_in_a_world_that_is_not_upright(public_data, name):
    change, words = CHANGES[name]
    assert check(change(kitchen()))[1] == (0 if words else 1)


def test_healthy_frames_come_straight_out():
    gate = Agreement(FLOOR.floor_map())
    for time, pose, view in drive():
        (verdict,) = gate.add(time, round(time * 1e9), pose, view)
        assert (verdict.frame, verdict.countable, verdict.jump) == (time, True, None)
    assert not gate.faults


def test_a_localiser_that_errs_for_some_seconds_is_no_fault():
    gate, verdicts = judged(
        drive(error=lambda t: (0.5, 0.5, 0) if 15 <= t < 21 else (0, 0, 0)), FLOOR.floor_map()
    )
    assert not gate.faults
    assert [verdict.frame for verdict in verdicts if verdict.jump is not None] == [15, 21]


def test_only_the_time_for_which_the_localiser_was_lost_is_withheld():
    gate, verdicts = judged(
        drive(error=lambda t: (3, 9, 2) if 18 <= t < 30 else (0, 0, 0)), FLOOR.floor_map()
    )
    (fault,) = gate.faults
    assert 'localiser' in fault.text
    assert all(np.allclose(v.jump, np.eye(4)) for v in verdicts if v.jump is not None)
    assert (fault.start_ns / 1e9, fault.end_ns / 1e9) == pytest.approx((18, 30), abs=16)
    assert not any(v.countable or v.placed for v in verdicts if 19 <= v.frame < 30)
    assert all(v.countable and not gate.doubt(v.stamp_ns) for v in verdicts if v.frame < 17)


def test_a_camera_that_is_knocked_keeps_its_earlier_counts_and_is_told_its_new_mount():
    stale = mounted(*np.subtract(MOUNT, (0, 0, 0, 0, 0.25, 0)))
    gate, verdicts = judged(drive(SECONDS[:50]) + drive(SECONDS[50:], mount=stale))
    (fault,) = gate.faults
    advised = fault.text.partition('--mount ')[2].rstrip('.').split()
    assert list(map(float, advised)) == pytest.approx(MOUNT, abs=0.03)
    assert fault.active
    assert all(v.countable == (v.frame < 25) for v in verdicts if abs(v.frame - 25) > 2)
    assert all(verdict.placed for verdict in verdicts)


@pytest.mark.parametrize(
    ('frames', 'words'),
    [
        (lambda: drive(mount=mounted(0, 0, 0.5, *MOUNT[3:])), '0.7 m higher'),
        (lambda: drive(SECONDS[:4], scale=4, where=lambda _: place(0)), '--depth-unit'),
        (lambda: drive(mount=mounted(0.6, *MOUNT[1:])), 'place on the robot is wrong'),
        (
            lambda: drive(scale=np.hypot(1, np.hypot(*np.ogrid[-47.5:48, -63.5:64]) / 100)),
            'along each ray',
        ),
        (lambda: drive(error=lambda t: (t % 1, 0, 0)), 'only one node publishes'),
        (lambda: [(t, pose, view_at(*place(0))) for t, pose, _ in drive()], 'frozen'),
        (
            lambda: [
                (t, Pose(planar(*place(t) * np.r_[2, 2, 1]) @ ON_ROBOT), v) for t, _, v in drive()
            ],
            'wheels',
        ),
        (
            lambda: [
                (t, Pose(planar(*place(t + 37)) @ ON_ROBOT, lead=37), v) for t, _, v in drive()
            ],
            '--clock-offset -37',
        ),
    ],
)
def test_other_faults_are_named(frames, words):
    gate, verdicts = judged(frames())
    assert [words in fault.text for fault in gate.faults] == [True]
    assert all(gate.doubt(verdict.stamp_ns) for verdict in verdicts)


def test_without_depth_the_path_is_still_checked_against_the_map():
    floor, frames = FLOOR.floor_map(), [(time, pose, None) for time, pose, _ in drive()]
    assert not judged(frames, floor)[0].faults
    turned = replace(floor, grid=replace(floor.grid, origin=(*floor.grid.origin[:2], 0.8)))
    assert 'AMCL ignores' in judged(frames, turned)[0].faults[0].text


def test_a_map_that_is_shifted_along_the_corridor_is_found():
    gate, verdicts = judged(drive(error=lambda _: (-1, 0, 0)), FLOOR.floor_map())
    assert all('not fit the floor map' in gate.doubt(verdict.stamp_ns) for verdict in verdicts)


@pytest.mark.parametrize(('base', 'origin'), [(0.9, 0), (0.3, 0.3), (1.2, 1.2), (0, -7)])
def test_the_base_and_the_worlds_origin_need_not_lie_on_the_floor(base, origin):
    """A humanoid, a base on its axle, visual odometry, and an upper storey."""
    on_base, lowered = mounted(0, 0, MOUNT[2] - base, *MOUNT[3:]), np.eye(4)
    lowered[2, 3] = -origin
    frames = [(t, Pose(lowered @ p.matrix, None, on_base), v) for t, p, v in drive(SECONDS[:30])]
    assert not judged(frames)[0].faults


def test_a_parked_camera_over_a_table_is_no_fault():
    down = mounted(0, 0, 1.5, 0, 1.5, 0)
    table = DepthView(np.full((96, 128), 0.7), (100, 100, 63.5, 47.5))
    assert not judged([(time, Pose(down, None, down), table) for time in SECONDS])[0].faults


def test_a_fault_does_not_outlast_its_recording():
    later = [(time + 1000, pose, view) for time, pose, view in drive(SECONDS[:20])]
    gate, verdicts = judged(drive(SECONDS[:20], scale=4) + later)
    assert [verdict.countable for verdict in verdicts] == [False] * 20 + [True] * 20
    assert not gate.faults[0].active


@pytest.mark.parametrize('depth', [np.nan, 0, np.inf, -1, 1e30])
@pytest.mark.parametrize('shape', [(1, 1), (2, 200), (96, 128)])
def test_depth_that_is_no_scene_does_no_harm(depth, shape):
    view = DepthView(np.full(shape, depth, np.float32), (100, 100, 63.5, 47.5))
    judged([(time, pose, view) for time, pose, _ in drive(SECONDS[:12])], FLOOR.floor_map())


@pytest.mark.parametrize('rate', [15, 30])
@pytest.mark.parametrize(
    ('metres', 'scans', 'odometry'),
    [(0.7, 1, True), (1.4, 1, True), (1.4, 7, True), (0.7, 1, False)],
)
def test_a_jump_between_two_scans_is_followed(rate, metres, scans, odometry):
    """Through `Poses`, with 5 scans a second. The robot creeps along 5 cm, so one view serves."""
    poses, view = Poses(), view_at(2.9, 2.0, 1.57)
    poses.add_tf(tf_message(0, [('base_link', 'camera', ON_ROBOT)]), static=True)
    for scan in range(21):
        error = planar(0, metres * np.clip((scan - 7) / scans, 0, 1), 0)
        driven = planar(2.9, 2 + scan / 400, 1.57)
        links = [('map', 'odom', error), ('odom', 'base_link', driven)]
        direct = [('map', 'base_link', error @ driven)]
        poses.add_tf(tf_message(scan * 2 * 10**8, links if odometry else direct))
    stamps = range(0, 4 * 10**9, 10**9 // rate)
    frames = [(stamp / 1e9, poses.pose('map', 'camera', stamp), view) for stamp in stamps]
    gate, verdicts = judged(frames)
    carried = frames[0][1].matrix  # The first frame's pose, as the jumps carry it along.
    for verdict, (_, pose, _) in zip(verdicts, frames):
        carried = carried if verdict.jump is None else verdict.jump @ carried
        assert np.linalg.norm((carried - pose.matrix)[:3, 3]) < (0.06 if scans == 1 else 0.3)
    assert carried[1, 3] > 2 + metres - 0.25
    assert not gate.faults
