"""The recordings in a folder: its own pictures, or those in a subfolder for each category."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.images import PICTURE_FOLDERS, list_images
from mesa_vision.data.names import fold, list_folder, some_names
from mesa_vision.data.sequences.labels import Label
from mesa_vision.data.sources import is_video

log = logging.getLogger(__name__)

DEEPEST = 8
"""Levels of folders below a category. The limit also ends a loop of links."""


@dataclass(frozen=True)
class Recording:
    """A folder of pictures, a video or a bag, and what the folders above it say of it."""

    path: Path
    folder: str = ''
    """Its path within the sequence."""
    label: Label = field(default_factory=Label)


def find_recordings(folder: Path) -> list[Recording]:
    """What to read of a folder, in order. Whatever is left out is named in a warning."""
    if (folder / 'std_cam').is_dir():  # COLD also has an omnidirectional camera.
        folder = folder / 'std_cam'
    inner = [path for path in list_folder(folder) if path.is_dir()]
    if any(fold(path.name) in PICTURE_FOLDERS for path in inner):
        return [Recording(folder)]
    found = {path: [] if _is_bag(path) else list(_within(path, DEEPEST)) for path in inner}
    filled = [category for category in inner if found[category]]
    loose = list_images(folder)
    # A few loose pictures, such as a floor plan, do not make the folder a sequence of its own.
    if not filled or (loose and len(loose) >= sum(map(_size, chain(*found.values())))):
        if filled:
            log.warning('%s: only its own pictures are read, not %s', folder, some_names(filled))
        return [Recording(folder)]
    unsorted = [path for path in list_folder(folder) if is_video(path) or _is_bag(path)]
    if left_out := [*loose, *unsorted]:
        log.warning("%s: in no category's folder, so left out: %s", folder, some_names(left_out))
    if empty := [path for path in inner if path not in filled and path not in unsorted]:
        log.warning('%s: no pictures, videos or bags in %s', folder, some_names(empty))
    recordings = []
    for category in filled:
        for path in found[category]:
            place = path.relative_to(folder).as_posix()
            label = Label.of(category.name, '' if path == category else place)
            recordings.append(Recording(path, place, label))
    return recordings


def _within(folder: Path, depth: int) -> Iterator[Path]:
    stereo = (folder / 'left').is_dir()
    if stereo or list_images(folder):
        yield folder
    for path in list_folder(folder):
        if is_video(path) or _is_bag(path):
            yield path
        elif path.is_dir() and depth and not stereo:
            yield from _within(path, depth - 1)


def _is_bag(path: Path) -> bool:
    """A folder that only holds bags is not one: it may be a category's."""
    return (path / 'metadata.yaml').is_file() if path.is_dir() else is_bag(path)


def _size(recording: Path) -> float:
    """Its number of pictures. A video or a bag outweighs any."""
    if not recording.is_dir() or is_bag(recording):
        return float('inf')
    return len(list_images(recording / 'left' if (recording / 'left').is_dir() else recording))
