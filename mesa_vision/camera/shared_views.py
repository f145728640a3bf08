"""Moved to `frame`."""

from mesa_vision.camera.frame import decoded_once

__all__ = ['decoded_once']
