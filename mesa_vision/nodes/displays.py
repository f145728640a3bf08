"""The messages that rviz draws. All lie in the camera's optical frame, so none needs TF."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.rectification import back_project
from mesa_vision.msg import Count as CountMessage
from mesa_vision.msg import Place
from mesa_vision.reports.overlay import overlay

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count

WHITE, GREEN, AMBER, GREY = (1.0, 1.0, 1.0), (0.5, 1.0, 0.5), (1.0, 0.7, 0.2), (0.7, 0.7, 0.7)

SCREEN_DISTANCE = 3.0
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
    """The count, and each region's, below the room."""
    named = [('count', count.count), *zip(count.region_names, count.region_counts)]
    text = ',  '.join(f'{name} {value:.1f}' for name, value in named)
    return _text(count.header, 'count', text, 0.78, WHITE)


def _text(header: Header, name: str, text: str, y: float, colour: Sequence[float]) -> Marker:
    """Text one metre ahead of the camera, and `y` metres below its axis."""
    marker = Marker(header=header, ns=name, type=Marker.TEXT_VIEW_FACING, text=text)
    marker.pose.position.y, marker.pose.position.z = y, 1.0
    marker.scale.x, marker.scale.z = 0.05, 0.14  # The width of a space; the height of a letter.
    marker.color = ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0)
    return marker


def density_points(header: Header, frame: Frame, count: Count) -> PointCloud2:
    """A point for each patch of the image, coloured as the overlay. `density` sums to the count."""
    assert frame.left is not None
    image = frame.left()
    height, width = image.shape[:2]
    columns = min(count.grid.shape[1], MOST_COLUMNS)
    size = columns, max(1, round(columns * height / width))
    density: Image = cv2.resize(count.grid, size, interpolation=cv2.INTER_AREA)
    if density.sum() > 0:
        density *= count.total / density.sum()
    depth = np.full((1, 1), SCREEN_DISTANCE, np.float32) if count.depth is None else count.depth
    camera = frame.left_calibration or Calibration.pinhole(width, height, focal=width)

    points = np.empty(density.shape, _POINT)
    points['xyz'] = back_project(camera, cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST))
    points['bgra'] = cv2.cvtColor(overlay(cv2.resize(image, size), density), cv2.COLOR_BGR2BGRA)
    points['density'] = density
    cloud = PointCloud2(header=header, width=size[0], height=size[1], fields=_FIELDS, is_dense=True)
    cloud.point_step, cloud.row_step = _POINT.itemsize, _POINT.itemsize * columns
    cloud.data.frombytes(points.tobytes())
    return cloud
