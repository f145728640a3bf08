"""The pixel features that a density can be learnt over."""
