"""Starts nodes so that they can neither disturb a robot on the network nor be disturbed by it."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

# Each of these can send DDS traffic to other machines whatever the discovery range says.
_OUTWARD = (
    'CYCLONEDDS_URI',
    'FASTDDS_BUILTIN_TRANSPORTS',
    'FASTDDS_DEFAULT_PROFILES_FILE',
    'FASTRTPS_DEFAULT_PROFILES_FILE',
    'RMW_IMPLEMENTATION',
    'ROS_DISCOVERY_SERVER',
    'ROS_LOCALHOST_ONLY',
    'ROS_STATIC_PEERS',
)


def keep_ros_private() -> None:
    """Give this process and its children loopback only, and a domain that is not the user's."""
    # Domains above 101 collide with Linux's ephemeral ports.
    domains = [str(n) for n in range(60, 101) if str(n) != os.environ.get('ROS_DOMAIN_ID')]
    for name in _OUTWARD:
        os.environ.pop(name, None)
    os.environ['ROS_DOMAIN_ID'] = domains[os.getpid() % len(domains)]
    os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
    if os.environ.get('ROS_DISTRO') == 'humble':
        os.environ['ROS_LOCALHOST_ONLY'] = '1'


def node_command(executable: str, parameters: Mapping[str, Any], *ros_args: str) -> list[str]:
    """The command line that runs one of this package's nodes."""
    command = [sys.executable, '-m', f'mesa_vision.nodes.{executable}', '--ros-args', *ros_args]
    for name, value in parameters.items():
        command += ['-p', f'{name}:={json.dumps(value, default=str, ensure_ascii=False)}']
    return command


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """A process that ends with the block: by Ctrl-C, or else by force."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(120)
            except subprocess.TimeoutExpired:
                process.kill()
