"""What the check of the inputs says of two public RGB-D walks, as they are and with faults."""

import time
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.measure import DATA, print_table
from mesa_vision.camera.depth_messages import as_metres
from mesa_vision.camera.poses import OPTICAL, Pose
from mesa_vision.mapping.agreement import Agreement
from mesa_vision.mapping.floor_map import FloorMap, read_floor_map
from mesa_vision.mapping.grid import Grid
from mesa_vision.mapping.sighting import DepthView


class Walk(NamedTuple):
    poses: np.ndarray
    views: list
    period: float
    floor: FloorMap | None = None


def read_views(paths, focal):
    """Return the depth images at a width of 128, as the patrol samples them."""
    views = []
    for path in sorted(paths):
        metres = as_metres(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        scale = 128 / metres.shape[1]
        depth = cv2.resize(metres, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST_EXACT)
        views.append(DepthView(depth, (focal * scale, focal * scale, 63.5, len(depth) / 2 - 0.5)))
    return views


@cache
def kitchen():
    poses = [np.loadtxt(path) for path in sorted((DATA / 'kitchen').glob('*.pose.txt'))]
    return Walk(np.array(poses), read_views((DATA / 'kitchen').glob('*.depth.png'), 585), 1 / 6)


@cache
def house():
    """Return the walk, with the floor map that a scanner 35 cm above the floor would make."""
    poses, views = np.load(DATA / 'house/poses.npy'), read_views(DATA.glob('house/depth/*'), 256)
    rays = np.dstack([*(np.indices((128, 128))[::-1] - 63.5) / 64, np.ones((128, 128))])
    points = np.vstack(
        [
            (rays * v.depth[..., None])[v.depth > 0] @ p[:3, :3].T + p[:3, 3]
            for p, v in zip(poses, views)
        ]
    )
    grid = Grid.around(points[:, :2], 0.05, 1)
    occupied, free = np.zeros((2, *grid.shape), np.uint8)
    occupied[grid.cells(points[np.abs(points[:, 2] - 0.35) < 0.1, :2])[0]] = 1
    free[grid.cells(np.vstack([points[points[:, 2] < 0.15, :2], poses[:, :2, 3]]))[0]] = 1
    free = cv2.morphologyEx(free, cv2.MORPH_CLOSE, np.ones((15, 15)))
    return Walk(poses, views, 0.5, FloorMap(grid, free > occupied, occupied > 0))


def scaled(walk, depth=1.0, focal=1.0):
    factors = focal, focal, 1, 1
    views = [DepthView(v.depth * depth, tuple(np.multiply(v.pinhole, factors))) for v in walk.views]
    return walk._replace(views=views)


def turned(walk, rotation):
    turn = np.eye(4)
    turn[:3, :3] = cv2.Rodrigues(np.radians(rotation))[0]
    return walk._replace(poses=walk.poses @ turn)


def with_origin(walk, change):
    grid = walk.floor.grid
    grid = replace(grid, origin=tuple(np.add(grid.origin, change)))
    return walk._replace(floor=replace(walk.floor, grid=grid))


def with_people(walk, number):
    """Return the walk with upright slabs of 0.5 by 1.8 m that cross the view 1 to 3.5 m away."""
    views = []
    for index, view in enumerate(walk.views):
        depth, seconds = view.depth.copy(), index * walk.period
        for person in range(number):
            away = 1.5 + 0.5 * person + 0.4 * np.sin(0.6 * seconds + person)
            middle, half = 64 + 55 * np.sin(0.45 * seconds + 2 * person), view.pinhole[0] / 4 / away
            top, bottom = view.pinhole[3] + view.pinhole[1] * np.array([-0.3, 1.5]) / away
            box = np.s_[
                max(int(top), 0) : int(bottom), max(int(middle - half), 0) : int(middle + half)
            ]
            depth[box] = np.fmin(depth[box], away)
        views.append(replace(view, depth=depth))
    return walk._replace(views=views)


def other_map(walk):
    """Return the walk with another building's map, laid so that it starts on the free floor."""
    floor = read_floor_map(DATA / 'slam_maps/flat.yaml')
    roomy = cv2.distanceTransform(floor.free.astype(np.uint8), cv2.DIST_L2, 3)
    spot = floor.grid.to_world(np.unravel_index(roomy.argmax(), roomy.shape)[::-1])
    return with_origin(walk._replace(floor=floor), (*(walk.poses[0, :2, 3] - spot), 0))


# Each change, and words that the right diagnosis has. Those from the floor's tilt on need `house`.
CHANGES = {
    'None': (lambda walk: walk, None),
    'Four people cross the view': (lambda walk: with_people(walk, 4), None),
    'Depth in steps of 0.25 mm': (lambda walk: scaled(walk, 4), '--depth-unit 0.00025'),
    'Depth in steps of 0.2 mm': (lambda walk: scaled(walk, 5), '--depth-unit 0.0002.'),
    'Depth in centimetres': (lambda walk: scaled(walk, 0.1), '--depth-unit 0.01'),
    'Depth 30% too large': (lambda walk: scaled(walk, 1.3), 'too large'),
    'Twice the focal length': (lambda walk: scaled(walk, focal=2), 'focal length is about 0.5'),
    'The body frame': (lambda walk: walk._replace(poses=walk.poses @ OPTICAL.T), 'body frame'),
    'A clock 1.5 s ahead': (
        lambda walk: walk._replace(poses=walk.poses[round(1.5 / walk.period) :]),
        '--clock-offset -1.5',
    ),
    'Heading wrong by 30°': (lambda walk: turned(walk, (0, 30, 0)), 'on the robot is wrong'),
    'Tilt wrong by 15°': (lambda walk: turned(walk, (15, 0, 0)), 'tilt is wrong'),
    "A yaw of 0.2 in the map's origin": (lambda walk: with_origin(walk, (0, 0, 0.2)), 'yaw of 0.2'),
    'The map 1 m aside': (lambda walk: with_origin(walk, (1, 0, 0)), 'not fit the floor map'),
    "Another building's map": (other_map, 'not fit the floor map'),
}


def check(walk):
    """Return the faults, and the share of the frames that are counted and not in doubt."""
    gate, verdicts = Agreement(walk.floor), []
    for index, (pose, view) in enumerate(zip(walk.poses, walk.views)):
        verdicts += gate.add(index, round(index * walk.period * 1e9), Pose(pose), view)
    verdicts += gate.flush()
    return gate.faults, np.mean([v.countable and not gate.doubt(v.stamp_ns) for v in verdicts])


def outcome(walk, words):
    faults, counted = check(walk)
    named = any(words and words in fault.text for fault in faults)
    return f'{"Named" if named else "Noticed" if faults else "Nothing"}, {counted:.0%} counted'


def main():
    rows = []
    for index, (name, (change, words)) in enumerate(CHANGES.items()):
        walks = [house(), kitchen()][: 2 if index < 10 else 1]
        rows.append([name, *[outcome(change(walk), words) for walk in walks], ''][:3])
    print_table(['Change', 'house', 'kitchen'], rows)
    start = time.process_time()
    check(house())
    print(f'{(time.process_time() - start) / len(house().views) * 1000:.1f} ms a checked frame')


if __name__ == '__main__':
    main()
