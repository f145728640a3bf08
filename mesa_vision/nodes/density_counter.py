"""Counts the objects in each frame."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import Marker

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image
from mesa_vision.counting.count import NO_VIEW, UNFAMILIAR, Count
from mesa_vision.counting.model import DensityModel
from mesa_vision.errors import InputError, NoView
from mesa_vision.mapping.sighting import sight
from mesa_vision.msg import Count as CountMessage
from mesa_vision.msg import Sighting
from mesa_vision.nodes.camera_input import LiveFrame
from mesa_vision.nodes.camera_node import CameraNode, publish_if_heard
from mesa_vision.nodes.count_messages import count_message, detections_message
from mesa_vision.nodes.markers import count_marker, density_plane, density_points, no_count_marker
from mesa_vision.nodes.process import run, serve
from mesa_vision.nodes.room_mapper_messages import sighting_message
from mesa_vision.reports.overlay import count_overlay


class DensityCounterNode(CameraNode[DensityModel]):
    def __init__(self, beside: CameraNode[Any] | None = None, **options: Any) -> None:
        super().__init__('density_counter', beside, **options)
        self._count = self.output(CountMessage, 'count')
        self._detections = self.output(Detection2DArray, 'detections')
        self._marker = self.output(Marker, 'count/marker')
        self._density = self.output(Image, 'density', 2)
        self._overlay = self.output(Image, 'density/overlay', 2)
        self._points = self.output(PointCloud2, 'density/points', 2)
        self._plane = self.output(PointCloud2, 'density/plane', 2)
        self._sighting = self.output(Sighting, 'density/sighting')
        self._unfamiliar = 0
        self._latest: dict[str, str] = {}
        self.start('count_model')

    def load(self, path: Path) -> DensityModel:
        model = DensityModel.load(path)
        model.warm_up()
        if advice := model.training.get('advice'):
            self.get_logger().warning(f'{path}: {advice}')
        return model

    def wants_depth(self) -> bool:
        in_space = self._points, self._plane, self._sighting
        weighted = self.model is not None and self.model.settings.stereo
        return weighted or any(output.get_subscription_count() for output in in_space)

    def process(self, stream: Any, live: LiveFrame) -> None:
        header, frame = live.header, live.frame
        try:
            if frame.left is None:
                raise InputError('the left image is missing, and densities lie on the left image')
            count = stream.update(frame)
            if count.status == NO_VIEW:
                raise NoView(count.reason)
        except InputError as error:
            self._latest = {'status': NO_VIEW if isinstance(error, NoView) else 'failed'}
            self._marker.publish(no_count_marker(header, str(error)))
            raise
        msg = count_message(header, count)
        self._count.publish(msg)
        publish_if_heard(
            self._detections, lambda: detections_message(header, count, frame.rotation)
        )
        publish_if_heard(self._marker, lambda: count_marker(msg))
        publish_if_heard(self._sighting, lambda: self._sighting_of(header, frame, count))

        numbers = {'count': count.total, 'low': count.low, 'high': count.high}
        self._latest = {'status': count.status, **{k: f'{v:.1f}' for k, v in numbers.items()}}
        if count.status == UNFAMILIAR:
            self._unfamiliar += 1
            self.health.note(f'the view is unfamiliar, so the count may be wrong: {count.reason}')
        self._publish_density(header, frame, count)

    def details(self) -> dict[str, Any]:
        return {'unfamiliar': self._unfamiliar, **self._latest}

    def _sighting_of(self, header: Header, frame: Frame, count: Count) -> Sighting:
        assert self.model
        name, advice = Path(self._model_file).stem, self.model.training.get('advice', '')
        seen = replace(sight(frame, count), counter=name, advice=advice)
        if seen.why_no_depth:
            self.health.note(f'counting goes on, but without depth to map by: {seen.why_no_depth}')
        return sighting_message(header, seen)

    def _publish_density(self, header: Header, frame: Frame, count: Count) -> None:
        assert frame.left is not None
        left = frame.left
        publish_if_heard(self._density, lambda: fill_image(Image(header=header), count.density()))
        publish_if_heard(
            self._overlay, lambda: fill_image(Image(header=header), count_overlay(left(), count))
        )
        try:
            publish_if_heard(self._plane, lambda: density_plane(header, frame, count))
            publish_if_heard(self._points, lambda: density_points(header, frame, count))
        except InputError as error:
            self.health.note(f'counting goes on, but without points in space: {error}')


def main() -> int:
    return run('density_counter', lambda: serve(DensityCounterNode()))


if __name__ == '__main__':
    sys.exit(main())
