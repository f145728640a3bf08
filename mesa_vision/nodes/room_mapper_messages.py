"""Between the mapper's own types and its messages."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from geometry_msgs.msg import Point, Point32, Polygon, Pose, Quaternion
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from mesa_vision import msg
from mesa_vision.errors import InputError
from mesa_vision.mapping.sighting import WIDEST, DepthView, Sighting
from mesa_vision.reports.patrol import colours

if TYPE_CHECKING:
    from mesa_vision.mapping.layout import Goal
    from mesa_vision.mapping.rooms import RoomMap

VISIBLE = 0.02
"""The least count of a voxel that rviz draws."""


def sighting_message(header: Header, seen: Sighting) -> msg.Sighting:
    """A frame's count, with its density and depth if it has them."""
    message = msg.Sighting(header=header, familiar=seen.familiar)
    message.count, message.low, message.high = float(seen.count), float(seen.low), float(seen.high)
    if view := seen.view:
        message.height, message.width = view.depth.shape
        message.pinhole = np.array(view.pinhole)
        message.density.frombytes(view.density.astype(np.float32).tobytes())
        message.depth.frombytes(view.depth.astype(np.float32).tobytes())
    return message


def read_sighting(message: msg.Sighting) -> dict[str, Any]:
    """Its fields of an Observation, or InputError."""
    if not 0 <= message.count < math.inf:
        raise InputError(f'its count is {message.count}')
    view, shape = None, (message.height, message.width)
    if cells := math.prod(shape):
        if not len(message.density) == len(message.depth) == cells:
            raise InputError('its grids do not fit its width and height')
        density, depth = (
            np.array(g, np.float32).reshape(shape) for g in (message.density, message.depth)
        )
        fx, fy, cx, cy = map(float, message.pinhole)
        halves = np.abs([(cx, shape[1] - cx), (cy, shape[0] - cy)]).T
        if not ((halves < 2 * WIDEST * np.array([fx, fy])).all() and np.isfinite(density).all()):
            raise InputError('its pinhole or its density is not valid')
        view = DepthView(density, depth, (fx, fy, cx, cy))
    return {'sighting': Sighting(message.count, message.low, message.high, message.familiar, view)}


def read_place(place: msg.Place) -> dict[str, Any]:
    """Its fields of an Observation. A blank view, which has no confidence, gives none."""
    shares = dict(zip(place.categories, place.probabilities))
    one_each = len(place.probabilities) == len(shares) > 1
    if not (one_each and all(0 <= p <= 1.001 for p in shares.values())):
        raise InputError('it needs a probability from 0 to 1 for each category')
    if place.decision == place.ABSTAIN and not place.confidence:
        return {}
    return {
        'probabilities': shares,
        'evidence_seconds': place.seconds if 0 <= place.seconds < math.inf else None,
    }


def goal_pose(goal: Goal) -> Pose:
    """A pose on the floor."""
    x, y, yaw = goal
    turn = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return Pose(position=Point(x=x, y=y), orientation=turn)


def rooms_message(header: Header, found: RoomMap) -> msg.Rooms:
    """What rooms.json holds."""
    rooms = [
        msg.Room(
            number=room.number,
            name=room.name,
            category=room.category or '',
            confidence=_nan_if_none(room.confidence),
            polygon=Polygon(points=[Point32(x=x, y=y) for x, y in room.polygon.tolist()]),
            goal=goal_pose(room.goal),
            lower_bound=room.tally.lower_bound,
            count=_nan_if_none(room.tally.count),
            low=_nan_if_none(room.tally.low),
            high=_nan_if_none(room.tally.high),
            seen=_nan_if_none(room.tally.seen),
        )
        for room in found.rooms
    ]
    return msg.Rooms(header=header, count=_nan_if_none(found.count), rooms=rooms)


def room_markers(found: RoomMap) -> MarkerArray:
    """Each room's outline, its name with its count, and the voxels that hold objects."""
    # Without a stamp, rviz uses the latest transform, however old the markers are.
    header, palette = Header(frame_id=found.world_frame or 'map'), colours(found)
    markers = [Marker(header=header, action=Marker.DELETEALL)]

    def add(name: str, number: int, kind: int, colour: str, size: float) -> Marker:
        red, green, blue = (byte / 255 for byte in bytes.fromhex(colour[1:]))
        marker = Marker(header=header, ns=name, id=number, type=kind)
        marker.color = ColorRGBA(r=red, g=green, b=blue, a=1.0)
        marker.scale.x = marker.scale.y = marker.scale.z = size
        markers.append(marker)
        return marker

    for room in found.rooms:
        assert found.layout
        outline = add('outlines', room.number, Marker.LINE_LIST, palette[room.category], 0.08)
        for ring in found.layout.outlines[room.number]:
            ends = np.roll(ring.repeat(2, axis=0), -1, axis=0)
            outline.points += [Point(x=x, y=y, z=0.02) for x, y in ends.tolist()]
        label = add('names', room.number, Marker.TEXT_VIEW_FACING, '#1f6fb2', 0.5)
        label.pose, label.text = goal_pose(room.goal), room.name
        label.pose.position.z, label.scale.x = 1.0, 0.2  # x is the width of a space.
        if room.tally.count is not None:
            label.text += f'\n{"at least " * room.tally.lower_bound}{room.tally.count:.1f}'
    if points := found.shown.objects['point'][found.shown.objects['count'] > VISIBLE].tolist():
        objects = add('objects', 0, Marker.CUBE_LIST, '#d1451b', 0.1)
        objects.points = [Point(x=x, y=y, z=z) for x, y, z in points]
    return MarkerArray(markers=markers)


def _nan_if_none(value: float | None) -> float:
    return math.nan if value is None else float(value)
