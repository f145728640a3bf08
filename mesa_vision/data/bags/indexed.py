"""Reads one file of a bag through its index: MCAP by the mcap library, the others by rosbags.

Both libraries let their parsers' own errors through, so damage may raise any exception.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mcap.reader import SeekingReader
from rosbags import rosbag1, rosbag2

from mesa_vision.data.bags.records import ROS1_SUFFIXES, Record, type_name


class McapIndex:
    """An indexed MCAP file. `topics` maps each topic that has messages to its type."""

    def __init__(self, file: IO[bytes]) -> None:
        self._reader = SeekingReader(file, validate_crcs=True)
        summary = self._reader.get_summary()
        # Without these the library would sort the whole file in memory, or miss its topics.
        if not (summary and summary.chunk_indexes and summary.channels and summary.schemas):
            raise ValueError('it has no summary')
        counts = summary.statistics and summary.statistics.channel_message_counts
        self.topics = {
            channel.topic: type_name(summary.schemas[channel.schema_id].name)
            for channel in summary.channels.values()
            if channel.schema_id and (not counts or counts.get(channel.id))
        }

    def records(self, topics: Collection[str], at_ns: int | None = None) -> Iterator[Record]:
        """The messages on these topics in the order of recording, or those of one instant."""
        found = self._reader.iter_messages(set(topics), starting_at=at_ns, ending_at=at_ns)
        for _, channel, message in found:
            topic, ros1 = channel.topic, channel.message_encoding == 'ros1'
            yield Record(topic, self.topics.get(topic, ''), ros1, message.log_time, message.data)


class RosbagsIndex:
    """As `McapIndex`, for a ROS 1 bag or an SQLite database."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self.topics = {c.topic: c.msgtype for c in reader.connections if c.msgcount}

    def records(self, topics: Collection[str], at_ns: int | None = None) -> Iterator[Record]:
        """The messages on these topics in the order of recording, or those of one instant."""
        chosen = [c for c in self._reader.connections if c.topic in topics]
        ros1 = isinstance(self._reader, rosbag1.Reader)
        span = () if at_ns is None else (at_ns, at_ns + 1)
        for connection, time_ns, data in self._reader.messages(chosen, *span) if chosen else ():
            yield Record(connection.topic, connection.msgtype, ros1, time_ns, data)


Index = McapIndex | RosbagsIndex


@contextmanager
def open_index(path: Path) -> Iterator[Index]:
    """Open a file, or raise if it has no index that covers all its messages."""
    if path.suffix == '.mcap':
        with open(path, 'rb') as file:
            yield McapIndex(file)
        return
    journal = Path(f'{path.resolve()}-wal')
    if journal.exists() and journal.stat().st_size:
        raise ValueError('its last messages are still in the write-ahead log')
    with (rosbag1 if path.suffix in ROS1_SUFFIXES else rosbag2).Reader(path) as reader:
        yield RosbagsIndex(reader)
