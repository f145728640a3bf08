"""Frames whose views are decoded once, however many models and threads ask for them."""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import cache
from typing import Any

from mesa_vision.camera.frame import Frame, Image, View


def decoded_once(frame: Frame) -> Frame:
    """The same frame. It keeps each image from the first time that it is asked for."""
    views = {name: getattr(frame, name) for name in ('left', 'right', 'depth')}
    changes: dict[str, Any] = {name: _kept(view) for name, view in views.items() if view}
    return replace(frame, **changes)


def _kept(view: View) -> View:
    lock, cached = threading.Lock(), cache(view)

    def image() -> Image:
        with lock:
            return cached()

    return image
