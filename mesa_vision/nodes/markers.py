"""What rviz draws: text and point clouds. They lie in the camera's frame, and so need no TF."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth import frame_depth, has_depth
from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.mounting import turn
from mesa_vision.camera.rectification import back_project
from mesa_vision.counting.count import Count
from mesa_vision.msg import Count as CountMessage
from mesa_vision.msg import Place
from mesa_vision.reports.overlay import class_densities, count_text, overlay

WHITE, GREEN, AMBER, GREY = (1.0, 1.0, 1.0), (0.5, 1.0, 0.5), (1.0, 0.7, 0.2), (0.7, 0.7, 0.7)

PLANE_DISTANCE = 3.0
"""Metres to the plane on which a density without depth is drawn."""

MOST_COLUMNS = 256
_POINT = np.dtype([('xyz', '<f4', 3), ('bgra', 'u1', 4), ('density', '<f4')])
_FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate(['x', 'y', 'z', 'rgb', 'density'])
]


def place_marker(place: Place) -> Marker:
    """The room and its confidence, below the scene."""
    colour = {Place.KNOWN: GREEN, Place.UNKNOWN: AMBER}.get(place.decision, GREY)
    text = f'{place.label} {place.confidence:.0%}' if place.label else 'room not sure'
    return _text(place.header, 'place', text, 0.58, colour)


def count_marker(count: CountMessage) -> Marker:
    """The count, each class's and each region's, with their intervals, below the room."""
    classes = list(zip(count.class_names, count.class_counts, count.class_lows, count.class_highs))
    rows = [
        ('count', count.count, count.low, count.high),
        *(classes if len(classes) > 1 else ()),
        *zip(count.region_names, count.region_counts, count.region_lows, count.region_highs),
    ]
    text = ',  '.join(f'{name} {count_text(*numbers)}' for name, *numbers in rows)
    if count.status == CountMessage.UNFAMILIAR:
        return _text(count.header, 'count', f'{text},  unfamiliar', 0.78, AMBER)
    return _text(count.header, 'count', text, 0.78, WHITE)


def no_count_marker(header: Header, cause: str) -> Marker:
    """Replaces the last count, which rviz would go on showing."""
    return _text(header, 'count', f'no count: {cause}', 0.78, GREY)


def _text(header: Header, name: str, text: str, y: float, colour: Sequence[float]) -> Marker:
    """Text one metre ahead of the camera, and `y` metres below its axis."""
    marker = Marker(header=header, ns=name, type=Marker.TEXT_VIEW_FACING, text=text)
    marker.pose.position.y, marker.pose.position.z = y, 1.0
    marker.scale.x, marker.scale.z = 0.05, 0.14  # The width of a space; the height of a letter.
    marker.color = ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0)
    return marker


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
