"""Lempitsky and Zisserman's learner: minimise w'w + λ Σ MESA(w'x, truth) by cutting planes."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.mesa.cells import Cells, Doubles
from mesa_vision.counting.mesa.distance import worst_signs
from mesa_vision.counting.mesa.qp import PROGRAMS
from mesa_vision.counting.progress import OnRound, Round

logger = logging.getLogger(__name__)
EPSILON = 0.01
LEAST_SLACK = 2.0
"""ε is a share of at least this many objects, or a near-perfect fit would never be done."""
MOST_ROUNDS = 500
MOST_SLACKS = 32
"""Beyond this many images, several share a slack, and a cut sums one box from each of them.
The optimum is the same, and the program stays small however many images there are."""
WHOLE_IMAGE = 2**30


class Example(NamedTuple):
    """An image's features and its ground-truth density, on one grid of cells."""

    cells: Cells
    truth: Doubles
    window: int = WHOLE_IMAGE
    """Each window of at most this many cells a side counts as an image, with a box of its own."""

    def residual(self, weights: Doubles) -> Doubles:
        return np.asarray(self.cells.density(weights) - self.truth)


class Learner:
    """Fits weights for one λ after another, keeping its cuts in between."""

    def __init__(
        self, examples: Sequence[Example], solver: str = 'dense', on_round: OnRound | None = None
    ) -> None:
        self.groups = [examples[i::MOST_SLACKS] for i in range(min(len(examples), MOST_SLACKS))]
        self.program = PROGRAMS[solver](examples[0].cells.features, len(self.groups))
        self.on_round = on_round
        self.rounds = 0

    def fit(self, regularisation: float, epsilon: float = EPSILON) -> Doubles:
        """Return weights whose objective is within a share `epsilon` of the least."""
        for _ in range(MOST_ROUNDS):
            # Solve with the boxes found so far.
            weights, slacks = self.program.solve(regularisation)
            objective = float(weights @ weights + regularisation * slacks.sum())
            self.rounds += 1
            if self.on_round:
                cuts = len(self.program.bounds)
                self.on_round(Round('cuts', self.rounds, regularisation, cuts, objective))

            # Find each image's worst box of each sign, and keep those that exceed its slack.
            allowed = slacks + epsilon * np.maximum(slacks, LEAST_SLACK) + 1e-4
            violated = [
                (owner, signs)
                for owner, group in enumerate(self.groups)
                for signs in _worst(group, weights, allowed[owner])
            ]
            if not violated:
                return weights
            self._cut(violated)
        logger.warning(
            'The MESA learner did not converge in %d rounds at λ = %g, so its weights are rough.',
            MOST_ROUNDS,
            regularisation,
        )
        return weights

    def _cut(self, found: Sequence[tuple[int, Sequence[NDArray[np.float32]]]]) -> None:
        """Add Σ sign * (w'x - truth) <= slack, summed over each set of boxes."""
        rows, bounds = np.zeros((len(found), len(self.program.weights))), np.zeros(len(found))
        for j, (owner, boxes) in enumerate(found):
            for example, signs in zip(self.groups[owner], boxes):
                rows[j] += example.cells.signed_sum(signs)
                bounds[j] += np.vdot(signs, example.truth)
        self.program.add(rows, bounds, np.array([owner for owner, _ in found]))


def _worst(
    group: Sequence[Example], weights: Doubles, allowed: float
) -> list[Sequence[NDArray[np.float32]]]:
    """Take each image's worst box, and each one's worst of the other sign, if they are too bad."""
    residuals = [example.residual(weights) for example in group]
    marks = [worst_signs(residual, each.window) for residual, each in zip(residuals, group)]
    return [boxes for boxes in zip(*marks) if sum(map(np.vdot, boxes, residuals)) > allowed]
