"""The one way in which a counter gets its weights: from the MESA learner, over all features."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mesa_vision.counting.encoders.base import Encoder, Trainer, Weights
from mesa_vision.counting.mesa.cells import pooled
from mesa_vision.counting.mesa.learner import WHOLE_IMAGE, Example, Learner
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import TrainingSet

EPSILON = 0.02
"""How near to the least objective the learner comes. Any nearer does not lower the test error."""


def fit(
    trainer: Trainer, data: TrainingSet, sigma: float, regularisations: Sequence[float], solver: str
) -> tuple[Encoder, list[Weights]]:
    """Learn an encoder, then its weights for each λ. `sigma` is the ground truth's, in points.

    An encoder that was trained to give a density brings weights of its own. λ pulls towards those
    instead of towards 0, so the learner is given what they leave of the truth.
    """
    encoder, start = trainer.learn(data)
    examples = learner_examples(trainer, encoder, start, data, sigma)
    learner = Learner(examples, solver, data.on_round)
    return encoder, [(start + learner.fit(r, EPSILON)).astype(np.float32) for r in regularisations]


def learner_examples(
    trainer: Trainer, encoder: Encoder, start: Weights, data: TrainingSet, sigma: float
) -> list[Example]:
    """Pool augmented copies over cells, with the truth that the starting weights leave."""
    side, whole = trainer.cell_side(data), []
    for index, (encoding, copy) in enumerate(trainer.examples(encoder, data)):
        data.on_round(Round('features', index))
        cells = encoding.cells(side)
        left = pooled(copy.truth(sigma, data.leak), side) - cells.density(start.astype(float))
        whole.append(Example(cells, left))
    # One box for a whole image says little about thousands of weights. Windows add more.
    return [e._replace(window=w) for w in (WHOLE_IMAGE, *trainer.windows) for e in whole]
