"""Accuracy and speed, each beside its peer."""
