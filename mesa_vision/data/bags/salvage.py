"""Reads a bag's file from its start, without the index that a recorder writes last.

rosbags needs that index, and a power loss leaves none.
"""

from __future__ import annotations

import bz2
import io
import sqlite3
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_Topic = tuple[str, str, bool]  # The first fields of a Record.
_LARGEST_RECORD = 2**30
_PIECE = 2**15
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b'bz2': bz2.BZ2Decompressor,
    b'lz4': lz4.frame.LZ4FrameDecompressor,
    b'zstd': zstd.ZstdDecompressor,
}
_DAMAGE = (
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    ValueError,
    sqlite3.Error,
    struct.error,
    zstd.ZstdError,
)


class Record(NamedTuple):
    """A message as it is stored, with the time at which the recorder received it."""

    topic: str
    type: str
    ros1: bool
    time_ns: int
    data: bytes


def salvage(path: Path) -> Iterator[Record]:
    """The whole messages that a file still holds, in the order they were written."""
    held = None
    for record in _records(path):
        if held:
            yield held
        held = record
    # A file system may fill what it never got to write with zeros.
    if held and not held.data.endswith(bytes(16)):
        yield held


def _records(path: Path) -> Iterator[Record]:
    with suppress(*_DAMAGE), open(path, 'rb') as file:
        magic = file.read(8)
        if magic == b'\x89MCAP0\r\n':
            yield from _mcap(file, {}, {})
        elif magic == b'#ROSBAG ' and file.read(5) == b'V2.0\n':
            yield from _ros1(file, {})
        elif magic == b'SQLite f':
            yield from _sqlite(path)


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
    return _decompress(b'zstd', data) if data[:4] == b'\x28\xb5\x2f\xfd' else data


def _mcap(
    file: IO[bytes], schemas: dict[int, str], channels: dict[int, _Topic]
) -> Iterator[Record]:
    while True:
        opcode, length = _unpack(file, '<BQ')
        if opcode == 0:
            return
        content = _read(file, length, whole=opcode != 6)
        body = io.BytesIO(content)
        if opcode == 3:
            (schema,) = _unpack(body, '<H')
            schemas[schema] = _type_name(_sized(body))
        elif opcode == 4:
            channel, schema = _unpack(body, '<HH')
            topic, encoding = _sized(body).decode(), _sized(body)
            channels[channel] = topic, schemas.get(schema, ''), encoding == b'ros1'
        elif opcode == 5:
            channel, _, time_ns, _ = _unpack(body, '<HIQQ')
            if channel in channels:
                yield Record(*channels[channel], time_ns, body.read())
        elif opcode == 6:
            *_, checksum = _unpack(body, '<QQQI')
            compression, _ = _sized(body), _unpack(body, '<Q')
            chunk = _decompress(compression, body.read())
            if len(content) < length or checksum in (0, zlib.crc32(chunk)):
                with suppress(*_DAMAGE):
                    yield from _mcap(io.BytesIO(chunk), schemas, channels)


def _ros1(file: IO[bytes], connections: dict[bytes, _Topic]) -> Iterator[Record]:
    while True:
        header = _fields(_sized(file))
        (length,) = _unpack(file, '<I')
        if header[b'op'] == b'\x05':
            # The records of a plain chunk simply follow. Until the recorder closes a chunk
            # its length is 0, and it reaches to the end of the file.
            if header[b'compression'] != b'none':
                packed = _read(file, length or _LARGEST_RECORD, whole=False)
                with suppress(*_DAMAGE):
                    chunk = _decompress(header[b'compression'], packed)
                    yield from _ros1(io.BytesIO(chunk), connections)
            continue
        data = _read(file, length)
        if header[b'op'] == b'\x07':
            name = _type_name(_fields(data)[b'type'])
            connections[header[b'conn']] = header[b'topic'].decode(), name, True
        elif header[b'op'] == b'\x02' and header[b'conn'] in connections:
            seconds, nanoseconds = struct.unpack('<II', header[b'time'])
            yield Record(*connections[header[b'conn']], seconds * 10**9 + nanoseconds, data)


def _sqlite(path: Path) -> Iterator[Record]:
    address = f'{path.resolve().as_uri()}?mode=ro'
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        # This makes SQLite accept a file that is shorter than its header says.
        database.execute('PRAGMA writable_schema = ON')
        rows = database.execute('SELECT id, name, type FROM topics')
        topics = {key: (name, kind) for key, name, kind in rows}
        query = (
            'SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1'
        )
        key = -1
        # One query a row: a cursor reads ahead, and would lose the last good row to the damage.
        while row := database.execute(query, (key,)).fetchone():
            key, topic, time_ns, data = row
            yield Record(*topics[topic], False, time_ns, data)


def _decompress(compression: bytes, data: bytes) -> bytes:
    if not compression:
        return data
    pieces = []
    with suppress(*_DAMAGE):  # Piece by piece, to keep what comes before the damage.
        decompressor = _DECOMPRESSORS[compression]()
        for start in range(0, len(data), _PIECE):
            pieces.append(decompressor.decompress(data[start : start + _PIECE]))
    return b''.join(pieces)


def _type_name(stored: bytes) -> str:
    return stored.decode().replace('/msg/', '/').replace('/', '/msg/')


def _fields(header: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(header), {}
    while file.tell() < len(header):
        name, _, value = _sized(file).partition(b'=')
        fields[name] = value
    return fields


def _sized(file: IO[bytes]) -> bytes:
    return _read(file, _unpack(file, '<I')[0])


def _unpack(file: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _read(file: IO[bytes], length: int, *, whole: bool = True) -> bytes:
    data = file.read(min(length, _LARGEST_RECORD))
    if whole and len(data) < length:
        raise EOFError
    return data
