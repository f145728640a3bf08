"""How often a room's interval holds the truth, on generated floors with a mediocre detector."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.measure import print_table
from benchmarks.patrol_scenes import camera_at, detect, patrolled, spoilt, timed
from mesa_vision.demo.floor import build_floor, with_figures
from mesa_vision.demo.robot import route
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.sighting import sight_boxes
from mesa_vision.mapping.stay import Reading

LABELS = 'ball', 'plant', 'person'
DETECTORS = {'Perfect': None, 'Fair': (0.1, 0.1), 'Poor': (0.3, 0.4)}
"""The share of the objects that each misses in a frame, and its false boxes a frame."""


def drive(seed):
    """Return a floor, its layout, and for each detector the readings of a lap at 2 Hz."""
    rng = np.random.default_rng([seed, 2])
    floor = build_floor(rng.choice(['Office', 'Kitchen', 'Library'], 3).tolist(), rng)
    floor, poses = with_figures(floor, rng, walked=[2]), route(floor)
    steps = np.arange(0, len(poses) - 1, 0.5)
    readings = {name: [] for name in DETECTORS}
    for time, *pose in zip(steps, *(np.interp(steps, range(len(poses)), p) for p in poses.T)):
        figures = [*floor.plants, *(walker.at(time) for walker in floor.walkers)]
        frame, boxes = detect(floor.scene, pose, figures, balls=True)
        shaky = Reading(None, camera_at(pose + rng.normal(0, (0.03, 0.03, 0.007))))
        for name, rates in DETECTORS.items():
            found = spoilt(boxes, rng, LABELS, missed=rates[0], false=rates[1]) if rates else boxes
            readings[name].append(replace(shaky, sightings=(sight_boxes(frame, found, LABELS),)))
    return floor, Layout.of(floor.floor_map()), {n: timed(r, rate=2) for n, r in readings.items()}


def estimates(floor, layout, readings):
    """Return the truth, the count, and the interval's ends for each room and class."""
    found, rows = patrolled(readings, layout=layout), []
    for room in found.rooms:
        truth = floor.truth(floor.space_at(np.array(room.goal[:2])))
        classes = found.tallies[room.number].classes
        rows += [(truth[label], *vars(classes[label]).values()) for label in LABELS]
    return rows


def main(seeds=range(10, 16)):
    results = {name: [] for name in DETECTORS}
    for seed in seeds:
        floor, layout, readings = drive(seed)
        for name, rows in results.items():
            rows += estimates(floor, layout, readings[name])
    table = []
    for name, rows in results.items():
        truth, count, low, high = np.transpose(rows)
        held = np.mean((low <= truth) & (truth <= high))
        figures = np.abs(count - truth).mean(), (high - low).mean()
        table.append((name, len(rows), f'{held:.0%}', *(f'{each:.2f}' for each in figures)))
    print_table(['Detector', 'Counts', 'In the interval', 'Mean error', 'Mean width'], table)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument('--seeds', nargs='+', type=int, help='the settings were chosen on 0 to 3')
    main(**vars(parser.parse_args()))
