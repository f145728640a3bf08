"""Frames from whatever a user names: an image, a folder, a video or a bag."""

from __future__ import annotations

import filecmp
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth_messages import as_metres
from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.camera.pairing import frozen_side
from mesa_vision.data.bags.bag import bag_frames, is_bag, listed_bag_frames
from mesa_vision.data.images import list_images, picture_folder, read_channels, read_image
from mesa_vision.data.names import fold, is_image, list_folder, some_names
from mesa_vision.data.unread import warn_of_unread
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_VIDEO_SUFFIXES = {
    *('.avi', '.h264', '.m4v', '.mjpeg', '.mjpg', '.mkv', '.mov', '.mp4'),
    *('.mpeg', '.mpg', '.mts', '.ogv', '.ts', '.webm', '.wmv'),
    *('.264', '.265', '.3gp', '.flv', '.h265', '.hevc', '.m2ts', '.qt'),
}


def read_frames(path: str | Path, options: FrameOptions = DEFAULT_OPTIONS) -> Iterator[Frame]:
    """Frames in order, in constant memory."""
    return _arranged(_stored_frames(Path(path), options), path, options)


@contextmanager
def open_frames(path: str | Path, options: FrameOptions = DEFAULT_OPTIONS) -> Iterator[list[Frame]]:
    """All the frames, to be viewed in any order and from any thread while the block lasts."""
    with ExitStack() as stack:
        if is_bag(path):
            frames: Iterable[Frame] = stack.enter_context(listed_bag_frames(path, options))
        else:
            frames = _stored_frames(Path(path), options, lazy=True)
        yield list(_arranged(frames, path, options))


def _arranged(frames: Iterable[Frame], path: str | Path, options: FrameOptions) -> Iterator[Frame]:
    return (arranged(replace(frame, source=str(path)), options) for frame in frames)


def _stored_frames(path: Path, options: FrameOptions, lazy: bool = False) -> Iterator[Frame]:
    if not path.exists():
        raise InputError(f'{path}: no such file or folder')
    if is_bag(path):
        return bag_frames(path, options)
    if path.is_dir():
        _warn_of_unread(path)
        return iter(folder_frames(path, options.depth_unit))
    if is_image(path):
        return iter([Frame(partial(read_image, path), name=path.name)])
    if is_video(path):
        from mesa_vision.data.videos import video_frames

        return video_frames(path, lazy=lazy)
    raise InputError(f'{path}: not an image, a video or a bag')


def _warn_of_unread(folder: Path) -> None:
    warn_of_unread(folder)
    entries = [path for home in {folder, picture_folder(folder)} for path in list_folder(home)]
    if recordings := sorted(filter(is_recording, entries)):
        names = some_names(recordings)
        log.warning('%s: not read, as a video or a bag must be named on its own: %s', folder, names)


def is_recording(path: Path) -> bool:
    """Whether this is a video or one bag. A folder that merely holds bags is neither."""
    if path.is_dir():
        return os.path.isfile(path / 'metadata.yaml')
    return is_video(path) or is_bag(path)


def is_video(path: Path) -> bool:
    """Whether the name is that of a video file."""
    return path.suffix.lower() in _VIDEO_SUFFIXES and not path.is_dir()


def folder_frames(folder: str | Path, depth_unit: float | None = None) -> list[Frame]:
    """The images in a folder, or in its left/ with those of the same name in right/ and depth/."""
    folder = Path(folder)
    stereo = (folder / 'left').is_dir()
    pictures = picture_folder(folder)
    lefts = list_images(pictures)
    if not lefts:
        raise InputError(f'{pictures}: there are no images in this folder')
    rights, depths = (_partners(lefts, folder / n) if stereo else {} for n in ('right', 'depth'))
    left_calibration = _calibration(folder / 'left.yaml')
    right_calibration = _calibration(folder / 'right.yaml')
    return [
        Frame(
            partial(read_image, path),
            partial(read_image, rights[path]) if path in rights else None,
            name=path.name,
            left_calibration=left_calibration,
            right_calibration=right_calibration,
            depth=partial(_read_depth, depths[path], depth_unit) if path in depths else None,
            source=str(folder),
            frozen=_frozen(before, path, rights),
        )
        for before, path in zip([None, *lefts], lefts)
    ]


def _partners(lefts: list[Path], folder: Path) -> dict[Path, Path]:
    """Each left image's namesake in `folder`. left-0001.png also finds right-0001.png."""
    if not folder.is_dir():
        return {}
    by_stem = {fold(path.stem): path for path in list_folder(folder) if is_image(path)}
    partners = {
        path: by_stem[stem]
        for path in lefts
        for stem in (fold(path.stem).replace('left', folder.name), fold(path.stem))
        if stem in by_stem
    }
    if alone := [path for path in lefts if path not in partners]:
        log.warning('%s lacks the %s view of %s', folder, folder.name, some_names(alone))
    if spare := sorted(set(by_stem.values()) - set(partners.values())):
        log.warning('%s: not read, as they have no left view: %s', folder, some_names(spare))
    return partners


def _frozen(before: Path | None, left: Path, rights: dict[Path, Path]) -> str:
    if not before or before not in rights or left not in rights:
        return ''
    with suppress(OSError):  # Whoever decodes the frame reports it.
        pairs = (before, left), (rights[before], rights[left])
        return frozen_side(*(filecmp.cmp(*files, shallow=False) for files in pairs))
    return ''


def _read_depth(path: Path, unit: float | None) -> Image:
    values = read_channels(path)
    try:
        return as_metres(values, unit)
    except InputError as error:
        raise InputError(f'{path}: {error}') from error


def _calibration(path: Path) -> Calibration | None:
    if not path.exists():
        return None
    from mesa_vision.data.calibration_file import read_calibration

    return read_calibration(path)
