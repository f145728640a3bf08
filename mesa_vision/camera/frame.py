"""One moment seen by one or two cameras, live or recorded."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from mesa_vision.camera.calibration import Calibration

Image = NDArray[Any]
"""Pixels as OpenCV holds them: (h, w) grey or (h, w, 3) BGR, at their own bit depth."""

View = Callable[[], Image]
"""Decodes one camera's image on each call, or raises InputError."""


@dataclass(frozen=True)
class Frame:
    """Views are decoded on demand, so frames are cheap to list, skip and hand to a worker."""

    left: View | None
    right: View | None = None
    name: str = ''
    stamp_ns: int | None = None
    left_calibration: Calibration | None = None
    right_calibration: Calibration | None = None
    depth: View | None = None
    """Metres along the optical axis, as float32 with NaN holes. It shows what the left view
    shows, perhaps at another resolution."""
    frame_id: str = ''
    """The left camera's optical frame, as its header names it."""
    rotation: int = 0
    """Degrees clockwise by which the views and calibrations were turned away from `frame_id`."""
    source: str = ''
    """The image, folder, video or bag, as the user named it."""
    recorded_ns: int | None = None
    """When a bag's recorder received the left image, by the recorder's clock."""
    topic: str = ''
    """The bag's topic of the left image."""
    why_no_depth: str = ''
    """The cause, if the camera sends depth that cannot be used."""
    frozen: str = ''
    """'left' or 'right', if that image repeats the previous one while the other has changed."""

    @classmethod
    def of(cls, left: Image | None, right: Image | None = None, **fields: Any) -> Frame:
        """Wrap images that are already decoded."""
        views = [None if image is None else partial(np.asarray, image) for image in (left, right)]
        return cls(views[0], views[1], **fields)

    def decoded(self) -> Frame:
        """A copy whose views hold their pixels. Raises InputError if one cannot be decoded."""
        left, right, depth = (
            partial(np.asarray, view()) if view else None
            for view in (self.left, self.right, self.depth)
        )
        return replace(self, left=left, right=right, depth=depth)

    @property
    def stamp(self) -> float | None:
        """The time in seconds."""
        return None if self.stamp_ns is None else self.stamp_ns / 1e9


class SharedView:
    """A view that is decoded once, however many models and threads ask for it."""

    def __init__(self, view: View) -> None:
        self._view, self._lock = cache(view), threading.Lock()

    def __call__(self) -> Image:
        with self._lock:
            return self._view()


def decoded_once(frame: Frame) -> Frame:
    """The same frame. It keeps each image from the first time that it is asked for."""
    left, right, depth = (
        SharedView(view) if view and not isinstance(view, SharedView) else view
        for view in (frame.left, frame.right, frame.depth)
    )
    return replace(frame, left=left, right=right, depth=depth)
