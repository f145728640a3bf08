"""Lempitsky and Zisserman's learner: minimise w'w + λ Σ MESA(w'x, truth) by cutting planes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mesa_vision.counting.mesa.cells import Cells, Floats
from mesa_vision.counting.mesa.distance import Box, worst_boxes
from mesa_vision.counting.mesa.qp import PROGRAMS
from mesa_vision.counting.progress import OnRound, Round, ignore

EPSILON = 0.01
LEAST_SLACK = 2.0
"""ε is a share of at least this many objects, or a near-perfect fit would never be done."""
FIRST_BOXES = 20
MOST_ROUNDS = 500
MOST_SLACKS = 32
"""Beyond this many images, several share a slack, and a cut sums one box from each of them.
The optimum is the same, and the program stays small however many images there are."""


class Example(NamedTuple):
    """An image's features and its ground-truth density, on one grid."""

    cells: Cells
    truth: Floats

    def residual(self, weights: Floats) -> Floats:
        return np.asarray(self.cells.density(weights) - self.truth)


class Learner:
    """Fits weights for one λ after another, keeping its cuts in between."""

    def __init__(
        self,
        examples: Sequence[Example],
        solver: str = 'dense',
        seed: int = 0,
        on_round: OnRound = ignore,
    ) -> None:
        self.groups = [examples[i::MOST_SLACKS] for i in range(min(len(examples), MOST_SLACKS))]
        self.program = PROGRAMS[solver](examples[0].cells.features, len(self.groups))
        self.on_round = on_round
        self.rounds = 0
        random = np.random.default_rng(seed)
        owners = random.integers(len(self.groups), size=FIRST_BOXES)
        self._cut([(i, [_random_box(e, random) for e in self.groups[i]]) for i in owners])

    def fit(self, regularisation: float, epsilon: float = EPSILON) -> Floats:
        """Return weights whose objective is within a share `epsilon` of the least."""
        if regularisation == 0:
            return np.zeros_like(self.program.weights)
        for _ in range(MOST_ROUNDS):
            # Solve with the boxes found so far.
            weights, slacks = self.program.solve(regularisation)
            objective = float(weights @ weights + regularisation * slacks.sum())
            self.rounds += 1
            cuts = len(self.program.bounds)
            self.on_round(Round('cuts', self.rounds, regularisation, cuts, objective))

            # Find each image's worst box of each sign, and keep those that exceed its slack.
            allowed = slacks + epsilon * np.maximum(slacks, LEAST_SLACK) + 1e-4
            violated = [
                (i, boxes)
                for i, group in enumerate(self.groups)
                for boxes in _worst(group, weights, allowed[i])
            ]
            if not violated:
                break
            self._cut(violated)
        return weights

    def _cut(self, found: Sequence[tuple[int, Sequence[Box]]]) -> None:
        """Add Σ sign * (w'x - truth) <= slack, summed over each set of boxes."""
        rows, bounds = np.zeros((len(found), len(self.program.weights))), np.zeros(len(found))
        for j, (owner, boxes) in enumerate(found):
            for (cells, truth), box in zip(self.groups[owner], boxes):
                sign = np.sign(box.excess)
                rows[j] += sign * cells.box_sum(box)
                bounds[j] += sign * truth[box.top : box.bottom, box.left : box.right].sum()
        self.program.add(rows, bounds, np.array([owner for owner, _ in found]))


def _worst(group: Sequence[Example], weights: Floats, allowed: float) -> list[Sequence[Box]]:
    """Take each image's worst box, and each one's worst of the other sign, if they are too bad."""
    floor = allowed if len(group) == 1 else 0.0
    pairs = [
        sorted(worst_boxes(example.residual(weights), floor), key=lambda box: -abs(box.excess))
        for example in group
    ]
    return [boxes for boxes in zip(*pairs) if sum(abs(box.excess) for box in boxes) > allowed]


def _random_box(example: Example, random: np.random.Generator) -> Box:
    (top, bottom), (left, right) = (sorted(random.integers(n, size=2)) for n in example.truth.shape)
    return Box(top, left, bottom + 1, right + 1, -1.0)  # with w = 0, every box is short
