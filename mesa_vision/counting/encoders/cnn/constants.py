"""Every setting of the network."""

# The network.
OBJECT_PIXELS, STRIDE = 13.0, 4
LAYERS = ((24, 4, 2, 1), (32, 3, 1, 1), (64, 4, 2, 1), (64, 3, 1, 1), (64, 3, 1, 2), (64, 3, 1, 1))
"""Channels, kernel, stride and dilation. A layer that keeps the shape adds to its input."""
REACH = 16
HEAD_SCALE = 0.02
TURNS = 4
"""The most mirror images that a trained network averages over."""

# Its training.
STEPS = 800, 7000
"""The fewest and the most."""
BATCH, CROP_SIDE = 12, 20
RATE, DECAY = 0.03, 0.07
SPREAD = 0.14
"""The σ of the target, in object widths."""

# Augmentation.
BRIGHTNESS, CAST = 0.8, 0.15
CONTRAST, CONTRAST_IN_GREY = 0.6, 0.2
"""Where intensity is the only plane, its contrast is evidence that is best left more alone."""
GREY_SHARE, BURNT_OUT_SHARE = 0.1, 0.15
CROWD_DOTS = 1000
"""With more dots than these to learn from, overlaid crowds no longer help."""

# The MESA learner.
REGULARISATIONS = 1e-7, 1e-6, 1e-5, 1e-4
COPIES = 16, 128
