"""Pictures of a density over its image."""

from __future__ import annotations

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.camera.pixels import to_bgr8
from mesa_vision.counting.count import NO_VIEW, OK, Count

OPACITY = 0.85
_FAINTEST_PEAK = 25
"""A density is drawn at full heat only if, all over the picture, it would sum to this many."""
WHITE, AMBER = (255, 255, 255), (0, 190, 255)


def count_overlay(image: Image, count: Count) -> Image:
    """The density over its image as bgr8, with the count, its interval and any doubt."""
    counted = count.status != NO_VIEW
    picture = overlay(image, count.grid if counted else np.zeros((1, 1)))
    lines = [count_text(count.total, count.low, count.high)] if counted else []
    if count.status != OK:
        lines.append(': '.join(filter(None, [count.status.replace('_', ' '), count.reason])))
    _caption(picture, lines, WHITE if count.status == OK else AMBER)
    return picture


def count_text(total: float, low: float, high: float) -> str:
    """A count, and its interval if it has one."""
    return f'{total:.1f}' + ('' if math.isnan(low) else f' ({low:.1f} to {high:.1f})')


def overlay(image: Image, density: NDArray[np.floating]) -> Image:
    """Tint the image where the density is high, as bgr8.

    The density covers the whole image, at any resolution.
    """
    # The image gives up its own colours, which would be mistaken for heat.
    picture = to_bgr8(cv2.cvtColor(to_bgr8(image), cv2.COLOR_BGR2GRAY))
    height, width = picture.shape[:2]
    heat = cv2.resize(heat_map(density), (width, height), interpolation=cv2.INTER_LINEAR)
    colours = cv2.applyColorMap(128 + heat // 2, cv2.COLORMAP_INFERNO)
    weight = np.sqrt(heat * np.float32(OPACITY**2 / 255))
    return cv2.blendLinear(picture, colours, 1 - weight, weight)


def heat_map(density: NDArray[np.floating]) -> Image:
    """From 0 to 255 at the peak. The noise of an empty scene is not stretched that far."""
    peak = max(float(density.max()), _FAINTEST_PEAK / density.size)
    return (np.clip(np.nan_to_num(density / peak), 0, 1) * 255).astype(np.uint8)


def _caption(picture: Image, lines: list[str], colour: tuple[int, int, int]) -> None:
    font, top = cv2.FONT_HERSHEY_SIMPLEX, 0
    for line in lines:
        text = line.encode('ascii', 'replace').decode()  # The font has no other letters.
        fitting = 0.9 * picture.shape[1] / cv2.getTextSize(text, font, 1, 2)[0][0]
        scale = max(0.3, min(fitting, max(0.4, min(picture.shape[:2]) / 500)))
        thickness = max(1, round(2 * scale))
        (width, height), _ = cv2.getTextSize(text, font, scale, thickness)
        margin = height // 2
        picture[top : top + height + 2 * margin, : width + 2 * margin] //= 4
        corner = (margin, top + margin + height)
        cv2.putText(picture, text, corner, font, scale, colour, thickness, cv2.LINE_AA)
        top += height + 2 * margin
