"""The boxes in other people's detection messages, whether rclpy or rosbags made them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

TYPES = (
    'vision_msgs/msg/Detection2DArray',
    'yolo_msgs/msg/DetectionArray',
    'yolov8_msgs/msg/DetectionArray',
)
"""The last is the name that yolo_ros gave its messages until late 2024."""
ROUNDING_NS, LATEST_NS = 2 * 10**6, 150 * 10**6
"""How much earlier and later than its image a message's stamp may be."""


class Box(NamedTuple):
    """One detection: its class, and its centre and size in pixels of the published image."""

    label: str
    x: float
    y: float
    width: float
    height: float
    score: float


def boxes_of(message: Any) -> list[Box]:
    """Each detection with its likeliest class. One whose numbers are not finite is left out."""
    boxes = []
    for detection in message.detections:
        box = detection.bbox
        if hasattr(detection, 'class_name'):
            label, score = detection.class_name or detection.class_id, detection.score
            size = box.size.x, box.size.y
        else:
            guesses = [result.hypothesis for result in detection.results]
            best = max(guesses, key=lambda guess: guess.score, default=None)
            label, score = (best.class_id, best.score) if best else ('', 0.0)
            size = box.size_x, box.size_y
        centre = box.center.position
        if math.isfinite(centre.x + centre.y + sum(size) + score):
            name = ' '.join(str(label).split())[:100] or 'object'
            # A detector that gives no scores leaves them at 0.
            score = min(score, 1.0) if score > 0 else 1.0
            boxes.append(Box(name, centre.x, centre.y, abs(size[0]), abs(size[1]), score))
    return boxes


def describes(stamp_ns: int, frame_ns: int, next_frame_ns: int | None) -> bool:
    """Whether a message with this stamp is about a frame.

    Most detectors copy the image's stamp. Some stamp a message when they send it, and then it
    belongs to the last frame before it.
    """
    before_next = next_frame_ns is None or not frame_ns < next_frame_ns <= stamp_ns + ROUNDING_NS
    return before_next and -ROUNDING_NS <= stamp_ns - frame_ns <= LATEST_NS
