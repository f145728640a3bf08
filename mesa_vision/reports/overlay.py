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
"""The hottest colour stands for the density's peak, but never for less than the density of this
many objects spread evenly over the picture. Otherwise an empty scene's noise would look hot."""
WHITE, AMBER = (255, 255, 255), (0, 190, 255)
_CLASS_COLOURS = (
    (60, 130, 255),
    (255, 200, 70),
    (110, 230, 90),
    (240, 110, 255),
    (70, 240, 250),
    (255, 130, 140),
    (90, 70, 240),
    (200, 240, 150),
)

Colour = tuple[int, int, int]


def class_colour(index: int) -> Colour:
    """The BGR colour of a model's class, by its place among the model's classes."""
    return _CLASS_COLOURS[index % len(_CLASS_COLOURS)]


def class_densities(count: Count) -> NDArray[np.float32]:
    """What `overlay` should draw: the density, or a stack of them if there are several classes."""
    if len(count.classes) < 2:
        return count.grid
    return np.stack([each.grid for each in count.classes.values()])


def count_overlay(image: Image, count: Count) -> Image:
    """The density over its image as bgr8, with the points, the counts and any doubt."""
    colour, lines = WHITE if count.status == OK else AMBER, []
    if count.status == NO_VIEW:
        picture = overlay(image, np.zeros((1, 1)))
    else:
        picture = overlay(image, class_densities(count))
        for point in count.points:
            radius = max(2, min(round(point.size / 2), 8))
            cv2.circle(picture, (round(point.x), round(point.y)), radius, WHITE, 1, cv2.LINE_AA)
        lines.append((count_text(count.total, count.low, count.high), colour))
        if len(count.classes) > 1:
            for index, (name, own) in enumerate(count.classes.items()):
                lines.append((f'{name} {count_text(own, own.low, own.high)}', class_colour(index)))
    if count.status != OK:
        doubt = ': '.join(filter(None, [count.status.replace('_', ' '), count.reason]))
        lines.append((doubt, colour))
    _caption(picture, lines)
    return picture


def count_text(total: float, low: float, high: float) -> str:
    """A count, and its interval if it has one."""
    return f'{total:.1f}' + ('' if math.isnan(low) else f' ({low:.1f} to {high:.1f})')


def overlay(image: Image, density: NDArray[np.floating]) -> Image:
    """Tint the image where the density is high, as bgr8.

    The density covers the whole image, at any resolution. Of a stack with one for each class,
    the highest at each place gives it the colour of its class.
    """
    # The image gives up its own colours, which would be mistaken for heat.
    picture = to_bgr8(cv2.cvtColor(to_bgr8(image), cv2.COLOR_BGR2GRAY))
    size = picture.shape[1], picture.shape[0]
    if density.ndim == 2:
        heat = cv2.resize(heat_map(density), size)
        colours = cv2.applyColorMap(128 + heat // 2, cv2.COLORMAP_INFERNO)
    else:
        heats = np.stack([heat_map(each) for each in density])
        palette = np.array([class_colour(index) for index in range(len(heats))], np.uint8)
        heat = cv2.resize(heats.max(axis=0), size)
        colours = cv2.resize(palette[density.argmax(axis=0)], size)
    weight = np.sqrt(heat * np.float32(OPACITY**2 / 255))
    return cv2.blendLinear(picture, colours, 1 - weight, weight)


def heat_map(density: NDArray[np.floating]) -> Image:
    """The density in 8 bits, with 255 at its peak unless that is faint."""
    peak = max(float(density.max()), _FAINTEST_PEAK / density.size)
    return (np.clip(np.nan_to_num(density / peak), 0, 1) * 255).astype(np.uint8)


def _caption(picture: Image, lines: list[tuple[str, Colour]]) -> None:
    font, top = cv2.FONT_HERSHEY_SIMPLEX, 0
    usual = max(0.4, min(picture.shape[:2]) / max(500, 200 * len(lines)))
    for line, colour in lines:
        text = line.encode('ascii', 'replace').decode()  # The font has no other letters.
        fitting = 0.9 * picture.shape[1] / cv2.getTextSize(text, font, 1, 2)[0][0]
        scale = max(0.3, min(fitting, usual))
        thickness = max(1, round(2 * scale))
        (width, height), _ = cv2.getTextSize(text, font, scale, thickness)
        margin = height // 2
        picture[top : top + height + 2 * margin, : width + 2 * margin] //= 4
        corner = (margin, top + margin + height)
        cv2.putText(picture, text, corner, font, scale, colour, thickness, cv2.LINE_AA)
        top += height + 2 * margin
