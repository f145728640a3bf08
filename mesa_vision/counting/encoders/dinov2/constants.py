"""Every setting of the DINOv2 encoder."""

from typing import NamedTuple


class Viewing(NamedTuple):
    """One way of looking at an image. Saved models depend on the first three fields."""

    depths: tuple[int, ...]
    """Tokens are read after this many blocks. Early ones know textures, and late ones things."""
    tile: int
    """The most tokens along a side of a tile. Attention does not reach beyond a tile."""
    spread: float
    """The σ of the heads' target, in points."""
    box: int
    """The side of the loss's boxes, in points."""
    fewest_steps: int
    """The fewest steps of a full training."""
    dropout: float
    """The share of a head's inputs that each step hides."""


TILES, WHOLE = 'tiles', 'whole'
VIEWS = {
    # Many small objects need many tokens, which only a few blocks on small tiles make affordable.
    TILES: Viewing((3, 6), 16, 1.0, 9, 1800, 0.0),
    # A few large ones need the whole view and every block. Nobody dots them twice at one spot.
    WHOLE: Viewing((6, 9, 12), 44, 2.3, 19, 1200, 0.2),
}

# The backbone. Saved models depend on these.
STRIDE = 7
"""Half a patch: each token gives 2×2 points."""
LEVELS = 16
"""Normalised tokens are kept as bytes, in this many steps to a standard deviation."""
REACH = 4

# The working scale.
GAP_PIXELS, OBJECT_PIXELS = 22.0, 8.0
"""In tiles, neighbouring dots are put at least this far apart, and objects made this wide."""
TOKENS = 1000, 4000
"""The fewest and the most for an image in tiles."""
TOKENS_PER_DOT = 30
"""Images with very many dots may exceed that."""
LARGEST_SCALE = 2.5
WHOLE_GAP_PIXELS = 42.0
"""In the whole view, neighbouring dots are put this far apart, as far as `WHOLE_TOKENS` allow."""
WHOLE_TOKENS = 450, 750

# Augmentation.
COPIES = 224
MOST_EFFORT = 2.5
"""`COPIES` is for 16 images. It grows with the root of their number, up to this many times."""
COPY_SIDES = range(24, 33)
"""The sides of copies in tokens. They give tiles of all the sizes that images are cut into."""
BRIEF_COPIES, FEWEST_COPIES = 5, 32
"""A brief training makes this many copies of each image, and at least the second number in all."""

# The heads.
COMPONENTS = 256
"""The tokens are reduced to this many principal components."""
COMPONENT_TOKENS = 6000
WIDTH, MANY_DOTS = 64, 4000
"""The channels of the first layer, which are doubled for more dots than the second number."""
MOST_STEPS = 4000
"""The steps grow with the root of the number of dots, up to this many."""
BATCH, WINDOW = 6, 12
"""Each step takes this many windows, of this many tokens a side."""
BRIEF_BATCH, BRIEF_STEPS = 3, 300
BOX_WEIGHT = 3.0
"""The weight of the error in boxes, beside the Poisson loss. At twice this, rare classes fade."""
RATE, DECAY = 0.005, 1.0
MUON_RATE = 14
"""The learning rate of the orthogonalised updates, as a multiple of Adam's."""

# The MESA learner, and familiarity.
REGULARISATIONS = 0.02, 0.08
CELL = 4
"""The learner's boxes lie on the edges of cells of this many points."""
WHOLE_IMAGES, WHOLE_WEIGHT = 32, 2
"""The most unchanged images that the learner sees, and how often each counts beside a crop."""
STORED_PATCHES = 1600
QUERIED_PATCHES = 300
FOLD_EXCESS = 1.25
"""One head, taught by three folds, errs about this many times as much as the mean of all four."""
