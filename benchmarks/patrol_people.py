"""People who walk with, past and around the robot, in a generated hall."""

import argparse
from functools import cache

import numpy as np

from benchmarks.measure import print_table
from benchmarks.patrol_scenes import camera_at, detect, patrolled, spoilt, timed
from mesa_vision.demo.figures import person, person_picture
from mesa_vision.demo.render import Scene
from mesa_vision.demo.rooms import Room
from mesa_vision.mapping.sighting import sight_boxes
from mesa_vision.mapping.stay import Reading

SHIRTS = (200, 60, 40), (40, 50, 200), (60, 170, 50), (40, 200, 220), (190, 70, 190)


def ahead(t, n, rng):
    """They walk 2 to 4 m ahead of the robot, along 40 m."""
    y = np.linspace(-1, 1, n) * (n > 1) * min(0.4 * n, 1.4)
    x = 2 + (n > 2) * 1.2 + rng.uniform(0, 0.6, n) + 0.2 * np.sin(t / 2 + rng.uniform(0, 6, n))
    return (2 + t, 0, 0), np.column_stack([2 + t + x, y])


def past(t, n, rng):
    """They come towards the robot one after the other, and pass it."""
    x = 14 + 7 * np.arange(n) + rng.uniform(0, 3, n) - rng.uniform(0.8, 1.3, n) * t
    return (2 + 0.5 * t, 0, 0), np.column_stack(
        [x, rng.choice([-1, 1], n) * rng.uniform(0.7, 1.5, n)]
    )


def about(t, n, rng):
    """They stroll before a parked robot, in and out of its view."""
    x, y = np.sin(rng.uniform(0.15, 0.35, (2, n)) * t + rng.uniform(0, 6, (2, n)))
    return (10, 0, 0), np.column_stack([14.5 + 2.2 * x, 3.2 * y])


def around(t, n, rng):
    """They circle a parked robot, each at a pace of their own."""
    radii = rng.uniform(2, 3.5, n)
    angles = rng.uniform(0, 6.3, n) + rng.uniform(0.6, 1.2, n) / radii * t
    return (10, 0, 0), np.column_stack([10 + radii * np.cos(angles), radii * np.sin(angles)])


def turning(t, n, rng):
    """They stroll through the hall while the robot turns on the spot."""
    x, y = np.sin(rng.uniform(0.1, 0.25, (2, n)) * t + rng.uniform(0, 6, (2, n)))
    return (10, -3.7, 0.4 * t), np.column_stack([10 + 4 * x, 0.5 + 2.5 * y])


WALKS = {ahead: 40, past: 30, about: 60, around: 60, turning: 60}
"""Each kind of walk, with its seconds."""


@cache
def hall():
    rng = np.random.default_rng(0)
    return Scene(Room(rng, 9, 50, (212, 226, 228)).scene(0, (0, 1)).faces, np.zeros((0, 3)))


def readings(walk, people, rate, seed=0, *, noisy=False, alike=False, seconds=None):
    """Return what a detector and a depth camera give of a walk, at `rate` frames a second."""
    rng = np.random.default_rng([seed, people])
    pictures = [person_picture(rng, SHIRTS[0 if alike else n]) for n in range(people)]
    frames = []
    for t in np.arange(0, seconds or WALKS[walk], 1 / rate):
        pose, places = walk(t, people, np.random.default_rng([seed, people, 1]))
        figures = [person(-y, x, picture) for (x, y), picture in zip(places, pictures)]
        frame, boxes = detect(hall(), pose, figures)
        boxes = spoilt(boxes, rng, ['person'], false=0.05) if noisy else boxes
        frames.append(
            Reading(None, camera_at(pose), None, (sight_boxes(frame, boxes, ['person']),))
        )
    return timed(frames, rate=rate)


def main(seeds=(3,), rate=2.5):
    rows = []
    for walk in WALKS:
        for name, options in (
            ('Perfect', {}),
            ('Mediocre', {'noisy': True}),
            ('Alike', {'alike': True}),
        ):
            counts = [
                [patrolled(readings(walk, n, rate, seed, **options)).count for seed in seeds]
                for n in (1, 2, 3, 5)
            ]
            rows.append(
                (walk.__name__, name, *(', '.join(f'{n:.0f}' for n in each) for each in counts))
            )
    print_table(['Walk', 'Detector, or shirts', '1 person', '2', '3', '5'], rows)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument('--seeds', nargs='+', type=int, help='the settings were chosen on 0 to 2')
    parser.add_argument('--rate', type=float, help='frames a second')
    main(**vars(parser.parse_args()))
