"""The objects of a scanned house, from its true dots as detections and from a trained counter."""

import argparse
import csv
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.measure import DATA, print_table
from benchmarks.patrol_scenes import patrolled, spoilt, timed
from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.detections import Box
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import Pose
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted
from mesa_vision.mapping.sighting import sight, sight_boxes
from mesa_vision.mapping.stay import Reading
from mesa_vision.mapping.tally import total

HOUSE = DATA / 'house'
CAMERA = Calibration.pinhole(512, 512, 256.0)
CLASSES = 'chair', 'light', 'picture', 'cushion'
NEAR, BOX = 0.6, 30
"""Metres within which an object is right, and the pixels of the box around a true dot."""


def read_table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def read_walk():
    """Return each frame with its dots, and its pose."""
    walk = []
    for number, pose in enumerate(np.load(HOUSE / 'poses.npy'), start=1):
        raw = cv2.imread(str(HOUSE / 'depth' / f'{number:03d}.png'), cv2.IMREAD_UNCHANGED)
        depth = np.where(raw > 0, raw / 1000, np.nan).astype(np.float32)
        image = cv2.imread(str(HOUSE / 'color' / f'{number:03d}.jpg'))
        frame = Frame.of(image, left_calibration=CAMERA, depth=lambda depth=depth: depth)
        rows = read_table(HOUSE / 'color' / f'{number:03d}.csv')
        dots = np.array([(row['x'], row['y']) for row in rows], float).reshape(-1, 2)
        walk.append((Dotted(frame, dots, labels=tuple(row['label'] for row in rows)), Pose(pose)))
    return walk


def detected(walk, rng=None):
    """Return the true dots as a detector's sightings or, with `rng`, as a mediocre one's."""
    sightings = []
    for dotted, _ in walk:
        boxes = [Box(name, *dot, BOX, BOX, 1.0) for name, dot in zip(dotted.labels, dotted.dots)]
        boxes = spoilt(boxes, rng, CLASSES, (512, 512)) if rng else boxes
        sightings.append(sight_boxes(dotted.frame, boxes))
    return sightings


def score(walk, sightings, order=slice(None)):
    """Return how many objects are right and false, the whole count, and the CPU ms a frame."""
    readings = [Reading(None, pose, None, (each,)) for (_, pose), each in zip(walk, sightings)]
    start = time.process_time()
    found = patrolled(timed(readings[order], rate=2))
    each = 1000 * (time.process_time() - start) / len(readings)
    truth = read_table(HOUSE / 'objects.csv')
    places = np.array([[row[axis] for axis in 'xyz'] for row in truth], float)
    listed = np.array([(each.x, each.y, each.z) for each in found.objects]).reshape(-1, 3)
    right = np.linalg.norm(places[:, None] - listed, axis=2) <= NEAR
    right &= np.array([[row['label']] for row in truth]) == [o.label for o in found.objects]
    pairs = int(right[linear_sum_assignment(~right)].sum())
    tally = total({str(room): each for room, each in found.tallies.items()})
    count = f'{tally.count:.0f} ({tally.low:.1f} to {tally.high:.1f})'
    return pairs, len(listed) - pairs, count, f'{each:.1f}'


def main(model=None, counter=True, seed=0):
    walk = read_walk()
    sources = {'True dots': detected(walk)}
    sources['True dots, spoilt'] = detected(walk, np.random.default_rng(10))
    if counter:
        training = [dotted for dotted, _ in walk[4::10]]
        model = (
            DensityModel.load(model)
            if model
            else train_counter([training], None, Settings(features='dinov2', seed=seed))
        )
        stream = model.stream()
        sources['Counter'] = [sight(each.frame, stream.update(each.frame)) for each, _ in walk]
    rows = [
        (name, way, *score(walk, sightings, order))
        for name, sightings in sources.items()
        for way, order in (('Forwards', slice(None)), ('Backwards', slice(None, None, -1)))
    ]
    print_table(['From', 'Played', 'Right, of 33', 'False', 'Count', 'CPU ms a frame'], rows)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--model', type=Path, help='a counter, instead of training one')
    parser.add_argument('--no-counter', dest='counter', action='store_false')
    parser.add_argument('--seed', type=int, default=0, help="of the counter's training")
    main(**vars(parser.parse_args()))
