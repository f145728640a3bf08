"""Reads one file of a bag from its start, without the index that a power loss never writes."""

from __future__ import annotations

import io
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, Footer, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader

from mesa_vision.data.bags.records import Record, decompress, type_name

_LARGEST_RECORD = 2**30
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b'\x02', b'\x05', b'\x07'
_DAMAGE = (
    *(EOFError, KeyError, McapError, MemoryError, OSError, OverflowError, ValueError),
    *(sqlite3.Error, struct.error),
)


class Salvage:
    """Reads a file record by record. A later pass may start at the offset of any record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.complete = False
        """Whether the file was seen to end as its writer meant it to."""
        self.damaged = False
        """Whether a chunk was seen that does not have its declared size or checksum."""
        self._schemas: dict[int, str] = {}
        self._channels: dict[int | bytes, tuple[str, str, bool]] = {}

    def records(self, offset: int = 0) -> Iterator[Record]:
        """The whole messages that the file still holds, in the order they were written."""
        held = None
        for record in self._all(offset):
            if held:
                yield held
            held = record
        # A file system may fill what it never got to write with zeros.
        if held and (self.complete or not held.data.endswith(bytes(16))):
            yield held

    def _all(self, offset: int) -> Iterator[Record]:
        with suppress(*_DAMAGE), open(self.path, 'rb') as file:
            magic = file.read(8)
            if magic == b'\x89MCAP0\r\n':
                file.seek(offset or file.tell())
                yield from self._mcap(file)
            elif magic == b'#ROSBAG ' and file.read(5) == b'V2.0\n':
                file.seek(offset or file.tell())
                yield from self._ros1(file)
            elif magic == b'SQLite f':
                yield from _sqlite(self.path, offset)

    def _mcap(self, file: IO[bytes]) -> Iterator[Record]:
        for offset, record, whole in _mcap_records(file):
            if isinstance(record, Schema):
                self._schemas[record.id] = type_name(record.name)
            elif isinstance(record, Channel):
                kind = self._schemas.get(record.schema_id, '')
                self._channels[record.id] = record.topic, kind, record.message_encoding == 'ros1'
            elif isinstance(record, Message) and whole and record.channel_id in self._channels:
                channel = self._channels[record.channel_id]
                yield Record(*channel, record.log_time, record.data, offset)
            elif isinstance(record, Chunk):  # The library would drop all of one that is cut short.
                content = decompress(record.compression, record.data)
                sound = record.uncompressed_crc in (0, zlib.crc32(content))
                self.damaged |= not sound or len(content) != record.uncompressed_size
                if sound or not whole:
                    yield from _in_chunk(self._mcap(io.BytesIO(content)), offset)
            elif isinstance(record, Footer):
                self.complete = True

    def _ros1(self, file: IO[bytes]) -> Iterator[Record]:
        while True:
            offset, header = file.tell(), _fields(_sized(file))
            if header[b'op'] == _ROS1_CHUNK:
                # The records of a plain chunk simply follow. Until the recorder closes a chunk
                # its length is 0, and it reaches to the end of the file.
                length = _length(file)
                if header[b'compression'] != b'none':
                    packed = file.read(length or _LARGEST_RECORD)
                    content = decompress(header[b'compression'].decode(), packed)
                    yield from _in_chunk(self._ros1(io.BytesIO(content)), offset)
                continue
            data = _sized(file)
            if header[b'op'] == _ROS1_CONNECTION:
                kind = type_name(_fields(data)[b'type'].decode())
                self._channels[header[b'conn']] = header[b'topic'].decode(), kind, True
            elif header[b'op'] == _ROS1_MESSAGE and header[b'conn'] in self._channels:
                seconds, nanoseconds = struct.unpack('<II', header[b'time'])
                time_ns = seconds * 10**9 + nanoseconds
                yield Record(*self._channels[header[b'conn']], time_ns, data, offset)


def _in_chunk(records: Iterator[Record], offset: int) -> Iterator[Record]:
    with suppress(*_DAMAGE):
        yield from (record._replace(offset=offset) for record in records)


def _mcap_records(file: IO[bytes]) -> Iterator[tuple[int, McapRecord, bool]]:
    """Each record with its offset, and whether all of it is there."""
    watched: Any = _Watched(file)
    offset = file.tell()
    reader = StreamReader(
        watched, skip_magic=True, emit_chunks=True, record_size_limit=_LARGEST_RECORD
    )
    for record in reader.records:
        yield offset, record, not watched.ran_out
        offset = file.tell()


class _Watched:
    """Notes a read that came out short, and lets the mcap library finish that record."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.ran_out = file, False

    def read(self, length: int) -> bytes:
        data = self._file.read(min(length, _LARGEST_RECORD))
        filler = b'\0' if self.ran_out and length > 1 else b''  # It skips what is missing.
        self.ran_out |= len(data) < length
        return data or filler


def _sqlite(path: Path, key: int) -> Iterator[Record]:
    address = f'{path.resolve().as_uri()}?mode=ro'
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        # This makes SQLite accept a file that is shorter than its header says.
        database.execute('PRAGMA writable_schema = ON')
        rows = database.execute('SELECT id, name, type FROM topics')
        topics = {number: (name, kind) for number, name, kind in rows}
        query = (
            'SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? ORDER BY id LIMIT 1'
        )
        # One query a row: a cursor reads ahead, and would lose the last good row to the damage.
        while row := database.execute(query, (key,)).fetchone():
            key, topic, time_ns, data = row
            yield Record(*topics[topic], False, time_ns, data, key)
            key += 1


def _fields(header: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(header), {}
    while file.tell() < len(header):
        name, _, value = _sized(file).partition(b'=')
        fields[name] = value
    return fields


def _length(file: IO[bytes]) -> int:
    return min(int(struct.unpack('<I', file.read(4))[0]), _LARGEST_RECORD)


def _sized(file: IO[bytes]) -> bytes:
    data = file.read(length := _length(file))
    if len(data) < length:
        raise EOFError
    return data
