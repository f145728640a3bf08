"""Bags as the rest of the library sees them. Their libraries are imported only once one is read."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.documents import read_yaml
from mesa_vision.data.names import is_image, list_folder
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.data.bags.reader import Bag

log = logging.getLogger(__name__)

_ENDINGS = ('.bag', '.bag.active', '.db3', '.db3.zstd', '.mcap', '.mcap.zstd')


class Message(NamedTuple):
    """A message of a standard type, with the time at which the recorder received it."""

    topic: str
    type: str
    recorded_ns: int
    msg: Any


def is_bag(path: str | Path) -> bool:
    """Whether this is a bag's file, its metadata.yaml, or a folder of such files."""
    path = Path(path)
    if not path.is_dir():
        return path.name.endswith(_ENDINGS) or path.name == 'metadata.yaml'
    entries = list_folder(path)
    if path / 'metadata.yaml' not in entries and any(
        is_image(entry) or entry.name == 'left' for entry in entries
    ):
        return False
    return any(entry.name.endswith(_ENDINGS) and entry.is_file() for entry in entries)


def bag_frames(path: str | Path, options: FrameOptions) -> Iterator[Frame]:
    """A frame for each left image. A bad message raises only when its view is decoded."""
    from mesa_vision.data.bags.frames import frames_in

    with _opened(path) as bag:
        yield from frames_in(bag, options)


@contextmanager
def listed_bag_frames(path: str | Path, options: FrameOptions) -> Iterator[list[Frame]]:
    """All the frames, whose views read their messages from the bag while the block lasts."""
    from mesa_vision.data.bags.frames import frames_in

    with _opened(path) as bag:
        yield list(frames_in(bag, options, lazy=True))


def bag_topics(path: str | Path) -> dict[str, str]:
    """Each topic that has messages, with its type, such as `tf2_msgs/msg/TFMessage`."""
    with _opened(path) as bag:
        return bag.topics


def read_messages(
    path: str | Path, topics: Collection[str], containing: bytes = b''
) -> Iterator[Message]:
    """The messages on these topics in the order of recording. Damaged ones are only counted.

    A message whose stored bytes lack `containing` is skipped without the cost of parsing it.
    """
    if not topics:
        return
    from mesa_vision.data.bags.reader import parse

    damaged: Counter[str] = Counter()
    with _opened(path) as bag:
        for record in bag.records(topics):
            try:
                if containing in bytes(record.data):
                    yield Message(record.topic, record.type, record.time_ns, parse(record))
            except InputError:
                damaged[record.topic] += 1
    for topic, number in damaged.items():
        log.warning('%s: %d messages on %s are damaged, and left out', path, number, topic)


def read_strings(path: str | Path, topic: str) -> list[tuple[int, str]]:
    """The texts on a std_msgs/String topic, each with its time of recording in nanoseconds."""
    from mesa_vision.data.bags.reader import parse

    with _opened(path) as bag:
        texts = [name for name, kind in bag.topics.items() if kind == 'std_msgs/msg/String']
        chosen = [name for name in texts if name.lstrip('/') == topic.lstrip('/')]
        if not chosen:
            others = f'; it has them on {", ".join(texts)}' if texts else ''
            raise InputError(f'{path}: there are no String messages on {topic}{others}')
        try:
            return [(record.time_ns, parse(record).data) for record in bag.records(chosen)]
        except InputError as error:
            raise InputError(f'{path}: {topic}: {error}') from error


def _opened(path: str | Path) -> AbstractContextManager[Bag]:
    from mesa_vision.data.bags.reader import open_bag

    return open_bag(Path(path), _files(Path(path)))


def _files(path: Path) -> list[Path]:
    """A bag's files in the order of recording, which is that of their numbers."""
    if not path.exists():
        raise InputError(f'{path}: no such file or folder')
    if path.is_file() and path.name != 'metadata.yaml':
        return [path]
    folder = path if path.is_dir() else path.parent
    files = [
        entry
        for entry in list_folder(folder)
        if entry.name.endswith(_ENDINGS) and entry.is_file()
        # Copies: `rosbag reindex` keeps the original, and `ros2 bag play` unpacks in place.
        if not entry.name.endswith('.orig.bag')
        if not (entry.suffix == '.zstd' and entry.with_suffix('').exists())
    ]
    if not files:
        raise InputError(f'{path}: there is no .mcap, .db3 or .bag file here')
    if len({file.suffix in ('.bag', '.active') for file in files}) > 1:
        raise InputError(f'{path}: holds both ROS 1 and ROS 2 bags: name the file to read')
    with suppress(InputError, KeyError, TypeError):  # A power loss leaves no metadata.
        metadata = read_yaml(folder / 'metadata.yaml')['rosbag2_bagfile_information']
        if (listed := len(metadata['relative_file_paths'])) > len(files):
            log.warning('%s: only %d of its %d files are there', path, len(files), listed)
    return files
