"""Between the mapper's own types and its messages."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from geometry_msgs.msg import Point, Point32, Polygon, Pose, Quaternion
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from mesa_vision import msg
from mesa_vision.errors import InputError
from mesa_vision.mapping.results import Estimate
from mesa_vision.mapping.sighting import DETECTION, WIDEST, DepthView, Sighting
from mesa_vision.reports.site import colours
from mesa_vision.workflows.patrol_files import count_text

if TYPE_CHECKING:
    from mesa_vision.mapping.layout import Goal
    from mesa_vision.mapping.results import RoomMap, Tally
    from mesa_vision.mapping.site import Room

CLASS_COLOURS = ('#d1451b', '#2a9d8f', '#e9b93a', '#9b5de5', '#f15bb5', '#4d9de0', '#8ab833')
VISIBLE = 0.1
"""The least count of a part of a heap that rviz draws."""


def sighting_message(header: Header, seen: Sighting) -> msg.Sighting:
    """A frame's counts and detections, with its depth if it has any."""
    message = msg.Sighting(
        header=header,
        counter=seen.counter,
        advice=seen.advice,
        familiar=seen.familiar,
        why_no_depth=seen.why_no_depth,
        picture_sizes=[len(picture) for picture in seen.pictures],
        **_class_fields(seen.classes),
    )
    message.detections.frombytes(structured_to_unstructured(seen.detections, np.float32).tobytes())
    message.pictures.frombytes(b''.join(seen.pictures))
    if view := seen.view:
        message.height, message.width = view.depth.shape
        message.pinhole = np.array(view.pinhole)
        message.depth.frombytes(view.depth.astype(np.float32).tobytes())
    return message


def read_sighting(message: msg.Sighting) -> Sighting:
    """The inverse of `sighting_message`, or InputError."""
    figures = message.class_counts, message.class_lows, message.class_highs
    if {len(each) for each in figures} != {len(set(message.class_names))}:
        raise InputError('it needs a count and an interval for each class')
    if not all(0 <= count < 1e9 for count in message.class_counts):
        raise InputError(f'its counts are {list(message.class_counts)}')
    classes = {
        name: Estimate(*(n if 0 <= n < 1e9 else None for n in numbers))
        for name, *numbers in zip(message.class_names, *figures)
    }
    numbers = np.array(message.detections, np.float32)
    if len(numbers) % 9:
        raise InputError('it needs nine numbers for each detection')
    label, x, y, depth, mass, confidence = numbers.reshape(-1, 9).T[:6]
    valid = (label >= 0) & (label < len(classes)) & (np.maximum(abs(x), abs(y)) <= WIDEST)
    valid &= ~(depth <= 0) & ~np.isinf(depth) & (mass > 0) & (mass < 1e6)
    if not (valid & (confidence > 0) & (confidence <= 1)).all():
        raise InputError('one of its detections is not valid')
    data, ends = bytes(message.pictures), np.cumsum([0, *message.picture_sizes]).tolist()
    return Sighting(
        classes,
        message.familiar,
        message.counter,
        message.advice,
        detections=unstructured_to_structured(numbers.reshape(-1, 9), DETECTION),
        pictures=[data[start:end] for start, end in pairwise(ends)],
        view=_read_view(message),
        why_no_depth=message.why_no_depth,
    )


def _read_view(message: msg.Sighting) -> DepthView | None:
    shape = message.height, message.width
    if not math.prod(shape):
        return None
    if len(message.depth) != math.prod(shape):
        raise InputError('its depth does not fit its width and height')
    fx, fy, cx, cy = map(float, message.pinhole)
    halves = np.abs([(cx, shape[1] - cx), (cy, shape[0] - cy)]).T
    if not ((halves < 2 * WIDEST * np.array([fx, fy])).all() and max(fx, fy) < math.inf):
        raise InputError('its pinhole is not valid')
    depth = np.array(message.depth, np.float32).reshape(shape)
    depth[~((depth > 0) & np.isfinite(depth))] = np.nan
    return DepthView(depth, (fx, fy, cx, cy))


def read_place(place: msg.Place) -> dict[str, Any]:
    """Its fields of a Reading. A blank view, which has no confidence, gives none."""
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


def room_message(room: Room, tally: Tally) -> msg.Room:
    """A room as rooms.json holds it."""
    figures = ('count', 'low', 'high', 'seen', 'last_seen')
    return msg.Room(
        number=room.number,
        name=room.name,
        category=room.category or '',
        confidence=_nan_if_none(room.confidence),
        polygon=Polygon(points=[Point32(x=x, y=y) for x, y in room.polygon.tolist()]),
        goal=goal_pose(room.goal),
        lower_bound=tally.lower_bound,
        capacity=_nan_if_none(None if isinstance(room.capacity, dict) else room.capacity),
        over_capacity=room.is_over_capacity(asdict(tally)),
        **{name: _nan_if_none(getattr(tally, name)) for name in figures},
        **_class_fields(tally.classes),
    )


def rooms_message(header: Header, found: RoomMap) -> msg.Rooms:
    """All the rooms."""
    rooms = [room_message(room, found.tallies[room.number]) for room in found.rooms]
    return msg.Rooms(header=header, count=_nan_if_none(found.count), rooms=rooms)


def no_room_message() -> msg.Room:
    """Says that the robot is in no known room."""
    figures = 'confidence', 'count', 'low', 'high', 'seen', 'last_seen', 'capacity'
    return msg.Room(**dict.fromkeys(figures, math.nan))


def objects_message(header: Header, found: RoomMap) -> msg.Objects:
    """All the objects, as rooms.json holds them."""
    names = {room.number: room.name for room in found.rooms}
    objects = [
        msg.Object(
            **{key: getattr(each, key) for key in ('label', 'x', 'y', 'z', 'confidence', 'moving')},
            room=names.get(each.room, ''),
            last_seen=_nan_if_none(each.last_seen),
        )
        for each in found.objects
    ]
    return msg.Objects(header=header, objects=objects)


def room_markers(found: RoomMap) -> MarkerArray:
    """Each room's outline, its name with its count, a marker for each object, and the heaps."""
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
        label.text += (
            count_text(found.tallies[room.number]).partition(' (')[0].replace(' ', '\n', 1)
        )
    classes = sorted({each.label for each in found.objects})
    for number, each in enumerate(found.objects):
        colour = CLASS_COLOURS[classes.index(each.label) % len(CLASS_COLOURS)]
        kind = Marker.CYLINDER if each.moving else Marker.SPHERE
        marker = add(f'objects/{each.label}', number, kind, colour, 0.25)
        marker.pose.position = Point(x=each.x, y=each.y, z=each.z)
    if points := found.dense[found.dense[:, 3] > VISIBLE, :3].tolist():
        heaps = add('heaps', 0, Marker.CUBE_LIST, CLASS_COLOURS[0], 0.1)
        heaps.points = [Point(x=x, y=y, z=z) for x, y, z in points]
    return MarkerArray(markers=markers)


def _class_fields(classes: Mapping[str, Estimate]) -> dict[str, Any]:
    return {'class_names': list(classes)} | {
        f'class_{figure}s': [_nan_if_none(getattr(each, figure)) for each in classes.values()]
        for figure in ('count', 'low', 'high')
    }


def _nan_if_none(value: float | None) -> float:
    return math.nan if value is None else float(value)
