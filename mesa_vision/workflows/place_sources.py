"""The sequences that a place job reads, each with the labels that belong to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.sequences.sequence import LabelledFrame, read_sequence
from mesa_vision.errors import InputError


@dataclass(frozen=True)
class Source:
    """A sequence that can be read more than once."""

    path: Path
    options: FrameOptions = DEFAULT_OPTIONS
    labels: Path | None = None
    label_topic: str | None = None
    working_folder: Path = Path()
    """Put before `path` for reading, so that a cluster's workers find the frames too."""

    def __post_init__(self) -> None:
        if not self.path.exists():
            raise InputError(f'{self.path}: no such file or folder')

    def __iter__(self) -> Iterator[LabelledFrame]:
        path = self.working_folder / self.path
        return read_sequence(path, self.options, labels=self.labels, label_topic=self.label_topic)


def input_files(sources: Sequence[Source]) -> list[Path | None]:
    """The paths that no output may replace."""
    return [path for source in sources for path in (source.path, source.labels)]


def labelled_sources(
    paths: Sequence[Path],
    options: FrameOptions,
    working_folder: Path,
    *,
    tables: Sequence[Path],
    label_topic: str | None,
    option: str,
) -> list[Source]:
    """Give the tables to the sequences or, where there are fewer, to those that are not folders.

    `option` is what the user calls the tables, for messages.
    """
    tables = list(tables)
    takers = [len(tables) == len(paths) or is_bag(path) or not path.is_dir() for path in paths]
    if tables and len(tables) != sum(takers):
        raise InputError(f'give one {option} for each bag: {len(tables)} for {sum(takers)}')
    sources = []
    for path, takes in zip(paths, takers):
        table = tables.pop(0) if takes and tables else None
        topic = label_topic if takes and not table else None
        source = Source(path, options, table, topic, working_folder)
        if not (table or topic) and (takes or not any(frame.category for frame in source)):
            fixes = (
                f'give {option} FILE (start,end,category) or --label-topic TOPIC'
                if takes
                else 'add labels.csv (image,category), or sort them into a folder per category'
            )
            raise InputError(f'{path}: its frames have no labels: {fixes}')
        sources.append(source)
    return sources
