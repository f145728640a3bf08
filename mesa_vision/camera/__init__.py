"""Frames, image messages, stereo pairing and depth."""
