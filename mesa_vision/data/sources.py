"""Frames from whatever a user names: an image, a folder, a video or a bag."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import cv2

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.bags.bag import bag_frames, is_bag
from mesa_vision.data.images import is_image, list_images, picture_folder, read_image
from mesa_vision.data.names import fold, some_names
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_VIDEO_SUFFIXES = {
    *('.avi', '.h264', '.m4v', '.mjpeg', '.mjpg', '.mkv', '.mov', '.mp4'),
    *('.mpeg', '.mpg', '.mts', '.ogv', '.ts', '.webm', '.wmv'),
}


def read_frames(
    path: str | Path,
    options: FrameOptions = DEFAULT_OPTIONS,
    *,
    left: str | None = None,
    right: str | None = None,
) -> Iterator[Frame]:
    """Frames in order, in constant memory."""
    options = replace(options, left=left or options.left, right=right or options.right)
    frames = _stored_frames(Path(path), options)
    return (arranged(replace(frame, source=str(path)), options) for frame in frames)


@contextmanager
def open_frames(path: str | Path, options: FrameOptions = DEFAULT_OPTIONS) -> Iterator[list[Frame]]:
    """All the frames, to be viewed in any order and from any thread while the block lasts."""
    yield list(read_frames(path, options))


def _stored_frames(path: Path, options: FrameOptions) -> Iterator[Frame]:
    if not path.exists():
        raise InputError(f'{path}: no such file or folder')
    if is_bag(path):
        return bag_frames(path, options)
    if path.is_dir():
        return iter(folder_frames(path))
    if is_image(path):
        return iter([Frame(partial(read_image, path), name=path.name)])
    if is_video(path):
        return _video_frames(path)
    raise InputError(f'{path}: not an image, a video or a bag')


def is_video(path: Path) -> bool:
    """Whether the name is that of a video file."""
    return path.suffix.lower() in _VIDEO_SUFFIXES and not path.is_dir()


def folder_frames(folder: str | Path) -> list[Frame]:
    """The images in a folder, or in its left/ with those of the same name in right/."""
    folder = Path(folder)
    stereo = (folder / 'left').is_dir()
    pictures = folder / 'left' if stereo else picture_folder(folder)
    lefts = list_images(pictures)
    if not lefts:
        raise InputError(f'{pictures}: there are no images in this folder')
    rights = _right_images(lefts, folder / 'right') if stereo else {}
    calibrations = _calibration(folder / 'left.yaml'), _calibration(folder / 'right.yaml')
    return [
        Frame(
            partial(read_image, path),
            partial(read_image, rights[path]) if path in rights else None,
            path.name,
            None,
            *calibrations,
            source=str(folder),
        )
        for path in lefts
    ]


def _right_images(lefts: list[Path], folder: Path) -> dict[Path, Path]:
    """left-0001.png also finds right-0001.png, as camera_calibration and image_view name them."""
    if not folder.is_dir():
        return {}
    by_stem = {fold(path.stem): path for path in list_images(folder)}
    rights = {
        path: by_stem[stem]
        for path in lefts
        for stem in (fold(path.stem).replace('left', 'right'), fold(path.stem))
        if stem in by_stem
    }
    if alone := [path for path in lefts if path not in rights]:
        log.warning('%s lacks the right view of %s', folder, some_names(alone))
    return rights


def _calibration(path: Path) -> Calibration | None:
    if not path.exists():
        return None
    from mesa_vision.data.calibration_file import read_calibration

    return read_calibration(path)


def _video_frames(path: Path) -> Iterator[Frame]:
    # An absolute path, so that FFmpeg cannot take the name for a protocol.
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        stamp_ns = 0
        for index in count():
            found, image = video.read()
            if not found:
                break
            # The last frames of some containers have no time of their own.
            shown_ns = round(video.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
            period_ns = round(1e9 / (video.get(cv2.CAP_PROP_FPS) or 25))
            stamp_ns = shown_ns if shown_ns > stamp_ns or index == 0 else stamp_ns + period_ns
            name = f'{path.stem.replace(".", "_")}_{index:06d}'
            yield Frame.of(image, name=name, stamp_ns=stamp_ns)
        if index == 0:
            raise InputError(f'{path}: damaged video, or a codec that this OpenCV lacks')
        # Some containers only estimate their length.
        if index < 0.9 * (declared := video.get(cv2.CAP_PROP_FRAME_COUNT)) - 1:
            log.warning('%s ends after %d of its %d frames', path, index, declared)
    finally:
        video.release()
