"""Stereo depth: its accuracy and speed, and what it does for counting at new distances."""

from dataclasses import replace

import cv2
import numpy as np

from benchmarks.measure import DATA, print_table, remembered, seconds
from benchmarks.single_rooms import FIRST_FLOOR, build_room, drive
from benchmarks.stereo_pairs import euroc, middlebury, relative_errors
from mesa_vision.camera.depth import stereo_depth
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted
from mesa_vision.demo.world import shoot

TRAINED_AT = (3.0, 5.0)
TESTED_AT = [(1.8, 3.0), TRAINED_AT, (5.0, 7.5)]
SEEDS = range(3)


def accuracy():
    for name, truth, load in [
        ('Playroom', 'structured light', middlebury),
        ('euroc', 'triangulated SIFT matches', euroc),
    ]:
        frame, pixels, truths = load(DATA / 'stereo' / name)
        errors = relative_errors(stereo_depth(frame, frame.left().shape[1::-1]), pixels, truths)
        yield name, truth, len(errors), f'{np.median(errors):.1%}', f'{np.mean(errors < 0.1):.1%}'


def speed():
    threads = cv2.getNumThreads()
    for width, height in (640, 480), (1360, 1024):
        frame = next(drive(['Office'], size=(width, height))).frame
        cells = width // 4, height // 4
        cv2.setNumThreads(1)
        time = seconds(lambda frame=frame, cells=cells: stereo_depth(frame, cells), repeats=15)
        cv2.setNumThreads(threads)
        yield f'{width}×{height}', f'{1000 * time:.0f}'


def scenes(distances, count, rng):
    """Return dotted stereo frames, each of a new room, with all balls at these distances."""
    rooms = (
        build_room(FIRST_FLOOR[n % 3], rng, int(rng.integers(4, 16)), np.add(distances, 0.4))
        for n in range(count)
    )
    shots = (shoot(room, (0, 1.2, 0.4), rng.uniform(-0.1, 0.1)) for room in rooms)
    return [Dotted(shot.frame, shot.dots) for shot in shots]


def counting_errors(seed):
    """Return the mean count, and the mean absolute error without and with depth, by distance."""
    rng = np.random.default_rng(seed)
    training, settings = scenes(TRAINED_AT, 18, rng), Settings('forest', seed=seed)
    models = [train_counter([training], None, replace(settings, stereo=s)) for s in (False, True)]
    rows = []
    for distances in TESTED_AT:
        tests = scenes(distances, 12, rng)
        truths = np.array([len(test.dots) for test in tests])
        counts = np.array(
            [[model.stream().update(test.frame).total for test in tests] for model in models]
        )
        rows.append([truths.mean(), *np.abs(counts - truths).mean(axis=1)])
    return rows


def weighting():
    runs = [remembered('depth', seed, lambda seed=seed: counting_errors(seed)) for seed in SEEDS]
    for distances, row in zip(TESTED_AT, np.mean(runs, axis=0)):
        seen = ' (as in training)' if distances == TRAINED_AT else ''
        yield '{}–{} m'.format(*distances) + seen, *(f'{value:.2f}' for value in row)


def main():
    print_table(['Pair', 'Truth', 'Points', 'Median error', 'Within 10%'], accuracy())
    print_table(['Colour pair', 'Milliseconds, one thread'], speed())
    print_table(['Balls at', 'Mean count', 'Error', 'Error with --stereo'], weighting())


if __name__ == '__main__':
    main()
