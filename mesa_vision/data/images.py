"""Image files, as they are displayed and at their own bit depth."""

from __future__ import annotations

import logging
import re
from pathlib import Path

import cv2
import numpy as np

from mesa_vision.camera.frame import Image
from mesa_vision.camera.pixels import as_image
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.image_file import decode_file, read_header
from mesa_vision.data.names import (
    annotated_stems,
    fold,
    is_image,
    list_folder,
    name_pattern,
    picture_stems,
    says_annotation,
)
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)

PICTURE_FOLDERS = ('left', 'frames', 'images', 'imgs', 'img', 'pictures', 'jpegimages')

_MAP_NAME = re.compile(r'((roi|region|mask|perspective|depth|weights?|map)[ _-]?)+')
_MAP_ENDING = re.compile(r'[ _.-](mask|roi|depth)$')
_COLOUR_ENDING = re.compile(r'[ _.-](colou?r|rgb)$')


def read_image(path: str | Path) -> Image:
    """Decode a file to grey or BGR, turned as its EXIF tag says."""
    pixels = read_channels(path)
    if pixels.shape[2:] == (4,):
        _check_alpha(path, pixels[..., 3])
        if pixels.dtype in (np.uint8, np.uint16):
            return cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
    try:
        return as_image(pixels)
    except InputError as error:
        raise InputError(f'{path}: {error}') from error


def read_channels(path: str | Path) -> Image:
    """Like `read_image`, but with the alpha channel and the type of number that the file has."""
    return decode_file(Path(path))


def image_size(path: str | Path) -> tuple[int, int]:
    """The width and height as displayed, from the header alone."""
    header = read_header(Path(path))
    size = header.width, header.height
    return (size[1], size[0]) if header.orientation >= 5 else size


def write_image(path: str | Path, image: Image) -> None:
    """Save in the format that the suffix names."""
    suffix = Path(path).suffix.lower()
    try:
        done, encoded = cv2.imencode(suffix, image)
    except cv2.error:
        done = False
    if not done:
        raise InputError(f'{path}: this image cannot be saved as {suffix!r}')
    with atomic_write(path) as file:
        file.write(encoded.data)


def list_images(folder: str | Path) -> list[Path]:
    """The pictures in a folder, in natural order, without their dot images, masks and maps."""
    entries = list_folder(folder)
    files = [path for path in entries if is_image(path)]
    with_sidecar = {path.stem for path in entries if path.suffix.lower() == '.csv'}
    dot_images = set(find_dot_images(files))
    stems = {fold(path.stem) for path in files}
    stems |= {_COLOUR_ENDING.sub('', stem) for stem in stems}

    def is_map(stem: str) -> bool:
        owner = _MAP_ENDING.sub('', stem)
        return bool(_MAP_NAME.fullmatch(stem)) or (owner != stem and owner in stems)

    return [
        path
        for path in files
        if path not in dot_images and (path.stem in with_sidecar or not is_map(fold(path.stem)))
    ]


def find_dot_images(files: list[Path]) -> list[Path]:
    """The images among these whose names say that they hold another one's dots."""
    named = [path for path in files if says_annotation(path.stem)]
    if not named:
        return []
    pictures = {stem for path in files for stem in picture_stems(path.stem)}
    paired = [path for path in named if annotated_stems(path.stem) & pictures]
    # 003dots.png is still a dot image when 003cell.png was not copied along with the other pairs.
    patterns = {name_pattern(path.stem) for path in paired}
    return [path for path in named if name_pattern(path.stem) in patterns]


def picture_folder(folder: str | Path) -> Path:
    """Where a data set keeps its pictures: in the folder, or in one such as frames/ or left/."""
    folder = Path(folder)
    if (folder / 'left').is_dir():
        return folder / 'left'
    inner = [path for path in list_folder(folder) if not is_image(path) and path.is_dir()]
    choices = [path for path in inner if fold(path.name) in PICTURE_FOLDERS]
    others = [path for path in inner if not says_annotation(path.name)]
    if not choices and len(others) == 1 < len(inner) and not list_images(folder):
        choices = others  # cells/ beside dots/
    if len(choices) == 1 and not list_images(folder):
        return choices[0]
    return max([folder, *choices], key=lambda path: len(list_images(path))) if choices else folder


def is_jpeg(path: Path) -> bool:
    """Whether a file's pixels have been through JPEG compression, whatever its name."""
    return is_image(path) and read_header(path).format == 'Jpeg'


def _check_alpha(path: str | Path, alpha: Image) -> None:
    """Refuse an alpha channel that seems to hold data: transparency is mostly all or nothing."""
    if alpha.min() == alpha.max():
        return
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in 'iu' else 1
    solid = np.count_nonzero(alpha == opaque)
    if np.count_nonzero(alpha) - solid > solid:
        raise InputError(
            f'{path}: its alpha channel seems to hold data, which would be lost: '
            'save one channel, or three as RGB'
        )
    logger.warning('%s: the alpha channel is ignored, so transparent parts count too', path)
