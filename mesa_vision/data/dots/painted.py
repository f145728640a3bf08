"""Dot images: dots on a plain or transparent ground, or painted on a copy of the picture."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.camera.pixels import as_image, to_bgr8
from mesa_vision.data.dots.marks import Mark, Marks, check_count
from mesa_vision.data.images import is_jpeg, read_channels, read_image
from mesa_vision.errors import InputError

_JPEG_NOISE = 6  # grey levels on a plain ground
_PAINT_CONTRAST = 40  # grey levels between paint and the picture under it
_MOST_INK = 0.4  # of the image


def read(path: Path, picture: Path) -> Marks | None:
    """The dots of a dot image: single pixels, even where they touch, or the centres of blobs.

    A copy of the picture on which nothing was painted gives None: it is not labelled yet.
    """
    pixels = read_channels(path)
    size = pixels.shape[1], pixels.shape[0]
    ink = _ink_on_plain_ground(pixels, is_jpeg(path))
    if ink is None or (_has_blobs(ink) and _shows_picture(pixels, picture)):
        ink = _ink_on_picture(pixels, read_image(picture))
        if ink is not None and not ink.any():
            return None
    if ink is None or np.count_nonzero(ink) > _MOST_INK * ink.size:
        raise InputError(
            f'{path}: expected dots on a plain ground, or painted on a copy of {picture.name}'
        )
    count, blobs, stats, centres = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    brush = float(np.median(areas)) if count > 1 else 0
    single_pixels = brush < 4 or np.mean(areas == 1) > 0.25
    check_count(path, areas.sum() if single_pixels else len(areas))
    if single_pixels:
        dots = np.argwhere(ink)[:, ::-1].tolist()
    else:
        # Where one brush made the blobs, a blob of twice its area is two dots that touch.
        one_brush = np.mean(np.abs(areas - brush) <= 0.25 * brush) > 0.5
        dots = []
        for blob, area in enumerate(areas, 1):
            parts = int(area / brush + 0.6) if one_brush else 1
            dots += _split(blobs, blob, stats[blob], parts) if parts > 1 else [centres[blob]]
    return Marks([Mark(float(x), float(y)) for x, y in dots], size=size)


def _ink_on_plain_ground(pixels: Image, lossy: bool) -> NDArray[np.bool_] | None:
    if pixels.shape[2:] == (4,) and pixels[..., 3].min() < pixels[..., 3].max():
        pixels = pixels[..., 3]
    if lossy and pixels.ndim == 3:  # JPEG smears a dot's colour much more than its brightness.
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    pixels = np.atleast_3d(pixels)
    step = max(1, min(pixels.shape[:2]) // 32) | 1
    sample = pixels[::step, ::step].reshape(-1, pixels.shape[2])
    ground = np.sort(sample, axis=0)[len(sample) // 2]
    if lossy:
        contrast = cv2.absdiff(pixels[..., 0], np.full(pixels.shape[:2], ground[0]))
        return _peaks(contrast, _JPEG_NOISE) if np.median(contrast) <= 2 else None
    ink = np.logical_or.reduce([pixels[..., c] != value for c, value in enumerate(ground)])
    return ink if np.count_nonzero(ink) <= _MOST_INK * ink.size else None


def _has_blobs(ink: NDArray[np.bool_]) -> bool:
    return bool((ink[:-1, :-1] & ink[1:, :-1] & ink[:-1, 1:] & ink[1:, 1:]).any())


def _shows_picture(pixels: Image, picture: Path) -> bool:
    """Whether a dot image is a copy of its picture, whose own ground may be plain."""
    try:
        original = to_bgr8(read_image(picture))
    except InputError:
        return False  # Whoever decodes the frame reports it.
    if original.shape[:2] != pixels.shape[:2]:
        return False
    grey = cv2.cvtColor(original, cv2.COLOR_BGR2GRAY)
    contrast = cv2.absdiff(grey, np.full_like(grey, np.median(grey[::3, ::3])))
    things = contrast > contrast.max() // 2
    change = cv2.absdiff(cv2.cvtColor(to_bgr8(as_image(pixels)), cv2.COLOR_BGR2GRAY), grey)
    same_ground = np.median(change[::3, ::3]) <= _JPEG_NOISE
    return bool(same_ground and things.any() and np.median(change[things]) <= contrast.max() / 8)


def _ink_on_picture(pixels: Image, picture: Image) -> NDArray[np.bool_] | None:
    if pixels.shape[:2] != picture.shape[:2]:
        return None
    contrast = cv2.absdiff(to_bgr8(as_image(pixels)), to_bgr8(picture)).max(axis=2)
    return _peaks(contrast, _PAINT_CONTRAST) if np.median(contrast) < _PAINT_CONTRAST / 4 else None


def _peaks(contrast: Image, noise: int) -> NDArray[np.bool_]:
    """What stands out from the ringing that compression leaves in a dot's 8×8 block."""
    nearby = cv2.dilate(contrast, np.ones((15, 15), np.uint8))
    peaks = contrast[(contrast == nearby) & (contrast > max(noise, contrast.max() // 3))]
    if not peaks.size:
        return np.zeros(contrast.shape, bool)
    ink = (contrast > 0.55 * np.median(peaks)) & (contrast > nearby // 2)
    # Next to a brush's blobs, specks are ringing too.
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    return np.asarray(ink & (areas >= 0.3 * np.median(areas[blobs[ink]]))[blobs])


def _split(blobs: Image, blob: int, stats: Image, parts: int) -> list[Image]:
    """Cut a blob into equal parts along its longest axis."""
    left, top, width, height = stats[:4]
    inside = blobs[top : top + height, left : left + width] == blob
    points = np.argwhere(inside)[:, ::-1] + (left, top)
    axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    return [part.mean(axis=0) for part in np.array_split(points[np.argsort(points @ axis)], parts)]
