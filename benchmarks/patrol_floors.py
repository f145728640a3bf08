"""Rooms from furnished floor maps, scored as in Bormann's survey."""

import time

import cv2
import numpy as np

from benchmarks.measure import DATA, print_table
from mesa_vision.workflows.patrol_files import floor_layout


def true_rooms(path):
    white = cv2.imread(str(path.with_name(f'{path.stem}_rooms.png')), cv2.IMREAD_GRAYSCALE) > 250
    _, regions, stats, _ = cv2.connectedComponentsWithStats(white.view(np.uint8), connectivity=4)
    rooms = stats[:, cv2.CC_STAT_AREA] > 100
    rooms[0] = False
    return (np.cumsum(rooms) * rooms)[regions]


def score(path):
    """Return recall, precision, CPU seconds, and recall without the specks among the true rooms."""
    start = time.process_time()
    layout = floor_layout(path)
    seconds = time.process_time() - start
    found, truth = layout.numbers[::-1], true_rooms(path)
    shared = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(shared, (truth, found), 1)
    recall = shared[1:, 1:].max(axis=1) / shared[1:].sum(axis=1)
    precision = shared[1:, 1:].max(axis=0) / shared[:, 1:].sum(axis=0)
    large = shared[1:].sum(axis=1) * layout.grid.resolution**2 >= 1
    return recall.mean(), precision.mean(), seconds, recall[large].mean()


def main():
    paths = sorted((DATA / 'floors').glob('*.yaml'))
    scores = np.array([score(path) for path in paths])
    rows = [(path.stem, each) for path, each in zip(paths, scores)]
    rows += [
        (
            'Every second map from the first, on which settings were chosen',
            scores[::2].mean(axis=0),
        ),
        ('The other maps', scores[1::2].mean(axis=0)),
        ('All', scores.mean(axis=0)),
    ]
    header = ['Map', 'Recall', 'Precision', 'CPU seconds', 'Recall of rooms of 1 m² or more']
    print_table(header, ((name, *(f'{value:.3f}' for value in each)) for name, each in rows))


if __name__ == '__main__':
    main()
