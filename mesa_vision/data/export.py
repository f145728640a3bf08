"""Frames out of a recording for a person to dot, and those dots back onto the recording."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.camera.pixels import to_bgr8
from mesa_vision.data.atomic import draft_folder
from mesa_vision.data.calibration_file import read_calibration, write_calibration
from mesa_vision.data.dotted import Dotted, Labels, read_dotted
from mesa_vision.data.images import write_image
from mesa_vision.data.names import fold, is_image, list_folder
from mesa_vision.data.provenance import ADVICE, may_overwrite
from mesa_vision.data.sources import open_frames
from mesa_vision.errors import InputError
from mesa_vision.progress import progress

log = logging.getLogger(__name__)

_BAG_FRAME = re.compile(r'\d+_at_(-?\d+)')
_SAME_WITHIN = 3  # grey levels


def export_frames(
    source: str | Path,
    out: str | Path,
    options: FrameOptions = DEFAULT_OPTIONS,
    *,
    count: int = 20,
    before: int = 0,
    choose: Callable[[Sequence[Frame], int], Iterable[int]] | None = None,
) -> list[Path]:
    """Write `count` frames, and the `before` frames that lead up to each.

    `choose` gives the indices of that many among some frames; by default they are evenly spread.
    `out` must be new or empty, and becomes DATA once it has dots. Returns the images to dot.
    """
    out = Path(out)
    if count < 1 or before < 0:
        raise InputError(f'count must be at least 1 and before at least 0, not {count}, {before}')
    if out.exists() and (not out.is_dir() or (list_folder(out) and not may_overwrite())):
        raise InputError(f'{out}: already exists and is not empty: {ADVICE}')
    with open_frames(source, options) as frames:
        # A frame without its partners, or without its lead-in, would be of no use in training.
        views = [(bool(frame.right), bool(frame.depth)) for frame in frames]
        fullest = max(views, default=(False, False))
        usable = [index for index, own in enumerate(views) if own == fullest]
        usable = [index for index in usable if index >= before] or usable
        chosen = (choose or _spread)([frames[index] for index in usable], min(count, len(usable)))
        with draft_folder(out) as draft:
            write = _writer(frames, draft, any(fullest))
            written = list(_write_chosen(usable, sorted(chosen), before, write))
            if not written:
                raise InputError(f'{source}: none of the chosen frames can be decoded')
            for file in filter(Path.is_file, sorted(draft.rglob('*'))):
                (target := out / file.relative_to(draft)).parent.mkdir(exist_ok=True)
                file.replace(target)
    return [out / path.relative_to(draft) for path in written]


def write_frame(frame: Frame, folder: Path, stereo: bool) -> Path:
    """Write a frame's views and calibrations, and return the path of its left picture.

    With `stereo` the views go into left/, right/ and depth/; without, only the left one is kept.
    That one is written last, so an interruption never leaves it without its partners.
    """
    assert frame.left
    left, stem = frame.left(), frame_stem(frame.name)
    partners = {'right': frame.right() if stereo and frame.right else None}
    partners['depth'] = _storable_depth(frame.depth()) if stereo and frame.depth else None
    for side, calibration in ('left', frame.left_calibration), ('right', frame.right_calibration):
        if calibration and (side == 'left' or partners[side] is not None):
            _keep_calibration(folder / f'{side}.yaml', calibration, frame.name)
    for side, image in *partners.items(), ('left', left):
        if image is not None:
            suffix = '.tif' if image.dtype.kind == 'f' else '.png'
            path = (folder / side if stereo else folder) / f'{stem}{suffix}'
            write_image(path, image)
    return path


def frame_stem(name: str) -> str:
    """What an exported frame's files are called, without their suffix."""
    return Path(name).stem if is_image(Path(name)) else name


def _spread(frames: Sequence[Frame], count: int) -> Iterable[int]:
    return (int((step + 0.5) * len(frames) / count) for step in range(count))


def _writer(frames: list[Frame], folder: Path, stereo: bool) -> Callable[[int], Path | None]:
    """A function that writes the frame of an index once, and gives None if it is left out."""
    owners: dict[str, str] = {}

    @cache
    def write(index: int) -> Path | None:
        try:
            frame = frames[index].decoded()
        except InputError as error:
            log.warning('%s; left out', error)
            return None
        owner = owners.setdefault(fold(frame_stem(frame.name)), frame.name)
        if owner != frame.name:
            log.warning('%s would take the name of %s; left out', frame.name, owner)
            return None
        return write_frame(frame, folder, stereo)

    return write


def _write_chosen(
    usable: list[int], chosen: list[int], before: int, write: Callable[[int], Path | None]
) -> Iterator[Path]:
    """Write each chosen frame, or else the next one that can be, with the frames before it."""
    start = 0
    for wanted in progress(chosen, 'export', len(chosen)):
        for place in range(max(start, wanted), len(usable)):
            start, index = place + 1, usable[place]
            if path := write(index):
                for earlier in range(max(0, index - before), index):
                    write(earlier)
                yield path
                break


def _storable_depth(metres: Image) -> Image:
    """Millimetres in 16 bits, as other tools expect, unless something is too far for that."""
    millimetres = np.rint(np.nan_to_num(metres) * 1000)
    return millimetres.astype(np.uint16) if millimetres.max() < 65535 else metres


def _keep_calibration(path: Path, calibration: Calibration, name: str) -> None:
    if not path.exists():
        write_calibration(path, calibration)
    elif read_calibration(path) != calibration:
        log.warning('%s has another calibration than %s, which is kept', name, path.name)


def match_dots(
    frames: Iterable[Frame], dots_folder: str | Path, label: Labels = None
) -> Iterator[Dotted]:
    """Each frame with its dots from a dotted export, or with None if it has none there.

    Raises at the end if no frame had dots.
    """
    dotted = {
        frame_stem(image.frame.name): image
        for image in read_dotted(Path(dots_folder), label=label)
        if image.dots is not None
    }
    by_stamp: dict[int | None, str] = {
        int(found[1]): name for name in dotted if (found := _BAG_FRAME.fullmatch(name))
    }
    unmatched = dict.fromkeys(dotted)
    for frame in frames:
        name = frame_stem(frame.name)
        if name not in dotted:  # In a part of the bag, the indices differ.
            name = by_stamp.get(frame.stamp_ns, name)
        # Two cameras, or two runs of a simulator, can have the same stamps.
        if name in dotted and not look_different(frame, dotted[name].frame):
            unmatched.pop(name, None)
            yield replace(dotted[name], frame=frame)
        else:
            yield Dotted(frame, None)
    if len(unmatched) == len(dotted):
        raise InputError(
            f'{dots_folder}: its dots match no frame: it must be an export of the same recording '
            'and topic, with its images and their names unchanged'
        )
    if unmatched:
        first = next(iter(unmatched))
        log.warning('%s: %d dotted images match no frame: %s', dots_folder, len(unmatched), first)


def look_different(one: Frame, other: Frame) -> bool:
    """Whether two left views differ by more than saving one as JPEG would explain."""
    if not (one.left and other.left):
        return False
    try:
        first, second = to_bgr8(one.left()), to_bgr8(other.left())
    except InputError:
        return False  # Whoever counts the frame reports it.
    if first.shape != second.shape:
        return True
    # In a thumbnail, what JPEG compression changes has averaged out.
    first, second = (cv2.resize(i, (64, 48), interpolation=cv2.INTER_AREA) for i in (first, second))
    return bool(cv2.absdiff(first, second).mean() > _SAME_WITHIN)
