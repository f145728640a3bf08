"""Says which kind of room each frame shows."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker

from mesa_vision.msg import Place, Visit
from mesa_vision.nodes.camera_input import LiveFrame
from mesa_vision.nodes.camera_node import CameraNode, publish_if_heard
from mesa_vision.nodes.markers import place_marker
from mesa_vision.nodes.parameters import checked_number, declare, declare_optional
from mesa_vision.nodes.process import run, serve
from mesa_vision.places.decision import UNKNOWN, Rewards
from mesa_vision.places.model import PlaceModel
from mesa_vision.places.stream import PlaceStream

CHOICES = {
    'unknown_prior': ('Share of unknown rooms.', (0, 0.99)),
    **{f'rewards.{name}': ('What this outcome earns.', (-1e3, 1e3)) for name in asdict(Rewards())},
}
"""The parameters that replace a model's own values: each one's description and range."""


class PlaceClassifierNode(CameraNode[PlaceModel]):
    def __init__(self, **options: Any) -> None:
        super().__init__('place_classifier', None, **options)
        declare(self, 'temporal', False, 'Filter over time (task 2).', settable=True)
        first = {name: declare_optional(self, name, *about) for name, about in CHOICES.items()}
        self._chosen = {name: value for name, value in first.items() if value is not None}
        self._announced: str | None = None
        self._right_view = ThreadPoolExecutor(1)  # Both views at once, for half the delay.
        self._place = self.output(Place, 'place')
        self._label = self.output(String, 'place/label')
        self._marker = self.output(Marker, 'place/marker')
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._visit = self.output(Visit, 'place/visit', latched)
        self.create_service(Trigger, '~/reset', self._on_reset)
        self.start('place_model')

    def load(self, path: Path) -> PlaceModel:
        return PlaceModel.load(path)

    def configure(self, model: PlaceModel | None, changes: Mapping[str, Any]) -> None:
        chosen = self._chosen | {
            name: checked_number(name, changes[name], CHOICES[name][1])
            for name in changes.keys() & CHOICES.keys()
        }
        if model is not None:
            rewards = {k.removeprefix('rewards.'): v for k, v in chosen.items() if '.' in k}
            model.rewards = replace(model.rewards, **rewards)
            model.unknown_prior = chosen.get('unknown_prior', model.unknown_prior)
        self._chosen = chosen

    def process(self, stream: PlaceStream, live: LiveFrame) -> None:
        result = stream.update(live.frame, self._right_view)
        answer = result.answer(self.get_parameter('temporal').value)
        place = Place(
            header=live.header,
            decision={UNKNOWN: Place.UNKNOWN, '': Place.ABSTAIN}.get(answer.label, Place.KNOWN),
            label=answer.label,
            confidence=float(answer.confidence),
            categories=[*stream.model.categories, UNKNOWN],
            probabilities=answer.probabilities.tolist(),
            seconds=float(result.observation.seconds or 0),
        )
        self._place.publish(place)
        self._label.publish(String(data=place.label))
        publish_if_heard(self._marker, lambda: place_marker(place))
        if result.problem:
            self.health.note(f'going on with one view: {result.problem}')

        # A stream that starts afresh, as after a pause, finds the same room again.
        if result.arrived and result.visit and result.visit.category != self._announced:
            self._announced = label = result.visit.category
            visit = Visit(
                header=live.header, label=label, confidence=float(result.visit.confidence)
            )
            visit.start.sec, visit.start.nanosec = divmod(result.visit.start_ns or 0, 10**9)
            self._visit.publish(visit)

    def details(self) -> dict[str, Any]:
        return {'temporal': self.get_parameter('temporal').value}

    def destroy_node(self) -> None:
        super().destroy_node()
        self._right_view.shutdown()

    def _on_reset(self, _: Any, response: Any) -> Any:
        self.forget()
        self._announced = None
        response.success, response.message = True, 'the filter starts afresh'
        return response


def main() -> int:
    return run('place_classifier', lambda: serve(PlaceClassifierNode()))


if __name__ == '__main__':
    sys.exit(main())
