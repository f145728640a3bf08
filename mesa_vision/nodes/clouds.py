"""A density as a point cloud in the camera's optical frame."""

from __future__ import annotations

import cv2
import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth import frame_depth, has_depth
from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.mounting import turn
from mesa_vision.camera.rectification import back_project
from mesa_vision.counting.count import Count
from mesa_vision.reports.overlay import class_densities, overlay

PLANE_DISTANCE = 3.0
"""Metres to the plane on which a density without depth is drawn."""

MOST_COLUMNS = 256
_POINT = np.dtype([('xyz', '<f4', 3), ('bgra', 'u1', 4), ('density', '<f4')])
_FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate(['x', 'y', 'z', 'rgb', 'density'])
]


def density_points(header: Header, frame: Frame, count: Count) -> PointCloud2:
    """A point for each patch of the image, at the camera's depth. Without any, x, y, z are NaN."""
    if not _is_measured(frame):
        return _cloud(header, frame, count, np.full((1, 1), np.nan, np.float32))
    depth = frame_depth(frame, _size(count)) if count.depth is None else count.depth
    return _cloud(header, frame, count, depth)


def density_plane(header: Header, frame: Frame, count: Count) -> PointCloud2:
    """A picture for rviz where the camera has no depth, and an empty cloud where it has."""
    if _is_measured(frame):
        return PointCloud2(header=header, height=1, fields=_FIELDS, point_step=_POINT.itemsize)
    return _cloud(header, frame, count, np.full((1, 1), PLANE_DISTANCE, np.float32))


def _is_measured(frame: Frame) -> bool:
    """Whether there is depth, and a calibration that says in which direction each pixel lies."""
    return has_depth(frame) and frame.left_calibration is not None


def _size(count: Count) -> tuple[int, int]:
    columns = min(count.grid.shape[1], MOST_COLUMNS)
    return columns, max(1, round(columns * count.size[1] / count.size[0]))


def _cloud(header: Header, frame: Frame, count: Count, depth: Image) -> PointCloud2:
    """Points coloured as the overlay. Their `density` sums to the count."""
    assert frame.left is not None
    size = _size(count)
    density: Image = cv2.resize(count.grid, size, interpolation=cv2.INTER_AREA)
    if density.sum() > 0:
        density *= count.total / density.sum()
    camera = frame.left_calibration or Calibration.pinhole(*count.size, focal=count.size[0])
    upright = back_project(camera, cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST))
    colours = overlay(cv2.resize(frame.left(), size), class_densities(count))

    points = np.empty(density.shape, _POINT)
    points['xyz'] = upright @ turn(frame.rotation)
    points['bgra'] = cv2.cvtColor(colours, cv2.COLOR_BGR2BGRA)
    points['density'] = density
    cloud = PointCloud2(header=header, width=size[0], height=size[1], fields=_FIELDS)
    cloud.is_dense = bool(np.isfinite(upright).all())
    cloud.point_step, cloud.row_step = _POINT.itemsize, _POINT.itemsize * size[0]
    cloud.data.frombytes(points.tobytes())
    return cloud
