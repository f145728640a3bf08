"""Moved to `pairing`."""

from mesa_vision.camera.pairing import frozen_side

__all__ = ['frozen_side']
