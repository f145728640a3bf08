"""Plays a recording through the running nodes in lock-step, and scores what they publish."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import unpack
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import FrameOptions
from mesa_vision.counting.count import NO_VIEW
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.dotted import Dotted
from mesa_vision.data.export import match_dots
from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.provenance import allow_overwriting
from mesa_vision.data.sequences.sequence import LabelledFrame, read_sequence
from mesa_vision.errors import InputError
from mesa_vision.msg import Count, FrameStatus, Place, Sighting
from mesa_vision.nodes.camera_settings import declare_depth_unit, declare_tolerance
from mesa_vision.nodes.count_messages import read_count, read_points
from mesa_vision.nodes.parameters import declare
from mesa_vision.nodes.player import Player, Replies
from mesa_vision.nodes.pose_player import PosePlayer
from mesa_vision.nodes.process import TrackedNode, run, spinning
from mesa_vision.nodes.running_nodes import RunningNode, call, wait_for_mapper, wait_for_nodes
from mesa_vision.places.chain import PERIOD
from mesa_vision.places.decision import Answer
from mesa_vision.workflows.count_evaluate import Truth
from mesa_vision.workflows.runner import FAILED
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
    'depth': "The bag's topic of registered depth.",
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
        left, right, depth = (declare(self, n, '', text) or None for n, text in TOPICS.items())
        self._options = FrameOptions(
            left,
            right,
            depth,
            sync_tolerance=declare_tolerance(self),
            depth_unit=declare_depth_unit(self),
        )
        self._label_topic = declare(
            self, 'label_topic', '', "The bag's string topic of true categories."
        )
        self._rate = declare(self, 'rate', 0.0, 'Frames a second; 0: no limit.', between=(0, 1e3))
        self._startup = declare(
            self, 'startup_timeout', 120.0, 'Seconds to wait for the nodes.', between=(0, 1e4)
        )
        timeout = declare(self, 'timeout', 10.0, 'Seconds to wait for a result.', between=(0, 1e4))
        frame_id = declare(self, 'frame', 'camera', 'The frame_id of the played images.')
        self._mapping = declare(self, 'mapping', False, 'Wait for room_mapper too.')
        self._force = declare(self, 'force', False, 'Replace outputs even if they were edited.')
        self._player = Player(self, frame_id, timeout)
        self._poses = PosePlayer(self, source, frame_id)
        self.failed = 0
        """How many frames lack a result, apart from those that show nothing."""

    def play(self) -> Scorecard:
        """Play every frame, and write the results."""
        allow_overwriting(self._force)
        check_outputs(Scorecard.files(self._output), [self._output], [self._source, self._labels])
        frames = self._read(self._options)
        nodes = self._meet_nodes()
        # The truth of a count depends on the model's mask.
        counter = DensityModel.load(nodes['count'].model_file) if self._dots else None
        temporal = 'place' in nodes and nodes['place'].parameters['temporal']
        card = Scorecard(counter, temporal=temporal)
        told = (nodes.get('count') or nodes['place']).parameters
        if told['side_by_side']:
            frames = self._read(replace(self._options, side_by_side=True))
        # The nodes turn the frames themselves, but dots and pictures lie on upright ones.
        frames, again = tee(frames)
        mounting = FrameOptions(rotate=told['rotate'])
        upright = (replace(each, frame=arranged(each.frame, mounting)) for each in again)
        recorded = (_joined(each.frame) if told['side_by_side'] else each.frame for each in frames)

        truths = self._with_dots(upright, counter)
        for index, ((labelled, dotted), frame) in enumerate(zip(truths, recorded)):
            due = time.monotonic() + (1 / self._rate if self._rate else 0)
            stamp = index * round(PERIOD * 1e9) if frame.stamp_ns is None else frame.stamp_ns
            self._poses.play(frame, stamp)
            replies = self._player.play(frame, stamp)
            card.add(dotted, labelled.category, _published(replies, nodes.get('count'), counter))
            self.failed += replies.failed
            if replies.problem:
                self.get_logger().warning(f'{frame.name}: {replies.problem}')
                if gone := self._player.gone():
                    card.stopped = f'{" and ".join(gone)} stopped running at {frame.name}'
                    break
            self.get_logger().info(f'playing frame {index + 1}', throttle_duration_sec=5.0)
            time.sleep(max(0.0, due - time.monotonic()))
        if self._output:
            self.get_logger().info(f'wrote {card.write(self._output, title=str(self._source))}')
        return card

    def _read(self, options: FrameOptions) -> Iterator[LabelledFrame]:
        """Open the source. Reading its first frame at once reports a mistake without a wait."""
        frames = read_sequence(
            self._source, options, labels=self._labels, label_topic=self._label_topic or None
        )
        return chain(list(islice(frames, 1)), frames)

    def _meet_nodes(self) -> dict[str, RunningNode]:
        """Wait for the nodes that the ground truth calls for, and listen to all that run."""
        wanted = {'place': self._labels or self._label_topic, 'count': self._dots}
        self.get_logger().info('waiting for the nodes')
        nodes = wait_for_nodes(self, [topic for topic in wanted if wanted[topic]], self._startup)
        self._player.refuse_a_live_camera()
        if self._mapping:
            wait_for_mapper(self, self._startup)
        if places := nodes.get('place'):
            self._player.listen(places.name, {'place': Place})
            # Its filter may remember another recording.
            call(self, Trigger, f'{places.name}/reset', Trigger.Request(), 5.0)
        if counter := nodes.get('count'):
            heard: dict[str, type] = {'density/overlay': Image} if self._output else {}
            if self._dots:
                heard |= {'density': Image, 'detections': Detection2DArray}
            if self._mapping:  # Replay must not end before the mapper has the last frame.
                heard['density/sighting'] = Sighting
            self._player.listen(counter.name, {'count': Count, **heard})
        return nodes

    def _with_dots(
        self, frames: Iterator[LabelledFrame], counter: DensityModel | None
    ) -> Iterator[tuple[LabelledFrame, Dotted]]:
        if self._dots is None or counter is None:
            return ((each, Dotted(each.frame, None)) for each in frames)
        frames, again = tee(frames)
        truth = Truth.of(counter, self._dots)
        dotted = truth.applied(
            match_dots((e.frame for e in again), self._dots, truth.labels or None)
        )
        return ((labelled, each) for each, labelled in zip(dotted, frames))


def _joined(frame: Frame) -> Frame:
    """Both views in one picture again, as a side-by-side camera sends them."""
    views = [view for view in (frame.left, frame.right) if view]
    return replace(frame, left=lambda: np.hstack([view() for view in views]), right=None)


def _published(replies: Replies, node: RunningNode | None, model: DensityModel | None) -> Published:
    messages, published = replies.results, Published(problem=replies.problem)
    if place := messages.get('place'):
        published.answer = Answer(place.label, place.confidence, np.array(place.probabilities))
        published.categories = list(place.categories[:-1])
    if 'count' in messages and (model is None or 'density' in messages):
        count = read_count(messages['count'], messages.get('density'))
        mask = model.mask_at(count.size) if model else None
        published.count, published.status = replace(count, mask=mask), count.status
    elif node:
        told = replies.statuses.get(node.name)
        published.status = NO_VIEW if told and told.status == FrameStatus.NO_VIEW else FAILED
    if node and published.count and (detections := messages.get('detections')):
        published.points = read_points(detections, published.count.size, node.parameters['rotate'])
    if overlay := messages.get('density/overlay'):
        published.overlay = unpack(overlay)
    return published


def _replay() -> None:
    node = Replay()
    with spinning(node):
        card = node.play()
    print(card.summary(), flush=True)
    if card.stopped or node.failed:
        raise InputError(card.stopped or f'{node.failed} of the frames failed')


def main() -> int:
    return run('replay', _replay)


if __name__ == '__main__':
    sys.exit(main())
