"""The MESA search against Kadane's, and the cutting-plane loop against the paper's recipe."""

from itertools import product
from unittest import mock

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.kadane import kadane_distance, largest_box
from benchmarks.measure import print_table, seconds, timed
from benchmarks.protocols import pick, vgg_draw
from mesa_vision import DensityCounter, mesa_distance
from mesa_vision.counting import fitting
from mesa_vision.counting.mesa import learner, qp
from mesa_vision.counting.mesa.distance import worst_signs
from mesa_vision.counting.sample import spans


def inputs(width, height, counter):
    """Give named pairs of arrays: a trained model's residual, noise, and awkward patterns."""
    images, dots = pick('vgg_cells', range(100, 124))
    pairs = [
        (counter.density(i), counter.model_.truth(d, (256, 256))[0]) for i, d in zip(images, dots)
    ]
    mosaics = (np.block([[*side[k : k + 6]] for k in range(0, 24, 6)]) for side in zip(*pairs))
    yield 'training residual', *(np.array(m[:height, :width], float) for m in mosaics)
    random, zeros = np.random.default_rng(0), np.zeros((height, width))
    yield 'noise', random.normal(size=zeros.shape), random.normal(size=zeros.shape)
    # The rows of these two integral images are all about equally far apart.
    signs = random.choice([-1.0, 1.0], (height + 1, width + 1))
    yield 'no pruning: equidistant rows', np.diff(np.diff(signs, axis=0), axis=1), zeros
    yield 'no pruning: stripes', (-1.0) ** np.arange(height)[:, None] + 1e-3 * signs[1:, 1:], zeros


def distance_rows(counter):
    for width, height, repeats in (256, 256, 9), (1360, 1024, 1):
        for name, f, g in inputs(width, height, counter):
            assert np.isclose(mesa_distance(f, g), kadane_distance(f, g))
            ours = seconds(lambda f=f, g=g: mesa_distance(f, g), 10 * repeats)
            peer = seconds(lambda f=f, g=g: kadane_distance(f, g), repeats)
            yield (
                f'{width}×{height}',
                name,
                f'{ours * 1e3:.3f}',
                f'{peer * 1e3:.0f}',
                f'{peer / ours:.0f}×',
            )


class ColdProgram(qp.OsqpProgram):
    """A general solver that starts each round from nothing."""

    def _optimise(self, regularisation):
        self.weights, self.slacks = 0 * self.weights, 0 * self.slacks
        self.multipliers = 0 * self.multipliers
        super()._optimise(regularisation)


def kadane_signs(difference, window):
    """Do what `worst_signs` does, by Kadane's search."""
    signs = np.zeros((2, *difference.shape), np.float32)
    for rows, columns in product(*(spans(length, window) for length in difference.shape)):
        part = np.s_[slice(*rows), slice(*columns)]
        found = [(*largest_box(sign * difference[part]), sign) for sign in (1, -1)]
        for layer, (_, (top, left, bottom, right), sign) in zip(signs, sorted(found, reverse=True)):
            layer[part][top:bottom, left:right] = sign
    return signs


def default_problem():
    """Train on 8 + 8 cells. Return the counter, and the examples that its learner was given."""
    fit, validation, _ = vgg_draw(8, 0)
    with mock.patch.object(fitting, 'Learner', wraps=learner.Learner) as spy:
        counter = DensityCounter().fit(*fit, validation=validation)
    return counter, spy.call_args_list[0].args[0]


def loop_rows(examples, regularisation):
    def solve(solver):
        weights = learner.Learner(examples, solver).fit(regularisation, fitting.EPSILON)
        residuals = [each.residual(weights) for each in examples]
        distances = (np.vdot(worst_signs(r, e.window)[0], r) for r, e in zip(residuals, examples))
        return weights @ weights + regularisation * sum(distances)

    kadane_signs(examples[0].truth, 8)
    with (
        mock.patch.dict(qp.PROGRAMS, cold=ColdProgram),
        mock.patch.object(learner, 'worst_signs', kadane_signs),
    ):
        peer, objective = timed(lambda: solve('cold'))
    yield 'Kadane, OSQP from cold', f'{peer:.3f}', f'{objective:.5f}', '1×'
    for name, solver in ('Pruned, OSQP warm', 'osqp'), ('Pruned, dense (default)', 'dense'):
        elapsed, objective = timed(lambda solver=solver: solve(solver))
        yield name, f'{elapsed:.3f}', f'{objective:.5f}', f'{peer / elapsed:.1f}×'


def main():
    counter, examples = default_problem()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        print_table(['Size', 'Input', 'Ours, ms', 'Kadane, ms', 'Ratio'], distance_rows(counter))
        chosen = counter.model_.training['regularisation']
        header = [f'Cutting planes, λ = {chosen:g}', 'Seconds', 'Objective', 'Ratio']
        print_table(header, loop_rows(examples, chosen))


if __name__ == '__main__':
    main()
