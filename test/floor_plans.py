"""Floor maps made of boxes."""

import numpy as np

from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Grid


def plan(free, occupied=(), resolution=0.05, origin=(0.0, 0.0, 0.0)):
    """A 20 m square of wall, with boxes (x0, y0, x1, y1) cleared and then others filled."""
    cells = np.zeros((round(20 / resolution),) * 2, bool)
    for boxes, value in (free, True), (occupied, False):
        for x0, y0, x1, y1 in np.rint(np.reshape(boxes, (-1, 4)) / resolution).astype(int):
            cells[y0:y1, x0:x1] = value
    return FloorMap(Grid(cells.shape, resolution, origin), cells, ~cells)
