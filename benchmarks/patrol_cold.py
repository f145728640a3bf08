"""Rooms without a floor map, from COLD's real tracks with some of their labels made wrong."""

import re

import numpy as np

from benchmarks.measure import DATA, print_table
from benchmarks.patrol_scenes import camera_at, patrolled
from mesa_vision.data.sequences.categories import cold_category
from mesa_vision.mapping.stay import Reading

WRONG_SHARE, RUN_SECONDS, SURE = 0.2, 2.0, 0.9
SEEDS = range(3)


def read_track(path):
    """Return each frame's time, x, y and yaw, its category, and the number of rooms."""
    lines = [line.split() for line in path.read_text().splitlines() if line.strip()]
    poses = [re.findall(r'[txya](-?\d+\.?\d*(?:e-?\d+)?)', name) for name, _ in lines]
    rooms = [room for _, room in lines]
    return (
        np.array(poses, float),
        np.array([cold_category(room) for room in rooms]),
        len(set(rooms)),
    )


def corrupt(times, truth, rng):
    """Give runs of frames one wrong category each, until a fifth of all are wrong."""
    labels = truth.copy()
    while np.mean(labels != truth) < WRONG_SHARE:
        first = rng.integers(len(times))
        run = (times >= times[first]) & (times < times[first] + RUN_SECONDS)
        labels[run] = rng.choice(sorted(set(truth) - {truth[first]}))
    return labels


def score(poses, truth, seed):
    """Return the share of poses in a room of the right category, and the number of rooms."""
    names, readings = [*sorted(set(truth)), 'unknown'], []
    for (time, *pose), label in zip(
        poses, corrupt(poses[:, 0], truth, np.random.default_rng(seed))
    ):
        shares = {name: SURE if name == label else (1 - SURE) / (len(names) - 1) for name in names}
        readings.append(Reading(round(time * 1e9), camera_at(pose), shares))
    found = patrolled(readings)
    categories = {room.number: room.category for room in found.rooms}
    said = [categories.get(number) for number in found.layout.rooms_at(poses[:, 1:3])]
    return np.mean(truth == said), len(found.rooms)


def main():
    rows = []
    for path in sorted((DATA / 'cold_labels').glob('*/places.lst')):
        poses, truth, rooms = read_track(path)
        right, found = np.mean([score(poses, truth, seed) for seed in SEEDS], axis=0)
        rows.append((path.parent.name, right, found, rooms))
    for name, part in ('Freiburg, on which settings were chosen', rows[:3]), ('Others', rows[3:9]):
        rows.append((name, *np.mean([row[1:] for row in part], axis=0)))
    header = ['Track', 'Poses in a room of the right category', 'Rooms found', 'Rooms']
    print_table(header, ((n, f'{right:.1%}', f'{a:.1f}', f'{b:.1f}') for n, right, a, b in rows))


if __name__ == '__main__':
    main()
