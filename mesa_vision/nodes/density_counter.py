"""Counts the objects in each frame."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import Marker

from mesa_vision.camera.messages import fill_image
from mesa_vision.counting.model import DensityModel
from mesa_vision.errors import InputError
from mesa_vision.msg import Count
from mesa_vision.nodes.camera_input import Shot
from mesa_vision.nodes.camera_node import CameraNode, publish_if_heard
from mesa_vision.nodes.displays import count_marker, density_points
from mesa_vision.nodes.process import run, serve
from mesa_vision.reports.overlay import overlay


class DensityCounterNode(CameraNode[DensityModel]):
    def __init__(self, beside: CameraNode[Any] | None = None, **options: Any) -> None:
        super().__init__('density_counter', beside, **options)
        self._count = self.output(Count, 'count')
        self._marker = self.output(Marker, 'count/marker')
        self._density = self.output(Image, 'density', depth=2)
        self._overlay = self.output(Image, 'density/overlay', depth=2)
        self._points = self.output(PointCloud2, 'density/points', depth=2)
        self.start('count_model')

    def load(self, path: Path) -> DensityModel:
        model = DensityModel.load(path)
        if model.settings.stereo and not self.camera.settings.stereo:
            raise InputError(f'{path}: this model needs both cameras, but stereo is false')
        model.warm_up()
        return model

    def remember(self, model: DensityModel) -> Any:
        return model.history()

    def process(self, model: DensityModel, history: Any, shot: Shot) -> None:
        header, frame = shot.header, shot.frame
        if frame.left is None:
            raise InputError('the left image is missing, and densities lie on the left image')
        image = frame.left()
        count = model.count(frame, history)
        msg = Count(header=header, count=float(count.total), region_names=list(count.regions))
        msg.region_counts = [float(each) for each in count.regions.values()]
        self._count.publish(msg)

        publish_if_heard(self._marker, lambda: count_marker(msg))
        publish_if_heard(self._density, lambda: fill_image(Image(header=header), count.density()))
        publish_if_heard(
            self._overlay,
            lambda: fill_image(Image(header=header), overlay(image, count.grid, count.total)),
        )
        publish_if_heard(self._points, lambda: density_points(header, frame, count))

        size = image.shape[1], image.shape[0]
        if model.image_size not in (None, size):
            sizes = 'images are {}x{}, but the model was trained on {}x{}'
            self.health.note(sizes.format(*size, *model.image_size))


def main() -> int:
    return run('density_counter', lambda: serve(DensityCounterNode()))


if __name__ == '__main__':
    sys.exit(main())
