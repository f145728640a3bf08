"""Outlines of rooms: from cells to polygons, and back."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from mesa_vision.mapping.grid import Array, Box, Grid

SMALLEST_RING = 0.5
"""Square metres. An outline leaves out smaller holes and islands."""


def rings_around(grid: Grid, box: Box, cells: Array) -> list[Array]:
    """The borders of some cells in a box, as rings of (n, 2) corners, with the largest first."""
    # The cells are doubled, so that a ring runs near their borders and not through their centres.
    doubled = cells.view(np.uint8).repeat(2, 0).repeat(2, 1)
    found = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    outer, *others = sorted(found, key=cv2.contourArea, reverse=True)
    least = SMALLEST_RING / (grid.resolution / 2) ** 2
    kept = [outer, *(ring for ring in others if cv2.contourArea(ring) > least)]
    corner = np.array([box[1].start, box[0].start]) - 0.25
    simplified = (cv2.approxPolyDP(ring, 1.1, True) for ring in kept)
    # A ring around one row of cells would be simplified to a line.
    rings = [few if len(few) > 2 else ring for few, ring in zip(simplified, kept)]
    return [grid.to_world(ring[:, 0] / 2 + corner) for ring in rings]


def one_polygon(rings: Sequence[Array]) -> Array:
    """Join rings by cuts without width. A hole must run the other way round than the rest."""
    polygon, *others = rings
    for ring in others:
        distances = np.linalg.norm(polygon[:, None] - ring, axis=2)
        at, to = divmod(int(distances.argmin()), len(ring))
        polygon = np.vstack([polygon[: at + 1], ring[to:], ring[: to + 1], polygon[at:]])
    return polygon


def signed_area(polygon: Array) -> float:
    """The area inside a polygon, which is negative if it runs clockwise."""
    x, y = (polygon - polygon[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def cells_inside(grid: Grid, polygon: Array) -> tuple[Array, Array]:
    """The rows and columns of the cells whose centres a polygon winds around.

    OpenCV's `fillPoly` would also draw the edges, and with them the cuts without width.
    """
    corners = grid.to_pixels(polygon)
    first_cells = np.ceil(corners).clip(0, grid.shape[::-1]).astype(int)
    (left, top), (right, bottom) = first_cells.min(axis=0), first_cells.max(axis=0)
    # List the rows that each edge crosses, and where it crosses them.
    starts, ends = first_cells[:, 1], np.roll(first_cells[:, 1], -1)
    lengths = np.abs(ends - starts)
    edges = np.repeat(np.arange(len(corners)), lengths)
    rows = np.arange(len(edges)) + (np.minimum(starts, ends) - lengths.cumsum() + lengths)[edges]
    (x, y), (dx, dy) = corners[edges].T, (np.roll(corners, -1, axis=0) - corners)[edges].T
    columns = np.ceil((x + (rows - y) * dx / dy).round(6)).clip(left, right).astype(int)
    turns = np.zeros((bottom - top, right - left + 1), np.int32)
    np.add.at(turns, (rows - top, columns - left), np.sign(dy).astype(np.int32))
    rows, columns = np.nonzero(turns.cumsum(axis=1)[:, :-1])
    return rows + top, columns + left
