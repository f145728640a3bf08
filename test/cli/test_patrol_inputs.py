"""Whole patrols over bags whose poses, depth, clock or map are untidy or wrong."""

import html
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hall import BALLS, FLOOR, MOUNT, ROUTE

from benchmarks.patrol_scenes import detect, detections_message
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import OPTICAL, mounted
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.demo.robot import planar, tf_message
from mesa_vision.mapping.floor_map import write_floor_map

START, SECOND = 1000 * 10**9, 10**9
ON_ROBOT = mounted(*MOUNT)
PATH = np.column_stack([ROUTE[:, :2], np.unwrap(ROUTE[:, 2])])


def place(seconds, path=PATH):
    return tuple(np.interp(seconds, np.arange(len(path)), row) for row in path.T)


@cache
def seen_from(pose):
    return detect(FLOOR.scene, pose, balls=True)


def write(*, rate=1, path=PATH, ahead=0.0, steps=1000, mount=ON_ROBOT, error=None, robot=''):
    """A bag with a perfect detector, odometry at 10 Hz, and a localiser's 5 scans a second.

    `ahead` is the camera's clock, `steps` its depth's steps a metre, and `error` gives the
    localiser's error at a time, or None before it runs.
    """
    frames, others = (
        [],
        [(f'{robot}/tf_static', 0, tf_message(0, [('base_link', 'camera', mount)]))],
    )
    for seconds in np.arange(0, len(path) - 1, 1 / rate):
        frame, boxes = seen_from(place(seconds, path))
        recorded = START + round(seconds * SECOND)
        stamp = recorded + round(ahead * SECOND)
        depth = Frame.of(np.rint(frame.depth() * steps).astype(np.uint16)).left
        frames.append(replace(frame, stamp_ns=stamp, recorded_ns=recorded, depth=depth))
        others.append(('/boxes', recorded, detections_message(stamp, boxes)))
    for tick in range(10 * len(path)):
        stamp, wrong = START + tick * 10**8, error(tick / 10) if error else (0, 0, 0)
        links = [('odom', 'base_link', planar(*place(tick / 10, path)))]
        links += [('map', 'odom', planar(*wrong))] if wrong and tick % 2 == 0 else []
        others.append((f'{robot}/tf', stamp, tf_message(stamp, links)))
        if robot:
            elsewhere = [('odom', 'base_link', planar(tick / 10, 9, 1))]
            others.append(('/robot2/tf', stamp, tf_message(stamp, elsewhere)))
    write_bag('bag', frames, namespace=f'{robot}/camera', others=sorted(others, key=lambda m: m[1]))


def patrol(command, *options, origin=None):
    """Return the counts of the rooms, and the warnings."""
    floor = FLOOR.floor_map()
    grid = replace(floor.grid, origin=tuple(np.add(floor.grid.origin, origin or (0, 0, 0))))
    write_floor_map(Path('floor.yaml'), replace(floor, grid=grid))
    err = command(
        'patrol', 'bag', '--detections', 'boxes', '--floor', 'floor.yaml', '-o', 'out', *options
    ).err
    rooms = json.loads(Path('out/rooms.json').read_text())['rooms']
    return [room['count'] for room in rooms], err


def assert_right(counts, err):
    assert sorted(counts) == pytest.approx(sorted(BALLS.values()), abs=1)
    assert 'warning' not in err


def assert_withheld(counts, err, words):
    assert set(counts) <= {None}
    assert 'warning' in err
    assert words in err
    assert words in html.unescape(Path('out/index.html').read_text())


@pytest.mark.parametrize(
    'untidy',
    [
        {'robot': '/robot1'},
        {'error': lambda seconds: (0, 0, 0) if seconds > 4 else None},
        {'mount': ON_ROBOT @ OPTICAL.T},
    ],
    ids=['two robots', 'a late localiser', 'a body frame'],
)
def test_untidy_poses_give_the_right_counts(command, untidy):
    write(**untidy)
    assert_right(*patrol(command))


@pytest.mark.parametrize(
    ('fault', 'remedy'),
    [
        ({'steps': 4000}, '--depth-unit 0.00025'),
        ({'steps': 100}, '--depth-unit 0.01'),
        ({'ahead': 1.5, 'rate': 2}, '--clock-offset -1.5'),
        ({'ahead': 37}, '--clock-offset -37'),
        ({'ahead': -37}, '--clock-offset 37'),
    ],
)
def test_a_fault_is_named_with_an_option_that_mends_it(command, fault, remedy):
    write(**fault)
    assert_withheld(*patrol(command), remedy)
    assert_right(*patrol(command, *remedy.split()))


@pytest.mark.parametrize(
    ('origin', 'words'), [((0, 0, 0.3), 'AMCL ignores'), ((4, -7, 0), 'does not fit the floor map')]
)
def test_a_map_that_the_path_does_not_fit_gives_no_counts(command, origin, words):
    write()
    assert_withheld(*patrol(command, origin=origin), words)


def test_a_faulty_night_leaves_the_last_nights_counts(command):
    write()
    before, _ = patrol(command)
    after, err = patrol(command, '--depth-unit', 0.0013)
    assert 'too large' in err
    assert after == pytest.approx(before, abs=0.1)


@pytest.mark.parametrize(('rate', 'metres'), [(15, 0.7), (30, 1.4)])
def test_a_jump_of_the_localiser_does_not_change_the_count(command, rate, metres):
    """The robot stands in the office's door, so that one picture serves for all frames."""
    parked = np.array([(2.9, 2.0, np.pi / 2)] * 5)
    write(rate=rate, path=parked, error=lambda seconds: (metres * (seconds < 2), 0, 0))
    assert 'warning' not in patrol(command)[1]
    total = json.loads(Path('out/rooms.json').read_text())['count']
    assert total == pytest.approx(len(seen_from(place(0, parked))[1]), abs=0.5)
