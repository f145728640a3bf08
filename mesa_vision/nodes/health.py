"""A camera node's reports: /diagnostics, `~/status` and warnings in its log."""

from __future__ import annotations

import math
import statistics
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from mesa_vision.camera.messages import stamp_ns
from mesa_vision.msg import FrameStatus
from mesa_vision.nodes.camera_input import LiveFrame

WINDOW = 5.0
"""Rate, latency and the warning for a bad frame cover this many seconds."""

REPEAT = 30.0
"""Seconds before the same warning is logged again."""


class _Result(NamedTuple):
    at: float
    since_stamp: float
    since_arrival: float


class Health:
    """The worker records each frame, and a timer reports."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, '/diagnostics', 10)
        self._statuses = node.create_publisher(FrameStatus, '~/status', 50)
        self._recent: deque[_Result] = deque(maxlen=1000)
        self._processed = 0
        self._missed: Counter[int] = Counter()
        self._error, self._error_at = '', -math.inf
        self._note, self._note_at = '', -math.inf
        self._warned: dict[str, float] = {}

    def processed(self, live: LiveFrame) -> None:
        """Record a frame that got its result."""
        age = (self._node.get_clock().now().nanoseconds - stamp_ns(live.header)) / 1e9
        now = time.monotonic()
        self._recent.append(_Result(now, age, now - live.arrived_at))
        self._processed += 1

    def missed(self, live: LiveFrame, status: int, cause: str) -> None:
        """Publish and record why a frame got no result. `status` is one of FrameStatus's."""
        self._statuses.publish(FrameStatus(header=live.header, status=status, cause=cause))
        self._missed[status] += 1
        if status != FrameStatus.DROPPED:
            self._error, self._error_at = cause, time.monotonic()
            self._warn(f'no result for a frame: {cause}')

    def note(self, text: str) -> None:
        """Warn of a problem with a frame that still got its result."""
        self._note, self._note_at = text, time.monotonic()

    def _warn(self, text: str) -> None:
        """Log a warning, unless it was logged lately or the log is being flooded."""
        now = time.monotonic()
        self._warned = {old: at for old, at in list(self._warned.items()) if now - at < REPEAT}
        if text not in self._warned and len(self._warned) < 20:
            self._warned[text] = now
            self._node.get_logger().warning(text)

    def report(self, problems: Sequence[str], stopped: bool, values: Mapping[str, Any]) -> None:
        """Publish one status. `stopped` says that the problems leave nothing to work on."""
        now = time.monotonic()
        if now - self._note_at < WINDOW:
            problems = [*problems, self._note]
        for problem in problems:
            self._warn(problem)
        recent = [result for result in list(self._recent) if now - result.at < WINDOW]
        if now - self._error_at < WINDOW:
            problems, stopped = [*problems, self._error], stopped or not recent
        rate = (len(recent) - 1) / (now - recent[0].at) if len(recent) > 1 else 0.0
        values = {
            **values,
            'rate (Hz)': f'{rate:.1f}',
            'latency (ms)': _median_ms([result.since_stamp for result in recent]),
            'time in node (ms)': _median_ms([result.since_arrival for result in recent]),
            'processed': self._processed,
            'dropped': self._missed[FrameStatus.DROPPED],
            'failed': self._missed[FrameStatus.FAILED],
            'no view': self._missed[FrameStatus.NO_VIEW],
            'last error': self._error,
        }
        troubled = DiagnosticStatus.ERROR if stopped else DiagnosticStatus.WARN
        level = troubled if problems else DiagnosticStatus.OK
        self.publish(level, '; '.join(problems) or 'ok', values)

    def publish(self, level: bytes, message: str, values: Mapping[str, Any]) -> None:
        """Publish one status as it is given."""
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name().lstrip('/'),
            message=message,
            hardware_id=self._node.resolve_topic_name('left/image_raw'),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        msg = DiagnosticArray(status=[status])
        msg.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(msg)


def _median_ms(seconds: Sequence[float]) -> str:
    return f'{1000 * statistics.median(seconds):.1f}' if seconds else ''
