"""The text that rviz draws. It lies in the camera's optical frame, so it needs no TF."""

from __future__ import annotations

from collections.abc import Sequence

from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from mesa_vision.msg import Count, Place
from mesa_vision.reports.overlay import count_text

WHITE, GREEN, AMBER, GREY = (1.0, 1.0, 1.0), (0.5, 1.0, 0.5), (1.0, 0.7, 0.2), (0.7, 0.7, 0.7)


def place_marker(place: Place) -> Marker:
    """The room and its confidence, below the scene."""
    colour = {Place.KNOWN: GREEN, Place.UNKNOWN: AMBER}.get(place.decision, GREY)
    text = f'{place.label} {place.confidence:.0%}' if place.label else 'room not sure'
    return _text(place.header, 'place', text, 0.58, colour)


def count_marker(count: Count) -> Marker:
    """The count, each class's and each region's, with their intervals, below the room."""
    classes = list(zip(count.class_names, count.class_counts, count.class_lows, count.class_highs))
    rows = [
        ('count', count.count, count.low, count.high),
        *(classes if len(classes) > 1 else ()),
        *zip(count.region_names, count.region_counts, count.region_lows, count.region_highs),
    ]
    text = ',  '.join(f'{name} {count_text(*numbers)}' for name, *numbers in rows)
    if count.status == Count.UNFAMILIAR:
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
