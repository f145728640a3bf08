"""The stored messages of a bag: ROS 1, sqlite3 or MCAP, in one file or several."""

from __future__ import annotations

import logging
import struct
import threading
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mesa_vision.data.bags.indexed import Index, open_index
from mesa_vision.data.bags.records import Record, unzstd_file, unzstd_message
from mesa_vision.data.bags.salvage import Salvage
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_FOXGLOVE_VIDEO = 'foxglove_msgs/msg/CompressedVideo'
VIDEO_TYPES = {
    'ffmpeg_image_transport_msgs/msg/FFMPEGPacket': (
        'std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, '
        'uint8 flags, bool is_bigendian, uint8[] data'
    ),
    _FOXGLOVE_VIDEO: (
        'builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format'
    ),
}
"""The types that no distribution's core has, with their fields."""

_RENAMED = {'tf/msg/tfMessage': 'tf2_msgs/msg/TFMessage'}


class Bag:
    """An open bag. `topics` maps each topic that has messages to its type.

    Each file is read through its index, or scanned if that is missing or damaged. Only types that
    we know are parsed, so neither metadata.yaml nor type definitions are needed.
    """

    def __init__(self, path: Path, files: dict[Path, Path]) -> None:
        """`files` maps each of the bag's files to its unpacked form."""
        self.path = path
        self._names, self._files = list(files), list(files.values())
        self._scans: dict[int, Salvage] = {}  # Of the files whose index cannot be used.
        self._topics = [self._list_topics(number) for number in range(len(files))]
        self.topics = {
            topic: _RENAMED.get(kind, kind) for each in self._topics for topic, kind in each.items()
        }
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._open: dict[int, Index] = {}

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of these topics in the order of recording."""
        for number in range(len(self._files)):
            if not self._topics[number].keys().isdisjoint(topics):
                yield from (_unpacked(each, number) for each in self._records_in(number, topics))

    def first_records(self, topics: Collection[str], count: int) -> dict[str, list[Record]]:
        """The first few messages of each topic."""
        found: dict[str, list[Record]] = {topic: [] for topic in topics}
        for number, present in enumerate(self._topics):
            for topic in (topic for topic in topics if topic in present and not found[topic]):
                records: list[Record] = []
                if number not in self._scans:
                    with suppress(Exception):
                        records = list(islice(self._index(number).records([topic]), count))
                records = records or list(islice(self._records_in(number, [topic]), count))
                found[topic] = [_unpacked(record, number) for record in records]
        return found

    def bookmark(self, record: Record) -> Callable[[], Record]:
        """A function that reads the record again while the bag is open, from any thread."""
        return partial(self._fetch, record._replace(data=b''), zlib.crc32(record.data))

    def close(self) -> None:
        """Close the file that was last looked into."""
        self._open.clear()
        self._stack.close()

    def _list_topics(self, number: int) -> dict[str, str]:
        name = self._names[number]
        try:
            with open_index(self._files[number]) as index:
                return index.topics
        except Exception as error:
            scan = self._scans[number] = Salvage(self._files[number])
            topics = {record.topic: record.type for record in scan.records()}
            if not (topics or scan.complete) and len(self._files) == 1:
                cause = str(error) or 'it is cut short'
                raise InputError(f'{name}: not a readable bag: {cause}') from error
        if not scan.complete:
            log.warning('%s has no usable index (was it cut short?); reading what it holds', name)
        elif scan.damaged:
            log.warning('%s is damaged; reading what it still holds', name)
        return topics

    def _records_in(self, number: int, topics: Collection[str]) -> Iterator[Record]:
        last_ns = dict.fromkeys(topics, -1)
        if number not in self._scans:
            try:
                with open_index(self._files[number]) as index:
                    for record in index.records(topics):
                        last_ns[record.topic] = record.time_ns
                        yield record
                return
            except Exception as error:
                self._scans[number] = Salvage(self._files[number])
                name = self._names[number]
                log.warning('%s is damaged; reading what it still holds: %s', name, error)
        for record in self._scans[number].records():
            if record.topic in topics and record.time_ns > last_ns[record.topic]:
                yield record

    def _index(self, number: int) -> Index:
        if number not in self._open:
            self.close()
            self._open[number] = self._stack.enter_context(open_index(self._files[number]))
        return self._open[number]

    def _fetch(self, place: Record, checksum: int) -> Record:
        number = place.file_number
        with self._lock, suppress(Exception):
            if place.offset is None:
                records = self._index(number).records([place.topic], place.time_ns)
            else:
                records = self._scans[number].records(place.offset)
            for record in records:
                if record[:4] == place[:4]:  # Several messages may share a time.
                    record = _unpacked(record, number)
                    if zlib.crc32(record.data) == checksum:
                        return record
        raise InputError('it can no longer be read: was the file changed or removed?')


def _unpacked(record: Record, file_number: int) -> Record:
    data = record.data if record.ros1 else unzstd_message(record.data)
    kind = _RENAMED.get(record.type, record.type)
    return record._replace(type=kind, data=data, file_number=file_number)


@contextmanager
def open_bag(path: Path, files: list[Path]) -> Iterator[Bag]:
    """Open a bag. Its compressed files are unpacked into a temporary folder for that long."""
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
        yield stack.enter_context(closing(Bag(path, unpacked)))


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
    cdr_layout = '<iI' if record.data[1] else '>iI'
    layout = '<II' if record.ros1 else cdr_layout
    start = 0 if record.ros1 and record.type == _FOXGLOVE_VIDEO else 4  # It has a bare stamp.
    seconds, nanoseconds = struct.unpack_from(layout, record.data, start)
    return int(seconds * 10**9 + nanoseconds)


def typestore(ros1: bool = False) -> Typestore:
    """The standard types and the video ones. Those we read are the same in every distribution."""
    return _typestore(ros1)


@cache  # Apart, so that a call with the default shares the store of one without.
def _typestore(ros1: bool) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    extras = VIDEO_TYPES | {'tf2_msgs/msg/TFMessage': 'geometry_msgs/TransformStamped[] transforms'}
    for name, fields in extras.items():
        if name not in store.types:
            store.register(get_types_from_msg(fields.replace(', ', '\n'), name))
    return store
