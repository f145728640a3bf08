"""The stored messages of a bag: ROS 1, sqlite3 or MCAP, in one file or several."""

from __future__ import annotations

import logging
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from mesa_vision.data.bags.salvage import Record, salvage, unzstd_file, unzstd_message
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_ROS1_SUFFIXES = ('.bag', '.active')


class Bag:
    """`topics` maps each topic that has messages to its type.

    Only standard types are read, so neither metadata.yaml nor type definitions are needed.
    """

    def __init__(self, path: Path, files: dict[Path, Path]) -> None:
        """`files` maps each of the bag's files to its unpacked form."""
        self.path = path
        self.topics: dict[str, str] = {}
        self._files = files
        self._unindexed: set[Path] = set()
        for name, file in files.items():
            try:
                with _indexed(file) as reader:
                    topics = {c.topic: c.msgtype for c in reader.connections if c.msgcount}
            except Exception as error:  # rosbags lets its parsers' own errors through.
                topics = {record.topic: record.type for record in salvage(file)}
                if not topics and len(files) == 1:
                    raise InputError(f'{name}: not a readable bag: {error}') from error
                self._unindexed.add(file)
                log.warning(
                    '%s has no usable index (was it cut short?); reading what it holds', name
                )
            self.topics.update(topics)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of these topics in the order of recording."""
        for name, file in self._files.items():
            for record in self._records_in(name, file, topics):
                yield record if record.ros1 else record._replace(data=unzstd_message(record.data))

    def _records_in(self, name: Path, file: Path, topics: Collection[str]) -> Iterator[Record]:
        last_ns, ros1 = dict.fromkeys(topics, -1), file.suffix in _ROS1_SUFFIXES
        if file not in self._unindexed:
            try:
                with _indexed(file) as reader:
                    chosen = [c for c in reader.connections if c.topic in topics]
                    for connection, time_ns, data in reader.messages(chosen) if chosen else ():
                        last_ns[connection.topic] = time_ns
                        yield Record(connection.topic, connection.msgtype, ros1, time_ns, data)
                return
            except Exception as error:
                self._unindexed.add(file)
                log.warning('%s is damaged; reading what it still holds: %s', name, error)
        for record in salvage(file):
            if record.topic in topics and record.time_ns > last_ns[record.topic]:
                yield record


def _indexed(file: Path) -> Any:
    journal = Path(f'{file.resolve()}-wal')
    if journal.exists() and journal.stat().st_size:
        raise ValueError('its last messages are still in the write-ahead log')
    return (rosbag1 if file.suffix in _ROS1_SUFFIXES else rosbag2).Reader(file)


@contextmanager
def open_bag(path: Path, files: list[Path]) -> Iterator[Bag]:
    """Compressed files are unpacked into a temporary folder while the bag is open."""
    with ExitStack() as stack:
        unpacked = {file: file for file in files}
        for file in files:
            if file.suffix == '.zstd':
                unpacked[file] = Path(stack.enter_context(TemporaryDirectory()), file.stem)
                try:
                    unzstd_file(file, unpacked[file])
                except OSError as error:
                    raise InputError(f'{file}: cannot be unpacked: {error}') from error
            elif file.suffix == '.db3' and set('?#%') & set(str(file)):
                # rosbags puts the path into a URI without quoting it.
                unpacked[file] = Path(stack.enter_context(TemporaryDirectory()), 'link.db3')
                unpacked[file].symlink_to(file.resolve())
        yield Bag(path, unpacked)


def parse(record: Record) -> Any:
    """The message in a record."""
    store = typestore(record.ros1)
    deserialize = store.deserialize_ros1 if record.ros1 else store.deserialize_cdr
    try:
        return deserialize(record.data, record.type)
    except Exception as error:  # Generated code, which fails in many ways on damaged data.
        raise InputError(f'the stored {record.type} is damaged') from error


def header_stamp_ns(record: Record) -> int | None:
    """The stamp of a message that starts with a header, even if the rest is damaged."""
    if len(record.data) < 12:
        return None
    # Four bytes come first: the sequence number in ROS 1, the byte order in ROS 2.
    layout = '<II' if record.ros1 else '<iI' if record.data[1] else '>iI'
    seconds, nanoseconds = struct.unpack_from(layout, record.data, 4)
    return int(seconds * 10**9 + nanoseconds)


@cache
def typestore(ros1: bool = False) -> Typestore:
    """The standard types. Those that we read are the same in every distribution."""
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
