"""The quadratic program over the cuts found so far, and its two solvers.

    minimise    w'w + regularisation * sum(slacks)
    subject to  rows[j]'w - bounds[j] <= slacks[owners[j]]    for each cut j

Each slack starts with the cut of the empty box, which keeps it from going below 0.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.mesa.active_set import minimise_nonnegative
from mesa_vision.counting.mesa.cells import Doubles

PATIENCE = 8
"""Solutions in which a cut may play no part before it is dropped."""


class Program:
    """Holds the cuts, and the last solution to start the next from."""

    def __init__(self, features: int, slacks: int) -> None:
        self.rows = np.zeros((slacks, features))
        self.bounds = np.zeros(slacks)
        self.owners = np.arange(slacks)
        self.multipliers = np.zeros(slacks)
        self.idle = np.zeros(slacks, int)
        self.weights = np.zeros(features)
        self.slacks = np.zeros(slacks)

    def add(self, rows: Doubles, bounds: Doubles, owners: NDArray[Any]) -> NDArray[np.intp]:
        """Add cuts and drop those long idle. Return the old positions of the ones kept."""
        self.idle = np.where(self.multipliers > 1e-6 * self.multipliers.max(), 0, self.idle + 1)
        self.idle[: len(self.slacks)] = 0
        kept = np.flatnonzero(self.idle <= PATIENCE)
        self.rows = np.concatenate([self.rows[kept], rows])
        self.bounds = np.concatenate([self.bounds[kept], bounds])
        self.owners = np.concatenate([self.owners[kept], owners])
        self.multipliers = np.concatenate([self.multipliers[kept], np.zeros(len(rows))])
        self.idle = np.concatenate([self.idle[kept], np.zeros(len(rows), int)])
        return kept

    def solve(self, regularisation: float) -> tuple[Doubles, Doubles]:
        """Return the weights, and the smallest slacks that satisfy every cut with them."""
        self._optimise(regularisation)
        self.slacks = np.zeros(len(self.slacks))
        np.maximum.at(self.slacks, self.owners, self.rows @ self.weights - self.bounds)
        return self.weights, self.slacks

    def _optimise(self, regularisation: float) -> None:
        raise NotImplementedError


class DenseProgram(Program):
    """Solves the dual, whose size is the number of cuts, by a warm-started active-set method.

    The dual minimises |rows'a|^2 / 4 + bounds'a over multipliers a >= 0 that sum to the
    regularisation for each slack. Those sums go into an augmented Lagrangian, whose own
    multipliers are the slacks. That leaves only a >= 0.
    """

    def __init__(self, features: int, slacks: int) -> None:
        super().__init__(features, slacks)
        self.gram = np.zeros((slacks, slacks))

    def add(self, rows: Doubles, bounds: Doubles, owners: NDArray[Any]) -> NDArray[np.intp]:
        kept = super().add(rows, bounds, owners)
        old = len(kept)
        gram = np.empty((len(self.rows), len(self.rows)))
        gram[:old, :old] = self.gram[kept][:, kept]
        gram[old:] = rows @ self.rows.T / 2
        gram[:old, old:] = gram[old:, :old].T
        self.gram = gram
        return kept

    def _optimise(self, regularisation: float) -> None:
        penalty = 1e4 * (1 + self.slacks.max()) / regularisation
        hessian = self.gram + penalty * (self.owners[:, None] == self.owners)
        slacks = self.slacks
        for _ in range(20):
            linear = self.bounds + slacks[self.owners] - penalty * regularisation
            minimise_nonnegative(hessian, linear, self.multipliers, 1e-6)
            surplus = np.bincount(self.owners, self.multipliers) - regularisation
            slacks = slacks + penalty * surplus
            if np.abs(surplus).max() < 1e-4 * regularisation:
                break
        self.weights = -0.5 * self.multipliers @ self.rows


class OsqpProgram(Program):
    """Hands the primal to OSQP, starting from the last solution."""

    def _optimise(self, regularisation: float) -> None:
        import osqp
        from scipy import sparse

        # The best weights are a mix of the cuts, of which there are often far fewer than features.
        basis, rows = np.linalg.qr(self.rows.T)
        features, slacks = len(rows), len(self.slacks)
        # In units that give the objective a slope of 1 in each slack, whatever the regularisation.
        unit = np.sqrt(regularisation)
        solver = osqp.OSQP()
        solver.setup(
            P=sparse.diags(np.repeat([2.0, 0.0], [features, slacks]), format='csc'),
            q=np.repeat([0.0, 1.0], [features, slacks]),
            A=sparse.csc_matrix(np.hstack([rows.T * unit, -np.eye(slacks)[self.owners]])),
            l=np.full(len(self.bounds), -np.inf),
            u=self.bounds,
            eps_abs=1e-4,
            eps_rel=1e-4,
            verbose=False,
        )
        solver.warm_start(
            x=np.concatenate([self.weights @ basis / unit, self.slacks]),
            y=self.multipliers / regularisation,
        )
        solution = solver.solve(raise_error=False)
        self.weights = basis @ solution.x[:features] * unit
        self.multipliers = solution.y * regularisation


PROGRAMS: dict[str, type[Program]] = {'dense': DenseProgram, 'osqp': OsqpProgram}
