"""Says which kind of room each frame shows."""

from __future__ import annotations

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker

from mesa_vision.msg import Place
from mesa_vision.nodes.camera_input import Shot
from mesa_vision.nodes.camera_node import CameraNode, publish_if_heard
from mesa_vision.nodes.displays import place_marker
from mesa_vision.nodes.parameters import declare, declare_optional
from mesa_vision.nodes.process import run, serve
from mesa_vision.places.decision import UNKNOWN, Rewards
from mesa_vision.places.model import PlaceModel, Tracker


class PlaceClassifierNode(CameraNode[PlaceModel]):
    def __init__(self, **options: Any) -> None:
        super().__init__('place_classifier', None, **options)
        declare(self, 'temporal', False, 'Filter over time (task 2).', settable=True)
        self._prior = declare_optional(self, 'unknown_prior', 'Share of unknown rooms.', (0, 0.99))
        self._rewards = {
            name: declare_optional(self, f'rewards.{name}', 'What this outcome earns.', (-1e3, 1e3))
            for name in asdict(Rewards())
        }
        self._place = self.output(Place, 'place')
        self._label = self.output(String, 'place/label')
        self._marker = self.output(Marker, 'place/marker')
        self.create_service(Trigger, '~/reset', self._on_reset)
        self.start('place_model')

    def load(self, path: Path) -> PlaceModel:
        model = PlaceModel.load(path)
        chosen = {name: value for name, value in self._rewards.items() if value is not None}
        model.rewards = replace(model.rewards, **chosen)
        model.unknown_prior = model.unknown_prior if self._prior is None else self._prior
        return model

    def remember(self, model: PlaceModel) -> Tracker:
        return model.tracker()

    def process(self, model: PlaceModel, tracker: Tracker, shot: Shot) -> None:
        evidence = model.evidence(shot.frame)
        filtered = tracker.update(evidence, shot.frame.stamp)
        answer = filtered if self.get_parameter('temporal').value else model.answer(evidence)
        place = Place(
            header=shot.header,
            decision={UNKNOWN: Place.UNKNOWN, '': Place.ABSTAIN}.get(answer.label, Place.KNOWN),
            label=answer.label,
            confidence=float(answer.confidence),
            categories=[*model.categories, UNKNOWN],
            probabilities=answer.probabilities.tolist(),
        )
        self._place.publish(place)
        self._label.publish(String(data=place.label))
        publish_if_heard(self._marker, lambda: place_marker(place))
        if evidence.problem:
            self.health.note(f'going on with one view: {evidence.problem}')

    def details(self) -> dict[str, Any]:
        return {'temporal': self.get_parameter('temporal').value}

    def _on_reset(self, _: Any, response: Any) -> Any:
        self.forget()
        response.success, response.message = True, 'the filter starts afresh'
        return response


def main() -> int:
    return run('place_classifier', lambda: serve(PlaceClassifierNode()))


if __name__ == '__main__':
    sys.exit(main())
