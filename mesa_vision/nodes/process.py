"""The life of a node's process: start, spin, and a clean exit."""

from __future__ import annotations

import gc
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

import rclpy
from rclpy.action import ActionServer
from rclpy.executors import ShutdownException, SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.service import Service
from rclpy.signals import SignalHandlerOptions

from mesa_vision import msg
from mesa_vision.errors import InputError
from mesa_vision.process import INTERRUPTED, prepare_process
from mesa_vision.workflows.problems import MISTAKE

GRACE_SECONDS = 2
"""For this long after a first signal, a SIGTERM does not cut the clean exit short."""

_undestroyed: WeakSet[TrackedNode] = WeakSet()


class TrackedNode(Node):
    """A node that `shut_down` can find, even if the rest of its constructor fails."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        _undestroyed.add(self)

    def destroy_node(self) -> None:
        _undestroyed.discard(self)
        super().destroy_node()


def run(name: str, job: Callable[[], None]) -> int:
    """Do a job inside a ROS context, and return the exit status that the command line would."""
    signal.signal(signal.SIGINT, _interrupt_once)
    signal.signal(signal.SIGTERM, _interrupt_once)
    prepare_process()
    use_large_image_profile()
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # A mistyped argument or parameter file.
        print(f'{name}: {error}', file=sys.stderr)
        return MISTAKE
    log = logging.getLogger('mesa_vision')
    log.setLevel(logging.INFO)
    log.addHandler(_RosLog(name))
    try:
        job()
    except (InputError, OSError) as error:
        log.error('%s', error)
        return MISTAKE
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        shut_down()
    return 0


def shut_down() -> None:
    """Leave ROS. Fast DDS can crash if a node is still there when the process exits."""
    for node in list(_undestroyed):
        TrackedNode.destroy_node(node)  # A subclass's own parts may not exist.
    rclpy.shutdown()


def use_large_image_profile() -> None:
    """Give Fast DDS config/fastdds.xml, unless the user has a profile. Call it before rclpy.init.

    With its own defaults, a lone image of over 512 kB can take seconds to arrive.
    """
    names = 'FASTRTPS', 'FASTDDS'  # Up to version 2, and from version 3.
    variables = [f'{name}_DEFAULT_PROFILES_FILE' for name in names]
    files = [Path(f'DEFAULT_{name}_PROFILES.xml') for name in names]
    if any(map(os.environ.get, variables)) or any(map(Path.exists, files)):
        return
    for prefix in Path(msg.__file__).parents:
        if (profile := prefix / 'share/mesa_vision/config/fastdds.xml').exists():
            # The build wrote the file for the installed Fast DDS, so its spelling tells the
            # version. Version 3 prints a warning if the older variable is set.
            version_3 = 'heartbeat_period' in profile.read_text()
            os.environ[variables[version_3]] = str(profile)
            return


def serve(*nodes: Node) -> None:
    """Spin until Ctrl-C or SIGTERM, and then return normally."""
    gc.freeze()  # Otherwise each full collection would delay a frame to search numba's objects.
    gc.set_threshold(700)  # Python's default, because a small cycle may hold a large image.
    with spinning(*nodes):
        try:
            while True:  # A signal that lands on another thread does not end a sleep.
                time.sleep(0.25)
        except KeyboardInterrupt:
            return


@contextmanager
def spinning(*nodes: Node) -> Iterator[None]:
    """Run the nodes' callbacks in the background, and destroy the nodes afterwards."""
    executor = SingleThreadedExecutor(context=nodes[0].context)
    stop = threading.Event()
    thread = threading.Thread(target=_spin, args=(executor, stop), daemon=True)
    with ExitStack() as stack:
        for node in nodes:
            executor.add_node(node)
            stack.callback(node.destroy_node)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield


def cause(error: Exception) -> str:
    """The message of a user's mistake. For any other error, also its file and line."""
    if isinstance(error, InputError | OSError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f'{error!r} at {Path(place.filename).name}:{place.lineno}'


def _spin(executor: SingleThreadedExecutor, stop: threading.Event) -> None:
    """Messages and timers run here, in order. A request may take long, so it gets a thread.

    rclpy's MultiThreadedExecutor would hand every image to a pool, which costs latency, and
    would let a subscription be replaced while another thread takes from it.
    """
    entity: object
    while not stop.is_set():
        try:
            handler, entity, _ = executor.wait_for_ready_callbacks(timeout_sec=0.25)
        except (TimeoutException, ShutdownException):
            continue
        if isinstance(entity, Service | ActionServer | None):  # None: an action's goal.
            threading.Thread(target=_call, args=(handler,), daemon=True).start()
        else:
            _call(handler)


def _call(handler: Any) -> None:
    try:
        handler()
        handler.result()
    except Exception:  # No message or request may end a node.
        logging.getLogger(__name__).error('%s', traceback.format_exc())


def _interrupt_once(*_: Any) -> None:
    """Raise KeyboardInterrupt, and ignore the second Ctrl-C that `ros2 launch` sends."""
    deadline = time.monotonic() + GRACE_SECONDS

    def terminate(*_: Any) -> None:
        if time.monotonic() > deadline:
            os._exit(128 + signal.SIGTERM)

    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, terminate)
    raise KeyboardInterrupt


class _RosLog(logging.Handler):
    """Passes the library's notes and warnings to the ROS log."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._ros = rclpy.logging.get_logger(name)

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each calling line.
        if record.levelno >= logging.ERROR:
            self._ros.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self._ros.warning(record.getMessage())
        else:
            self._ros.info(record.getMessage())
