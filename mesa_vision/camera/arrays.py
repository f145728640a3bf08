"""Moved to `pixels`."""

from mesa_vision.camera.pixels import as_frame, as_frames

__all__ = ['as_frame', 'as_frames']
