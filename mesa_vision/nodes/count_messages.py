"""A count and its points as messages, and back again."""

from __future__ import annotations

import math

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from mesa_vision.camera.messages import unpack
from mesa_vision.camera.mounting import turned_points
from mesa_vision.counting.count import OK, UNFAMILIAR, ClassCount, Count, Point
from mesa_vision.msg import Count as CountMessage


def count_message(header: Header, count: Count) -> CountMessage:
    """The message for a frame that has a count."""
    intervals = [count.region_intervals.get(name, (math.nan, math.nan)) for name in count.regions]
    return CountMessage(
        header=header,
        count=float(count.total),
        low=float(count.low),
        high=float(count.high),
        status=CountMessage.UNFAMILIAR if count.status == UNFAMILIAR else CountMessage.OK,
        reason=count.reason,
        region_names=list(count.regions),
        region_counts=[float(each) for each in count.regions.values()],
        region_lows=[float(low) for low, _ in intervals],
        region_highs=[float(high) for _, high in intervals],
        class_names=list(count.classes),
        class_counts=[float(each) for each in count.classes.values()],
        class_lows=[float(each.low) for each in count.classes.values()],
        class_highs=[float(each.high) for each in count.classes.values()],
    )


def read_count(msg: CountMessage, density: Image | None) -> Count:
    """The count that a node published. A density that it did not publish is NaN."""
    unknown = np.full((1, 1), np.nan, np.float32)
    grid = unknown if density is None else unpack(density)
    classes = zip(msg.class_names, msg.class_counts, msg.class_lows, msg.class_highs)
    return Count(
        total=msg.count,
        regions=dict(zip(msg.region_names, msg.region_counts)),
        grid=grid,
        depth=None,
        size=(grid.shape[1], grid.shape[0]),
        mask=None,
        low=msg.low,
        high=msg.high,
        region_intervals=dict(zip(msg.region_names, zip(msg.region_lows, msg.region_highs))),
        status=UNFAMILIAR if msg.status == CountMessage.UNFAMILIAR else OK,
        reason=msg.reason,
        classes={name: ClassCount(total, low, high, unknown) for name, total, low, high in classes},
    )


def detections_message(header: Header, count: Count, rotation: int) -> Detection2DArray:
    """A square of the objects' usual size around each point, on the image before its rotation."""
    detections = []
    for point in _turned(count.points, count.size, -rotation % 360):
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = point.label, float(point.confidence)
        detection = Detection2D(header=header, results=[result])
        box = detection.bbox
        box.center.position.x, box.center.position.y = point.x, point.y
        box.size_x = box.size_y = float(point.size)
        detections.append(detection)
    return Detection2DArray(header=header, detections=detections)


def read_points(msg: Detection2DArray, size: tuple[int, int], rotation: int) -> list[Point]:
    """The points that a node published, on the upright image of this size."""
    points = []
    for detection in msg.detections:
        centre, width = detection.bbox.center.position, detection.bbox.size_x
        for said in (result.hypothesis for result in detection.results[:1]):
            points.append(Point(said.class_id, centre.x, centre.y, said.score, width))
    return _turned(points, size[::-1] if rotation % 180 else size, rotation)


def _turned(points: list[Point], size: tuple[int, int], degrees: int) -> list[Point]:
    places = turned_points(np.reshape([(p.x, p.y) for p in points], (-1, 2)), size, degrees)
    return [point._replace(x=x, y=y) for point, (x, y) in zip(points, places.tolist())]
