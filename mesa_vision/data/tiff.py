"""What only TIFF files have: pages, any number of channels, and a scale."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import tifffile

from mesa_vision.data.documents import reading
from mesa_vision.errors import InputError

_COLOUR_MODELS = {2: 3, 5: 4, 6: 3, 8: 3}  # the channels of RGB, CMYK, YCbCr and CIELAB
_ALPHAS = (1,), (2,)
_SEPARATE_PLANES, _CENTIMETRE = 2, 3
_MOST_PAGES = 100  # more than a pyramid of reduced copies has

logging.getLogger('tifffile').setLevel(logging.CRITICAL)  # Its complaints do not name the file.


@contextmanager
def single_page(path: Path, file: IO[bytes]) -> Iterator[Any]:
    """Yield the first page, unless other pages or channels would be lost or misread."""
    with _opened(file) as tiff:
        pages: list[Any] = list(islice(tiff.pages, _MOST_PAGES))
        if not pages or not pages[0].imagewidth or not pages[0].imagelength:
            raise ValueError('it does not give its size')
        first, *others = pages
        # ImageJ gives a large stack one page only.
        slices = max(first.imagedepth, (tiff.imagej_metadata or {}).get('images', 1))
        if slices > 1 or not all(_is_thumbnail(page, first) for page in others):
            raise InputError(
                f'{path}: a stack of pages, slices or channels: save each as an image of its own'
            )
        _check_channels(path, first)
        yield first


def pixel_sizes(path: Path) -> tuple[list[tuple[float, float]], tuple[float, float]]:
    """A pixel's width and height in each unit that ImageJ may measure in, and its origin."""
    with reading(path, 'image'), _opened(path) as tiff:
        page: Any = tiff.pages[0]
        imagej = tiff.imagej_metadata or {}
        ome = [re.search(f'PhysicalSize{axis}="(.+?)"', page.description) for axis in 'XY']
        sizes = [(float(ome[0][1]), float(ome[1][1]))] if ome[0] and ome[1] else []
        across, down = (page.tags.valueof(f'{axis}Resolution', (0, 0)) for axis in 'XY')
        if all([*across, *down]):
            width, height = across[1] / across[0], down[1] / down[0]
            sizes.append((width, height))
            if page.tags.valueof('ResolutionUnit') == _CENTIMETRE:  # Bio-Formats shows microns.
                sizes.append((1e4 * width, 1e4 * height))
        origin = float(imagej.get('xorigin', 0)), float(imagej.get('yorigin', 0))
    return [size for size in sizes if min(size) > 0], origin


@contextmanager
def _opened(file: Path | IO[bytes]) -> Iterator[Any]:
    try:
        with tifffile.TiffFile(file) as tiff:
            yield tiff
    except tifffile.TiffFileError as error:  # Only newer versions make it a ValueError.
        raise ValueError(str(error)) from error


def _is_thumbnail(page: Any, first: Any) -> bool:
    ratio = page.imagewidth / first.imagewidth
    same_shape = abs(page.imagelength - ratio * first.imagelength) <= 2
    return bool(ratio < 1 and (same_shape or page.is_reduced))


def _check_channels(path: Path, page: Any) -> None:
    channels, deep = page.samplesperpixel, page.bitspersample > 8
    colours = _COLOUR_MODELS.get(page.photometric, 1)
    # Some programs write a fourth channel for alpha without declaring it.
    alpha = page.extrasamples in _ALPHAS or (colours == 3 and not page.extrasamples)
    if channels > min(colours + alpha, 4) or (deep and channels == 2):
        raise InputError(
            f'{path}: has {channels} channels, which are not grey or colour with transparency: '
            'save one channel, or three as RGB'
        )
    if deep and channels > 1 and page.planarconfig == _SEPARATE_PLANES:
        raise InputError(
            f'{path}: a TIFF of over 8 bits must be grey or interleaved RGB, not separate channels'
        )
