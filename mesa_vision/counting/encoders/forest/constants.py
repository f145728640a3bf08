"""Every setting of the forest."""

# The filter bank. Saved forests depend on these.
FINE = 1.0
"""The σ of the finest filters, in pixels. Their responses are then averaged over each point."""
SCALES = (0.8, 1.6, 3.2)
"""The σ of the others, in points."""
MARGIN = 8
"""How many points away a tree may look."""
EDGE = 5
"""How many points from the border of the image a tree can tell that it is near it."""
SURROUND = 13
"""A point is compared with the darkest and the brightest in a square of this many points."""
REACH = MARGIN + 13
BLOCK = 1024
"""Points that go through all the trees together, while they are in the cache."""

# The working scale.
OBJECT_PIXELS, STRIDE = 9.0, 2
FLAT = 0.1
"""Nothing is counted where the contrast is below this share of that at the faintest dots."""

# Boosting.
LEVELS = 6
RATE = 0.2
TRIES = 12
"""Questions tried, at random, for each level of a tree."""
BINS = 32
SHRINKAGE = 20.0
"""Each leaf's value is as if it held this many more points, with nothing left to explain."""
SPREAD = 0.22
"""The σ of the trees' target, in object widths."""
TREES, POINTS, OFFSETS = 32, 60_000, 30
"""Up to 2,000 dots. All three grow with more."""

# Augmentation.
COPIES = 32
"""The fewest copies that the trees' points are drawn from. Every image gives at least one."""
BRIEF_SHARE = 0.5
"""A brief training takes this share of the copies and of the points."""
COPY_POINTS = 256**2
"""Larger copies are cropped."""
CROWD_DOTS = 250
"""With more dots than these to learn from, overlaid crowds no longer help."""

# The MESA learner.
REGULARISATIONS = 1e-5, 3e-5, 1e-4
"""The first is tried only with a few images. With more, it corrects the trees too little."""
FEW_IMAGES = 4
LEARNER_COPIES = 16, 96
CELL_WINDOWS = (8,)
LEAF_VISITS = 3e7
"""Points times trees, over all of the learner's copies. It grows as the trees do."""
