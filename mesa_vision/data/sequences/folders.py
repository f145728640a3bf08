"""The recordings in a folder: its own pictures, or those in a subfolder for each category."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.images import PICTURE_FOLDERS, list_images, picture_folder
from mesa_vision.data.names import fold, list_folder, some_names
from mesa_vision.data.sequences.labels import Label
from mesa_vision.data.sources import folder_frames, is_recording, read_frames
from mesa_vision.data.unread import warn_of_unread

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

    @property
    def is_folder(self) -> bool:
        """Whether it is a folder of pictures."""
        return self.path.is_dir() and not is_bag(self.path)

    def frames(self, options: FrameOptions) -> Iterator[Frame]:
        """Its frames. What else lies in a category's folder is a recording of its own."""
        if self.folder and self.is_folder:
            return (arranged(frame, options) for frame in folder_frames(self.path))
        return read_frames(self.path, options)


def find_recordings(folder: Path) -> list[Recording]:
    """What to read of a folder, in order. Whatever is left out is named in a warning."""
    if (folder / 'std_cam').is_dir():  # COLD also has an omnidirectional camera.
        folder = folder / 'std_cam'
    inner = [path for path in list_folder(folder) if path.is_dir()]
    if any(fold(path.name) in PICTURE_FOLDERS for path in inner):
        return [Recording(folder)]
    found = {path: [] if is_recording(path) else list(_within(path, DEEPEST)) for path in inner}
    filled = [category for category in inner if found[category]]
    loose = list_images(folder)
    # A few loose pictures, such as a floor plan, do not make the folder a sequence of its own.
    if not filled or (loose and len(loose) >= sum(map(_size, chain(*found.values())))):
        return [Recording(folder)]
    unsorted = [path for path in list_folder(folder) if is_recording(path)]
    if unsorted:
        log.warning("%s: in no category's folder, so left out: %s", folder, some_names(unsorted))
    if empty := [path for path in inner if path not in filled and path not in unsorted]:
        log.warning('%s: no pictures, videos or bags in %s', folder, some_names(empty))
    recordings = []
    for category in filled:
        for path in found[category]:
            place = path.relative_to(folder).as_posix()
            label = Label.of(category.name, '' if path == category else place)
            recordings.append(Recording(path, place, label))
    warn_of_unread(folder, [picture_folder(each.path) for each in recordings if each.is_folder])
    return recordings


def _within(folder: Path, depth: int) -> Iterator[Path]:
    """The folders of pictures, the videos and the bags in a folder and below it."""
    stereo = (folder / 'left').is_dir()
    if stereo or (list_images(folder) and picture_folder(folder) == folder):
        yield folder
    for path in list_folder(folder):
        if is_recording(path):
            yield path
        elif path.is_dir() and depth and not stereo:
            yield from _within(path, depth - 1)


def _size(recording: Path) -> float:
    """Its number of pictures. A video or a bag outweighs any."""
    if not Recording(recording).is_folder:
        return float('inf')
    return len(list_images(picture_folder(recording)))
