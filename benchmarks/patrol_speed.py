"""`mesa-vision patrol` with both models, over a 30 Hz bag of 640×480 with depth and poses."""

import argparse
import csv
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks import patrol_kitchen, robot_models
from benchmarks.commands import cost
from benchmarks.measure import print_table
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.demo.robot import tf_message

RATE, USUAL_SECONDS, DISCS = 30, 30, 40
REPEATS = RATE // patrol_kitchen.RATE
"""The data set has only every fifth frame of the walk, so each is repeated."""
FEATURES = 'forest', 'dinov2', 'cnn'


def write_walk(path, seconds):
    """Write the kitchen walk with its painted discs, forth and back for this long."""
    walk = patrol_kitchen.read_walk()
    discs = patrol_kitchen.scatter(walk, DISCS, np.random.default_rng(0))
    views = [(patrol_kitchen.paint(*view, discs).frame, view[2]) for view in walk]
    views = [view for view in views for _ in range(REPEATS)]
    frames, transforms = [], []
    for index, (frame, pose) in enumerate(islice(cycle(views + views[::-1]), seconds * RATE), 1):
        stamp = index * 10**9 // RATE
        frames.append(replace(frame, stamp_ns=stamp, frame_id='camera'))
        transforms.append(('/tf', stamp, tf_message(stamp, [('map', 'camera', pose)])))
    return write_bag(path, frames, others=transforms)


def patrol(bag, features):
    """Return the command's cost."""
    models = '--place-model', robot_models.tower(), '--count-model', robot_models.kitchen(features)
    with tempfile.TemporaryDirectory() as folder:
        found = cost(['patrol', bag, '-o', folder, *models])
        *_, visit = csv.DictReader(Path(folder, 'visits.csv').read_text().splitlines())
    if visit['lower_bound'] != 'false':
        print(f'{bag.name}: no counts were fused, so the next row flatters it', file=sys.stderr)
    return found


def rows(counters, lengths):
    for seconds in lengths:
        with tempfile.TemporaryDirectory() as folder:
            first_frames = write_walk(Path(folder, 'short'), 1)
            bag = write_walk(Path(folder, 'bag'), seconds)
            for features in counters:
                patrol(first_frames, features)  # It may have to compile.
                own = patrol(bag, features)
                each = 1000 * own.processor_seconds / (seconds * RATE)
                cores = own.processor_seconds / own.seconds
                speed = seconds / own.seconds
                yield features, f'{seconds} s', own, f'{speed:.1f}×', f'{each:.0f}', f'{cores:.1f}'


def main(features=FEATURES, seconds=(USUAL_SECONDS,)):
    header = ['Counter', 'Bag', 'Whole command', 'Real time', 'CPU ms a frame', 'Cores busy']
    print_table(header, rows(features, seconds))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument('--features', nargs='+', choices=FEATURES)
    parser.add_argument('--seconds', nargs='+', type=int, help='of each bag, at 65 MB a second')
    main(**vars(parser.parse_args()))
