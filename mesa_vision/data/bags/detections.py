"""A detector's messages in a bag, each given to the frame that it describes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, pairwise
from pathlib import Path

from mesa_vision.camera.detections import TYPES, Box, boxes_of, describes
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import stamp_ns
from mesa_vision.data.bags.bag import bag_topics, is_bag, read_messages
from mesa_vision.errors import InputError

LONGEST_DELAY_NS = 5 * 10**9
"""A detection may be recorded this long before or after its image."""

# The fields of each type. No distribution's core has them, and many bags hold no definitions.
_VISION = {
    'Detection2DArray': 'std_msgs/Header header, Detection2D[] detections',
    'Detection2D': 'std_msgs/Header header, ObjectHypothesisWithPose[] results, '
    'BoundingBox2D bbox, string id',
    'ObjectHypothesisWithPose': 'ObjectHypothesis hypothesis, '
    'geometry_msgs/PoseWithCovariance pose',
    'ObjectHypothesis': 'string class_id, float64 score',
    'BoundingBox2D': 'Pose2D center, float64 size_x, float64 size_y',
    'Pose2D': 'Point2D position, float64 theta',
    'Point2D': 'float64 x, float64 y',
}
_VISION_IN_ROS_1 = _VISION | {
    'Detection2D': 'std_msgs/Header header, ObjectHypothesisWithPose[] results, '
    'BoundingBox2D bbox, sensor_msgs/Image source_img',
    'ObjectHypothesis': 'int64 class_id, float64 score',
}
_YOLO = {
    'DetectionArray': 'std_msgs/Header header, Detection[] detections',
    'Detection': 'int32 class_id, string class_name, float64 score, string id, BoundingBox2D bbox, '
    'BoundingBox3D bbox3d, Mask mask, KeyPoint2DArray keypoints, KeyPoint3DArray keypoints3d',
    'BoundingBox2D': 'Pose2D center, Vector2 size',
    'BoundingBox3D': 'geometry_msgs/Pose center, geometry_msgs/Vector3 size, string frame_id',
    'Mask': 'int32 height, int32 width, Point2D[] data',
    'KeyPoint2DArray': 'KeyPoint2D[] data',
    'KeyPoint2D': 'int32 id, Point2D point, float64 score',
    'KeyPoint3DArray': 'KeyPoint3D[] data, string frame_id',
    'KeyPoint3D': 'int32 id, geometry_msgs/Point point, float64 score',
    'Pose2D': 'Point2D position, float64 theta',
    'Point2D': 'float64 x, float64 y',
    'Vector2': 'float64 x, float64 y',
}


def with_detections(
    path: Path, topic: str, frames: Iterable[Frame]
) -> Iterator[tuple[Frame, list[Box] | None]]:
    """Each frame of a bag with its boxes, or with None if the detector skipped it."""
    register_types()
    messages = read_messages(path, [detection_topic(path, topic)])
    waiting: deque[tuple[int, int, list[Box]]] = deque()
    for frame, following in pairwise(chain(frames, [None])):
        assert frame
        stamp, recorded = frame.stamp_ns or 0, frame.recorded_ns or 0
        while not waiting or waiting[-1][0] < recorded + LONGEST_DELAY_NS:
            if not (message := next(messages, None)):
                break
            # A detector that leaves the stamp empty is taken to have been quick.
            own = stamp_ns(message.msg.header) or message.recorded_ns - (recorded - stamp)
            waiting.append((message.recorded_ns, own, boxes_of(message.msg)))
        while waiting and waiting[0][0] < recorded - LONGEST_DELAY_NS:
            waiting.popleft()
        after = following.stamp_ns if following else None
        yield frame, next((boxes for _, at, boxes in waiting if describes(at, stamp, after)), None)


def detection_topic(path: Path, topic: str) -> str:
    """The bag's own spelling of a topic of detections, or else InputError."""
    if not is_bag(path):
        raise InputError(f'{path}: is not a bag, so it holds no detections')
    topics = bag_topics(path)
    usable = [name for name, kind in topics.items() if kind in TYPES]
    for name, kind in topics.items():
        if name.lstrip('/') == topic.lstrip('/'):
            if kind not in TYPES:
                raise InputError(f'{path}: {name} is a {kind}, and not a {TYPES[0]} or {TYPES[1]}')
            return name
    others = f'; it has them on {", ".join(usable)}' if usable else ''
    raise InputError(f'{path}: there are no detections on {topic}{others}')


@cache
def register_types() -> None:
    """Teach the bags' parser the detectors' types."""
    from rosbags.typesys import get_types_from_msg

    from mesa_vision.data.bags.reader import typestore

    for store, package, types in (
        (typestore(False), 'vision_msgs', _VISION),
        (typestore(True), 'vision_msgs', _VISION_IN_ROS_1),
        (typestore(False), 'yolo_msgs', _YOLO),
        (typestore(False), 'yolov8_msgs', _YOLO),
    ):
        for name, fields in types.items():
            store.register(get_types_from_msg(fields.replace(', ', '\n'), f'{package}/msg/{name}'))
