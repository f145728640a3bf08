"""Every setting of the DINOv2 encoder."""

# The backbone. Saved models depend on these.
STRIDE = 7
"""Half a patch: each token gives 2×2 points."""
DEPTHS = 3, 6
"""Tokens are read after this many blocks. Early ones serve plain objects, and late ones people."""
TILE = 16
"""The most tokens along a side of a tile. Attention does not reach beyond a tile."""
LEVELS = 16
"""Normalised tokens are kept as bytes, in this many steps to a standard deviation."""
KNOTS = -7.0, -5.0, -3.5, -2.5, -1.5, 0.0, 2.0
"""The heads' outputs at which the MESA learner sets a weight."""
REACH = 4

# The working scale.
GAP_PIXELS, OBJECT_PIXELS = 22.0, 8.0
"""Neighbouring dots are put at least this far apart, and objects made at least this wide."""
TOKENS = 1000, 4000
"""The fewest and the most for an image."""
TOKENS_PER_DOT = 30
"""Images with very many dots may exceed that."""
LARGEST_SCALE = 2.5

# Augmentation.
COPIES = 224
MOST_EFFORT = 2.5
"""`COPIES` is for 16 images. It grows with the root of their number, up to this many times."""
COPY_SIDES = range(24, 33)
"""In tokens. They give tiles of all the sizes that images are cut into."""

# The heads.
COMPONENTS = 256
"""The tokens are reduced to this many principal components."""
COMPONENT_TOKENS = 6000
WIDTH, MANY_DOTS = 64, 4000
"""The channels of the first layer, which are doubled for more dots than this."""
STEPS = 1800, 4000
"""The fewest and the most. They grow with the root of the number of dots."""
BATCH, WINDOW = 6, 12
"""Each step takes this many windows, of this many tokens a side."""
RATE, DECAY = 0.005, 1.0
HASTE = 14
"""The rate of evened steps, in units of `RATE`."""
SPREAD = 1.0
"""The σ of the target, in points."""
BOX, BOX_WEIGHT = 9, 3.0
"""The side of the loss's boxes, in points, and their weight beside the Poisson loss."""

# The MESA learner, and familiarity.
START = 0.0, 0.6, 1.05, 1.05, 1.05, 1.05, 1.05
"""The weight that λ pulls each knot to. The faintest responses are mostly the background's."""
REGULARISATIONS = 0.02, 0.08
WHOLE_IMAGES, WHOLE_SIDE, WHOLE_WEIGHT = 16, 80, 2
"""The most unchanged images that it sees, their most tokens a side, and how often each counts."""
STORED_PATCHES = 1600
QUERIED_PATCHES = 300
FAINT_KNOTS, FEW_OBJECTS = 3, 3
"""The responses that count as faint, and the count below which their share says little."""
FOLD_EXCESS = 1.25
"""One head, taught by three folds, errs about this many times as much as the mean of all four."""
