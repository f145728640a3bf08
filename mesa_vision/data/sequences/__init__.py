"""Frames in order, with the kind of room that each was taken in."""
