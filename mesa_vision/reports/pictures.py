"""Images brought to the size of a page, with dots and boxes drawn on them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image, View
from mesa_vision.camera.pixels import to_8_bits, to_bgr8
from mesa_vision.counting.mesa.distance import Box
from mesa_vision.reports.overlay import Colour, overlay
from mesa_vision.reports.page import data_uri

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIDE = 900
ROWS, COLUMNS, TILE = 2, 4, 300
"""Of a contact sheet. `TILE` is the longer side of each frame, in pixels."""
DOT_COLOUR, BOX_COLOUR, BLACK = (80, 255, 80), (255, 255, 0), (0, 0, 0)
_FRACTION_BITS = 4


def stretched(image: Image) -> Image:
    """In 8 bits. A deeper image often uses little of its range, so its contrast is raised."""
    if image.dtype == np.uint8 or image.min() == image.max():
        return to_8_bits(image)
    return cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


class Canvas:
    """A copy of an image to draw on. Positions are given in the pixels of the original."""

    def __init__(self, image: Image, side: int = SIDE) -> None:
        size = np.array(image.shape[1::-1])
        width, height = np.maximum(1, np.rint(size * side / size.max())).astype(int).tolist()
        method = cv2.INTER_AREA if side < size.max() else cv2.INTER_LINEAR
        small = cv2.resize(image, (width, height), interpolation=method)
        self.pixels = to_bgr8(stretched(small))
        self.scale = np.array([width, height]) / size

    def with_dots(self, dots: NDArray[np.floating], fill: Colour = DOT_COLOUR) -> Canvas:
        """Mark each dot, the smaller the more there are."""
        room = np.sqrt(self.pixels[..., 0].size / max(1, len(dots)))
        radius = np.clip(room / 8, 1, 5)
        centres = np.rint(((dots + 0.5) * self.scale - 0.5) * 2**_FRACTION_BITS).astype(int)
        for colour, size in (BLACK, 1.4 * radius), (fill, radius):
            fine = round(size * 2**_FRACTION_BITS)
            for centre in centres.tolist():
                cv2.circle(self.pixels, centre, fine, colour, -1, cv2.LINE_AA, _FRACTION_BITS)
        return self

    def with_density(self, density: NDArray[np.floating]) -> Canvas:
        """Tint by a density that covers the image."""
        self.pixels = overlay(self.pixels, density)
        return self

    def with_mask(self, mask: NDArray[np.bool_] | None) -> Canvas:
        """Darken what is not counted."""
        if mask is not None:
            size = self.pixels.shape[1::-1]
            inside = cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
            self.pixels[inside == 0] //= 3
        return self

    def with_part(self, part: tuple[float, float, float, float] | None) -> Canvas:
        """Darken all but a rectangle of (left, top, right, bottom)."""
        if part is None:
            return self
        corners = np.rint((np.reshape(part, (2, 2)) + 0.5) * self.scale).clip(0).astype(int)
        (left, top), (right, bottom) = corners
        inside = np.zeros(self.pixels.shape[:2], bool)
        inside[top:bottom, left:right] = True
        return self.with_mask(inside)

    def with_box(self, box: Box) -> Canvas:
        """Outline a box, unless it is empty."""
        if box.left == box.right:
            return self
        corners = np.array([[box.left, box.top], [box.right, box.bottom]]) * self.scale
        inside = np.clip(corners, 2, np.array(self.pixels.shape[1::-1]) - 3).astype(int).tolist()
        for colour, thickness in (BLACK, 6), (BOX_COLOUR, 3):
            cv2.rectangle(self.pixels, inside[0], inside[1], colour, thickness)
        return self

    def uri(self) -> str:
        """The picture as the source of an <img>."""
        _, content = cv2.imencode('.jpg', self.pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])
        return data_uri('jpeg', content.tobytes())


class ContactSheet:
    """One picture of a few captioned frames, spread evenly over a stream of any length.

    It keeps every nth frame, and doubles n whenever that is too many.
    """

    def __init__(self) -> None:
        self._kept: list[tuple[Image, str]] = []
        self._seen, self._stride = 0, 1

    def add(self, view: View, caption: str) -> None:
        """Take the next frame. It is decoded only if it is kept."""
        if self._seen % self._stride == 0:
            self._kept.append((Canvas(view(), TILE).pixels, caption))
        self._seen += 1
        if len(self._kept) > 8 * ROWS * COLUMNS:
            self._kept, self._stride = self._kept[::2], 2 * self._stride

    def figure(self) -> Figure:
        """The sheet of the frames so far."""
        from matplotlib.figure import Figure

        count = min(len(self._kept), ROWS * COLUMNS)
        shown = [self._kept[int((i + 0.5) * len(self._kept) / count)] for i in range(count)]
        tallest = max((len(pixels) for pixels, _ in shown), default=TILE)
        figure = Figure((COLUMNS * (TILE + 10) / 100, ROWS * (tallest + 55) / 100), dpi=100)
        figure.subplots_adjust(left=0.005, right=0.995, bottom=0.01, wspace=0.03)
        figure.subplots_adjust(top=1 - 45 / figure.bbox.height, hspace=50 / tallest)  # Captions.
        for index, (pixels, caption) in enumerate(shown):
            axes = figure.add_subplot(ROWS, COLUMNS, index + 1)
            axes.imshow(pixels[..., ::-1])
            axes.set_title(caption, loc='left', fontsize=9, parse_math=False)
            axes.set_axis_off()
        return figure
