"""Name the pictures in a folder that are not read, so that none goes missing in silence."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from mesa_vision.data.images import find_dot_images, list_images, picture_folder
from mesa_vision.data.names import fold, is_image, list_folder, says_annotation, some_names

logger = logging.getLogger(__name__)

_OTHER_FORMATS = re.compile(
    r'\.(apng|exr|gif|hdr|heics|ico|j2k|jp2|jxl|jxr|mpo|pam|pcx|pfm|psd|tga|xcf'
    '|arw|cr2|cr3|dng|nef|orf|pef|raf|raw|rw2|srw'  # from cameras
    '|czi|dcm|fits|ims|lif|lsm|mrc|nd2|ndpi|oib|oir|stk|svs|vsi)',  # from instruments
    re.IGNORECASE,
)
_OTHER_VIEWS = ('right', 'depth')
_LEVELS = 3


def warn_of_unread(folder: Path, read: Collection[Path] | None = None) -> None:
    """Warn of pictures outside the folders `read`, by default `picture_folder(folder)`."""
    read = [picture_folder(folder)] if read is None else read
    other_formats, elsewhere, maps = [], [], []
    for inner in dict.fromkeys([*read, *_folders(folder, _LEVELS)]):
        entries, pictures = list_folder(inner), list_images(inner)
        other_formats += [path for path in entries if _OTHER_FORMATS.fullmatch(path.suffix)]
        if inner in read:
            images = [path for path in entries if is_image(path)]
            known = {*pictures, *find_dot_images(images)}
            maps += [path for path in images if path not in known]
        else:
            elsewhere += pictures
    if other_formats:
        names = some_names(other_formats, folder)
        logger.warning('%s: not read, as the format is not supported: %s', folder, names)
    if elsewhere:
        names = some_names(elsewhere, folder)
        logger.warning('%s: not read, as they lie in another folder: %s', folder, names)
    if maps:
        logger.info('%s: taken for masks or maps, not pictures: %s', folder, some_names(maps))


def _folders(folder: Path, levels: int) -> Iterator[Path]:
    yield folder
    for path in list_folder(folder) if levels else ():
        if is_image(path) or not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
            continue
        other_view = fold(path.name) in _OTHER_VIEWS and (folder / 'left').is_dir()
        if not other_view and not says_annotation(path.name):
            yield from _folders(path, levels - 1)
