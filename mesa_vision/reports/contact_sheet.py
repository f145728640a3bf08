"""One picture of a few captioned frames, spread evenly over a stream of any length."""

from __future__ import annotations

from matplotlib.figure import Figure

from mesa_vision.camera.frame import Image, View
from mesa_vision.reports.pictures import Picture

ROWS, COLUMNS = 2, 4
TILE = 300
"""The longer side of each frame, in pixels."""


class ContactSheet:
    """Keeps every nth frame, and doubles n whenever that is too many."""

    def __init__(self) -> None:
        self._kept: list[tuple[Image, str]] = []
        self._seen, self._stride = 0, 1

    def add(self, view: View, caption: str) -> None:
        """Take the next frame. It is decoded only if it is kept."""
        if self._seen % self._stride == 0:
            self._kept.append((Picture(view(), TILE).pixels, caption))
        self._seen += 1
        if len(self._kept) > 8 * ROWS * COLUMNS:
            self._kept, self._stride = self._kept[::2], 2 * self._stride

    def figure(self) -> Figure:
        """The sheet of the frames so far."""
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
