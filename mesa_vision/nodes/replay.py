"""Plays a recording through the running nodes in lock-step, and scores what they publish."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Mapping
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from mesa_vision.camera.messages import unpack
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.export import match_dots
from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.sequences.sequence import LabelledFrame, read_sequence
from mesa_vision.errors import InputError
from mesa_vision.msg import Count, Place
from mesa_vision.nodes.parameters import declare
from mesa_vision.nodes.player import Player, Status
from mesa_vision.nodes.process import TrackedNode, run, spinning
from mesa_vision.places.chain import PERIOD
from mesa_vision.places.decision import Answer
from mesa_vision.workflows.scorecard import Published, Scorecard

PATHS = {
    'source': 'The bag or sequence to play.',
    'labels': 'Table of true categories: start,end,category.',
    'dots': 'Folder of dotted frames, exported from the source.',
    'output': 'Folder for the table of frames, the scores and a report.',
}
TOPICS = {
    'left': "The bag's left image topic, where the choice is ambiguous.",
    'right': "The bag's right image topic.",
    'label_topic': "The bag's string topic of true categories.",
}


class Replay(TrackedNode):
    def __init__(self, **options: Any) -> None:
        super().__init__('replay', **options)
        paths = (declare(self, name, '', description) for name, description in PATHS.items())
        source, self._labels, self._dots, self._output = (
            Path(path).expanduser() if path else None for path in paths
        )
        if source is None:
            raise InputError('set the parameter `source` to a bag or a sequence')
        self._source = source
        self._topics = {
            name: declare(self, name, '', text) or None for name, text in TOPICS.items()
        }
        self._rate = declare(self, 'rate', 0.0, 'Frames a second; 0: no limit.', between=(0, 1e3))
        self._startup = declare(
            self, 'startup_timeout', 120.0, 'Seconds to wait for the nodes.', between=(0, 1e4)
        )
        timeout = declare(self, 'timeout', 10.0, 'Seconds to wait for a result.', between=(0, 1e4))
        frame_id = declare(self, 'frame', 'camera', 'The frame_id of the played images.')
        self._player = Player(self, frame_id, timeout)

    def play(self) -> Scorecard:
        """Play every frame, and write the results."""
        check_outputs(folders=[self._output])
        visits = read_sequence(self._source, labels=self._labels, **self._topics)
        card = self._meet_nodes()
        for index, (visit, dots) in enumerate(self._with_dots(visits, card.counter)):
            due = time.monotonic() + (1 / self._rate if self._rate else 0)
            stamp = visit.frame.stamp_ns
            stamp = index * round(PERIOD * 1e9) if stamp is None else stamp
            messages, problem = self._player.play(visit.frame, stamp)
            card.add(visit, dots, _published(messages, problem))
            if problem:
                self.get_logger().warning(f'{visit.frame.name}: {problem}')
                if gone := self._player.gone():
                    card.stopped = f'{" and ".join(gone)} stopped running at {visit.frame.name}'
                    break
            self.get_logger().info(f'playing frame {index + 1}', throttle_duration_sec=5.0)
            time.sleep(max(0.0, due - time.monotonic()))
        if self._output:
            self.get_logger().info(f'wrote {card.write(self._output, title=str(self._source))}')
        return card

    def _meet_nodes(self) -> Scorecard:
        """Wait for the nodes that the ground truth calls for, and listen to all that run."""
        wanted = {'place': self._labels or self._topics['label_topic'], 'count': self._dots}
        self.get_logger().info('waiting for the nodes')
        nodes = self._player.wait_for_nodes([t for t in wanted if wanted[t]], self._startup)
        if 'place' in nodes:
            self._player.listen('place', 'place', Place)
            self._reset(nodes['place'])
        if 'count' in nodes:
            self._player.listen('count', 'count', Count)
            if self._dots:
                self._player.listen('count', 'density', Image)
            if self._output:
                self._player.listen('count', 'density/overlay', Image)
        # The truth of a count depends on the model's mask.
        counter = DensityModel.load(nodes['count']['model']) if self._dots else None
        temporal = 'place' in nodes and nodes['place']['temporal'] == 'True'
        return Scorecard(counter, temporal=temporal)

    def _reset(self, status: Status) -> None:
        """The filter may remember another recording."""
        client = self.create_client(Trigger, f'/{status["node"]}/reset')
        if client.wait_for_service(5.0):
            client.call_async(Trigger.Request())

    def _with_dots(
        self, visits: Iterator[LabelledFrame], counter: DensityModel | None
    ) -> Iterator[tuple[LabelledFrame, Any]]:
        if self._dots is None or counter is None:
            return ((visit, None) for visit in visits)
        visits, again = tee(visits)
        dotted = match_dots((v.frame for v in again), self._dots, counter.training.get('label'))
        return ((visit, each.dots) for each, visit in zip(dotted, visits))


def _published(messages: Mapping[str, Any], problem: str) -> Published:
    published = Published(problem=problem)
    if place := messages.get('place'):
        published.answer = Answer(place.label, place.confidence, np.array(place.probabilities))
        published.categories = list(place.categories[:-1])
    if count := messages.get('count'):
        published.count = count.count
        published.regions = dict(zip(count.region_names, count.region_counts))
    if density := messages.get('density'):
        published.density = unpack(density)
    if overlay := messages.get('density/overlay'):
        published.overlay = unpack(overlay)
    return published


def _replay() -> None:
    node = Replay()
    with spinning(node):
        card = node.play()
    print(card.summary(), flush=True)
    if card.stopped or card.missing:
        raise InputError(card.stopped or f'{card.missing} of the frames lack a result')


def main() -> int:
    return run('replay', _replay)


if __name__ == '__main__':
    sys.exit(main())
