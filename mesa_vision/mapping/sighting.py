"""One frame's count with its density and depth, in the form that fusion takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.spatial import cKDTree

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth import frame_depth, has_depth
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.mounting import turn
from mesa_vision.camera.rectification import rays
from mesa_vision.counting.count import OK, Count
from mesa_vision.counting.prepare.truth import resample
from mesa_vision.errors import NoView
from mesa_vision.mapping.grid import Array

LONG_SIDE = 128
WIDEST = 2.0
"""The tangent of the widest angle from the axis that is kept of a fisheye's view."""


@dataclass(frozen=True)
class DepthView:
    """Two grids, as an ideal pinhole camera in the optical frame would see them."""

    density: Array
    depth: Array
    """Metres along the optical axis. NaN where the counter does not look."""
    pinhole: tuple[float, float, float, float]
    """fx, fy, cx and cy, in cells."""

    def points(self, step: int = 1) -> Array:
        """The (rows, columns, 3) points in the optical frame, of every `step`-th cell."""
        fx, fy, cx, cy = self.pinhole
        depth = self.depth[::step, ::step]
        rows, columns = np.indices(depth.shape) * step
        return np.dstack([(columns - cx) / fx * depth, (rows - cy) / fy * depth, depth])


@dataclass(frozen=True)
class Sighting:
    """Only a familiar frame's count is used. Without depth there is no view."""

    count: float
    low: float
    high: float
    familiar: bool
    view: DepthView | None = None
    why_no_depth: str = ''
    """The cause, if the frame should have given depth and did not."""


def sight(frame: Frame, count: Count, *, with_depth: bool = True) -> Sighting:
    """Give a count its depth: the counter's own, or else the frame's."""
    sighting = Sighting(count.total, count.low, count.high, count.status == OK)
    if not (with_depth and sighting.familiar and frame.left_calibration and has_depth(frame)):
        return sighting
    width, height = (max(2, round(side * LONG_SIDE / max(count.size))) for side in count.size)
    depth: Array
    try:
        depth = frame_depth(frame, (width, height)) if count.depth is None else count.depth
    except NoView as error:
        return replace(sighting, why_no_depth=str(error))
    depth = cv2.resize(depth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    if count.mask is not None:
        depth[cv2.resize(count.mask.astype(np.float32), (width, height)) < 0.5] = np.nan

    camera = frame.left_calibration.resized((width, height))
    targets, sources, pinhole = _to_pinhole(camera, frame.rotation)
    shares = resample(count.grid, (height, width)).ravel()
    density = np.bincount(targets, shares, sources.size + 1)[:-1].reshape(sources.shape)
    depth = np.append(depth, np.float32(np.nan))[sources]
    return replace(sighting, view=DepthView(density.astype(np.float32), depth, pinhole))


@lru_cache(maxsize=4)
def _to_pinhole(
    camera: Calibration, rotation: int
) -> tuple[Array, Array, tuple[float, float, float, float]]:
    """Each raw cell's pinhole cell, and each pinhole cell's raw one. One past the end is none."""
    tangents = (rays(camera) @ turn(rotation))[..., :2].reshape(-1, 2)
    kept = np.abs(tangents).max(axis=1) <= WIDEST
    centre = -camera.focal * tangents[kept].min(axis=0)
    places = camera.focal * tangents + centre
    columns, rows = np.rint(np.nan_to_num(places)).astype(int).T
    width, height = columns[kept].max() + 1, rows[kept].max() + 1
    targets = np.where(kept, rows * width + columns, width * height)
    cells = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
    distances, sources = cKDTree(np.nan_to_num(places)).query(cells)
    # Away from the axis, a wide lens's cells lie farther apart than the pinhole's.
    spacing = 1 + np.square((cells - centre) / camera.focal).sum(axis=2)
    sources[distances > 0.8 * spacing] = len(places)
    return targets, sources, (camera.focal, camera.focal, float(centre[0]), float(centre[1]))
