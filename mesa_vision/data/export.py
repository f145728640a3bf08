"""Frames out of a recording for a person to dot, and those dots back onto the recording."""

from __future__ import annotations

import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.camera.pixels import to_bgr8
from mesa_vision.data.calibration_file import write_calibration
from mesa_vision.data.dotted import Dotted, read_dotted
from mesa_vision.data.images import is_image, write_image
from mesa_vision.data.names import list_folder
from mesa_vision.data.sources import read_frames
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
) -> list[Path]:
    """Write `count` evenly spread frames, and the `before` frames that lead up to each.

    `out` must be new or empty, and becomes DATA once it has dots. Returns the images to dot.
    """
    out = Path(out)
    if count < 1 or before < 0:
        raise InputError(f'count must be at least 1 and before at least 0, not {count}, {before}')
    if out.exists() and (not out.is_dir() or list_folder(out)):
        raise InputError(f'{out}: already exists and is not empty: choose a new folder')
    paired = [bool(f.right) for f in progress(read_frames(source, options), 'scan')]
    stereo = any(paired)
    # A frame without its partner, or without its lead-in, would be of no use in training.
    usable = [index for index, both in enumerate(paired) if both == stereo]
    usable = [index for index in usable if index >= before] or usable
    count = min(count, len(usable))
    wanted = deque(usable[int((step + 0.5) * len(usable) / count)] for step in range(count))

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix='.partial') as draft:
        frames = progress(read_frames(source, options), 'export', len(paired))
        written = list(_write_wanted(frames, wanted, before, Path(draft), stereo))
        if not written:
            raise InputError(f'{source}: none of the chosen frames can be decoded')
        for entry in Path(draft).iterdir():
            entry.rename(out / entry.name)
    return [out / path.relative_to(draft) for path in written]


def _write_wanted(
    frames: Iterable[Frame], wanted: deque[int], before: int, folder: Path, stereo: bool
) -> Iterator[Path]:
    """The next good frame stands in for one that cannot be decoded."""
    lead_in: deque[Frame] = deque(maxlen=before)
    for index, frame in enumerate(frames):
        if not wanted:
            return
        if index < wanted[0]:
            lead_in.append(frame)
        elif bool(frame.right) == stereo and (path := _write(frame, folder, stereo)):
            wanted.popleft()
            while lead_in:
                _write(lead_in.popleft(), folder, stereo)
            yield path


def _write(frame: Frame, folder: Path, stereo: bool) -> Path | None:
    try:
        views = {'left': frame.left, 'right': frame.right}
        images = {side: view() for side, view in views.items() if view}
    except InputError as error:
        log.warning('%s; left out', error)
        return None
    name = _stem(frame.name) + ('.tif' if images['left'].dtype.kind == 'f' else '.png')
    paths = {side: folder / side / name if stereo else folder / name for side in images}
    for side, calibration in ('left', frame.left_calibration), ('right', frame.right_calibration):
        if side in images:
            write_image(paths[side], images[side])
            if calibration:
                write_calibration(folder / f'{side}.yaml', calibration)
    return paths['left']


def match_dots(
    frames: Iterable[Frame], dots_folder: str | Path, label: str | None = None
) -> Iterator[Dotted]:
    """Each frame with its dots from a dotted export, or with None if it has none there.

    Raises at the end if no frame had dots.
    """
    dotted = {
        _stem(image.frame.name): image
        for image in read_dotted(Path(dots_folder), label=label)
        if image.dots is not None
    }
    by_stamp: dict[int | None, str] = {
        int(found[1]): name for name in dotted if (found := _BAG_FRAME.fullmatch(name))
    }
    unmatched = dict.fromkeys(dotted)
    for frame in frames:
        name = _stem(frame.name)
        if name not in dotted:  # In a part of the bag, the indices differ.
            name = by_stamp.get(frame.stamp_ns, name)
        # Two cameras, or two runs of a simulator, can have the same stamps.
        if name in dotted and not _look_different(frame, dotted[name].frame):
            unmatched.pop(name, None)
            yield Dotted(frame, dotted[name].dots)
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


def _stem(name: str) -> str:
    return Path(name).stem if is_image(Path(name)) else name


def _look_different(one: Frame, other: Frame) -> bool:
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
