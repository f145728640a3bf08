"""Each object counts once: discs painted onto the surfaces of a real RGB-D walk."""

import argparse

import cv2
import numpy as np

from benchmarks.measure import DATA, print_table
from benchmarks.patrol_scenes import patrolled, timed
from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import Pose
from mesa_vision.camera.rectification import back_project
from mesa_vision.counting.settings import FEATURES, Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted
from mesa_vision.mapping.sighting import sight
from mesa_vision.mapping.stay import Reading

CAMERA = Calibration.pinhole(640, 480, 585.0)
RADIUS, APART, COLOUR = 0.03, 0.15, (220, 60, 220)
TOTALS = (25, 35, 45, 60)
RATE = 6


def read_walk():
    """Return each frame's picture, depth and pose."""
    walk = []
    for path in sorted((DATA / 'kitchen').glob('*.color.jpg')):
        stem = str(path).removesuffix('.color.jpg')
        raw = cv2.imread(f'{stem}.depth.png', cv2.IMREAD_UNCHANGED)
        depth = np.where((raw > 0) & (raw < 65535), raw / 1000, np.nan).astype(np.float32)
        walk.append((cv2.imread(str(path)), depth, np.loadtxt(f'{stem}.pose.txt')))
    return walk


def scatter(walk, total, rng):
    """Return points on the surfaces, each under a random pixel of a random frame."""
    discs = []
    while len(discs) < total:
        _, depth, pose = walk[rng.integers(len(walk))]
        point = back_project(CAMERA, depth)[rng.integers(480), rng.integers(640)]
        point = pose[:3, :3] @ point + pose[:3, 3]
        if np.isfinite(point).all() and all(np.linalg.norm(point - disc) > APART for disc in discs):
            discs.append(point)
    return np.array(discs)


def paint(picture, depth, pose, discs):
    """Return the frame with each disc whose centre it shows, and their dots."""
    picture, dots = picture.copy(), []
    for point in (discs - pose[:3, 3]) @ pose[:3, :3]:
        x, y = np.rint(point[:2] / point[2] * CAMERA.focal + (319.5, 239.5)).astype(int).tolist()
        inside = point[2] > 0.3 and 0 <= x < 640 and 0 <= y < 480
        if inside and not depth[y, x] < point[2] - 0.1:
            cv2.circle(
                picture, (x, y), round(RADIUS * CAMERA.focal / point[2]), COLOUR, -1, cv2.LINE_AA
            )
            dots.append((x, y))
    frame = Frame.of(picture, left_calibration=CAMERA, depth=lambda: depth)
    return Dotted(frame, np.array(dots, float).reshape(-1, 2))


def train(walk, features):
    rng = np.random.default_rng(1000)
    frames = [paint(*view, scatter(walk, 40, rng)) for view in walk[::6][:16]]
    return train_counter([frames], None, Settings(features=features))


def observe(walk, model, total, seed):
    discs, stream = scatter(walk, total, np.random.default_rng([seed, total])), model.stream()
    frames = (paint(*view, discs).frame for view in walk)
    sightings = [sight(frame, stream.update(frame)) for frame in frames]
    return [Reading(None, Pose(view[2]), None, (each,)) for view, each in zip(walk, sightings)]


def fuse(readings):
    """Return the count of the whole area, and its one room's tally."""
    found = patrolled(timed(readings, rate=RATE))
    return found.count, found.tallies[found.rooms[0].number]


def rows(features):
    walk = read_walk()
    model = train(walk, features)
    for total in TOTALS:
        readings = observe(walk, model, total, seed=1)
        (once, tally), (twice, _) = fuse(readings), fuse(2 * readings)
        best = max(each.sightings[0].count for each in readings)
        used = sum(each.sightings[0].familiar for each in readings)
        interval = '' if tally.high is None else f'{tally.low:.1f} to {tally.high:.1f}'
        yield (
            total,
            f'{once:.1f}',
            f'{once / total - 1:+.1%}',
            interval,
            f'{twice:.1f}',
            f'{best:.1f}',
            used,
        )


def main(features='dinov2'):
    header = ['Discs', 'Count', 'Error', 'Interval', 'Played twice', 'Best frame', 'Frames used']
    print_table(header, rows(features))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--features', choices=FEATURES, default='dinov2')
    main(parser.parse_args().features)
