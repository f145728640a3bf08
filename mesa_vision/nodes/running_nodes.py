"""Finds the nodes that run, and reads their parameters."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import Parameter as ParameterMessage
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter

from mesa_vision.errors import InputError

NODES = {'place': 'place_classifier', 'count': 'density_counter'}
"""Each result topic, and the node that publishes it."""

GRACE = 5.0
"""Once one camera node is ready, the seconds to wait for the other, which may not be running."""

_COMMON = 'model', 'working_directory', 'enabled', 'rotate', 'side_by_side'
_PARAMETERS = {'place': [*_COMMON, 'temporal'], 'count': [*_COMMON]}


@dataclass(frozen=True)
class RunningNode:
    name: str
    """With its namespace."""
    parameters: dict[str, Any]

    @property
    def ready(self) -> bool:
        """Whether it has a model and is not paused."""
        return bool(self.parameters['model'] and self.parameters['enabled'])

    @property
    def model_file(self) -> Path:
        folder, model = self.parameters['working_directory'], self.parameters['model']
        return Path(folder, Path(model).expanduser())


def wait_for_nodes(node: Node, needed: Collection[str], seconds: float) -> dict[str, RunningNode]:
    """The nodes that are ready, by their result topic. `node` must be spinning on another thread.

    A node answers for its parameters only once it has loaded its first model.
    """
    deadline = settled_at = time.monotonic() + seconds
    while True:
        seen = {topic: _ask(node, name, topic) for topic, name in publishers(node).items()}
        ready = {topic: found for topic, found in seen.items() if found and found.ready}
        now, started = time.monotonic(), bool(seen) and all(seen.values())
        if started and ready and set(needed) <= set(ready):
            settled_at = min(settled_at, now + GRACE)
            if len(seen) == len(NODES) or now > settled_at:
                return ready
        elif now > deadline or (started and len(seen) == len(NODES)):
            absent = [NODES[topic] for topic in needed if topic not in ready]
            names = ' and '.join(absent) or ' or '.join(NODES.values())
            raise InputError(f'found no {names} that has a model and is not paused')
        time.sleep(0.1)


def wait_for_mapper(node: Node, seconds: float) -> None:
    """Wait until room_mapper answers, so that it misses no frame."""
    deadline = time.monotonic() + seconds
    while not call(node, GetParameters, 'room_mapper/get_parameters', GetParameters.Request()):
        if time.monotonic() > deadline:
            raise InputError('found no room_mapper')


def publishers(node: Node) -> dict[str, str]:
    """The full name of the node that publishes each result topic."""
    return {
        topic: f'{info.node_namespace.rstrip("/")}/{info.node_name}'
        for topic in NODES
        for info in node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
        if info.node_namespace.startswith('/')  # Discovery gives a placeholder at first.
    }


def call(node: Node, kind: Any, service: str, request: Any, seconds: float = 2.0) -> Any:
    """A service's response, or None if it does not come in time."""
    client = next((each for each in node.clients if each.srv_name == service), None)
    client = client or node.create_client(kind, service)
    if not client.wait_for_service(seconds):
        return None
    future, deadline = client.call_async(request), time.monotonic() + seconds
    while not future.done() and time.monotonic() < deadline:
        time.sleep(0.01)
    return future.result()


def _ask(node: Node, name: str, topic: str) -> RunningNode | None:
    names = _PARAMETERS[topic]
    reply = call(node, GetParameters, f'{name}/get_parameters', GetParameters.Request(names=names))
    if reply is None or len(reply.values) != len(names):
        return None
    values = (Parameter.from_parameter_msg(ParameterMessage(value=v)).value for v in reply.values)
    return RunningNode(name, dict(zip(names, values)))
