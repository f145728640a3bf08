"""Rooms from furnished floor maps, scored as in Bormann's survey, and from robots' own maps."""

import csv
import time

import cv2
import numpy as np

from benchmarks.measure import DATA, print_table
from mesa_vision.mapping.floor_map import FloorMap, read_floor_map
from mesa_vision.mapping.layout import Layout


def true_rooms(path):
    white = cv2.imread(str(path.with_name(f'{path.stem}_rooms.png')), cv2.IMREAD_GRAYSCALE) > 250
    _, regions, stats, _ = cv2.connectedComponentsWithStats(white.view(np.uint8), connectivity=4)
    rooms = stats[:, cv2.CC_STAT_AREA] > 100
    rooms[0] = False
    return (np.cumsum(rooms) * rooms)[regions]


def score(path):
    """Return recall, precision, CPU seconds, and recall without the specks among the true rooms."""
    start = time.process_time()
    layout = Layout.of(read_floor_map(path))
    seconds = time.process_time() - start
    found, truth = layout.numbers[::-1], true_rooms(path)
    shared = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(shared, (truth, found), 1)
    recall = shared[1:, 1:].max(axis=1) / shared[1:].sum(axis=1)
    precision = shared[1:, 1:].max(axis=0) / shared[:, 1:].sum(axis=0)
    large = shared[1:].sum(axis=1) * layout.grid.resolution**2 >= 1
    return recall.mean(), precision.mean(), seconds, recall[large].mean()


def slam_rooms():
    """For each map, the true number of rooms, those found, and those found without its grey."""
    with open(DATA / 'slam_maps/rooms.csv') as file:
        for row in csv.DictReader(file):
            floor = read_floor_map(DATA / 'slam_maps' / f'{row["map"]}.yaml')
            all_free = FloorMap(floor.grid, ~floor.occupied, floor.occupied)
            yield (
                row['map'],
                int(row['rooms']),
                *(len(Layout.of(f).goals) for f in (floor, all_free)),
            )


def main():
    paths = sorted((DATA / 'floors').glob('*.yaml'))
    scores = np.array([score(path) for path in paths])
    rows = [(path.stem, each) for path, each in zip(paths, scores)]
    rows.append(('All', scores.mean(axis=0)))
    header = ['Map', 'Recall', 'Precision', 'CPU seconds', 'Recall of rooms of 1 m² or more']
    print_table(header, ((name, *(f'{value:.3f}' for value in each)) for name, each in rows))

    rows = list(slam_rooms())
    counts = np.array([row[1:] for row in rows])
    rows.append(('Too many or too few', *np.abs(counts - counts[:, :1]).sum(axis=0)))
    print_table(['Map', 'True rooms', 'Found', 'Found with all unexplored cells free'], rows)


if __name__ == '__main__':
    main()
