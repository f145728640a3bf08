"""A message as a bag stores it, and the compression around it."""

from __future__ import annotations

import bz2
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ROS1_SUFFIXES = ('.bag', '.active')

_PIECE = 2**15
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    'bz2': bz2.BZ2Decompressor,
    'lz4': lz4.frame.LZ4FrameDecompressor,
    'zstd': zstd.ZstdDecompressor,
}


class Record(NamedTuple):
    """A serialised message, with the time at which the recorder received it."""

    topic: str
    type: str
    ros1: bool
    time_ns: int
    data: bytes
    offset: int | None = None
    """Where to start scanning the file for it. None if the file's index finds it by its time."""
    file_number: int = 0


def type_name(stored: str) -> str:
    """A message type as ROS 2 spells it."""
    return stored.replace('/msg/', '/').replace('/', '/msg/')


def decompress(compression: str, data: bytes) -> bytes:
    """Unpack as much as comes before any damage."""
    if not compression:
        return data
    pieces = []
    with suppress(EOFError, KeyError, OSError, RuntimeError, zstd.ZstdError):
        decompressor = _DECOMPRESSORS[compression]()
        for start in range(0, len(data), _PIECE):
            pieces.append(decompressor.decompress(data[start : start + _PIECE]))
    return b''.join(pieces)


def unzstd_file(source: Path, target: Path) -> None:
    """Unpack as much of a compressed file as is there."""
    with (
        zstd.open(source) as packed,
        open(target, 'wb') as file,
        suppress(EOFError, zstd.ZstdError),
    ):
        while block := packed.read1(2**20):
            file.write(block)


def unzstd_message(data: bytes) -> bytes:
    """A ROS 2 message, unpacked if the recorder compressed each. A damaged one comes out short."""
    return decompress('zstd', data) if data[:4] == b'\x28\xb5\x2f\xfd' else data
