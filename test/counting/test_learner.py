from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import minimize

from mesa_vision import mesa_distance
from mesa_vision.counting.mesa import learner
from mesa_vision.counting.mesa.cells import DenseCells, SparseCells, pooled
from mesa_vision.counting.mesa.learner import Example, Learner


def problem(seed, images=2, shape=(3, 4), features=3):
    random = np.random.default_rng(seed)
    return [
        Example(DenseCells(random.random((*shape, features))), random.poisson(0.7, shape) * 1.0)
        for _ in range(images)
    ]


def objective(examples, weights, regularisation):
    distances = [mesa_distance(e.cells.density(weights), e.truth) for e in examples]
    return weights @ weights + regularisation * sum(distances)


def optimum_with_every_box(examples, regularisation):
    k, n = examples[0].cells.features, len(examples)
    rows, bounds = [], []
    for i, (cells, truth, _) in enumerate(examples):
        spans = (combinations(range(length + 1), 2) for length in truth.shape)
        for (top, bottom), (left, right), sign in product(*spans, (1, -1)):
            box = np.s_[top:bottom, left:right]
            rows.append([*(sign * cells.values[box].sum((0, 1))), *-np.eye(n)[i]])
            bounds.append(sign * truth[box].sum())
    rows = np.array(rows)
    return minimize(
        lambda v: v[:k] @ v[:k] + regularisation * v[k:].sum(),
        np.r_[np.zeros(k), np.full(n, 50.0)],
        method='SLSQP',
        constraints={'type': 'ineq', 'fun': lambda v: bounds - rows @ v, 'jac': lambda v: -rows},
        tol=1e-10,
    ).fun


@pytest.mark.parametrize('solver', ['dense', 'osqp'])
@pytest.mark.parametrize('seed', range(4))
def test_reaches_the_optimum_with_every_box_written_out(solver, seed):
    examples = problem(seed)
    fitter = Learner(examples, solver)
    for regularisation in 0.01, 1, 30:
        reached = objective(examples, fitter.fit(regularisation, epsilon=0), regularisation)
        assert reached == pytest.approx(optimum_with_every_box(examples, regularisation), rel=1e-3)


def test_a_problem_solved_by_hand():
    # w² + λ|2w - 4| is least at w = λ, until the fit is exact at w = 2.
    fitter = Learner([Example(DenseCells(np.full((1, 1, 1), 2.0)), np.full((1, 1), 4.0))])
    assert [fitter.fit(value)[0] for value in (0.5, 10)] == pytest.approx([0.5, 2], abs=1e-3)


def test_shared_slacks_keep_the_optimum(monkeypatch):
    examples = problem(0, images=7, shape=(6, 6), features=5)
    apart = objective(examples, Learner(examples).fit(1, epsilon=0), 1)
    monkeypatch.setattr(learner, 'MOST_SLACKS', 2)
    shared = objective(examples, Learner(examples).fit(1, epsilon=0), 1)
    assert shared == pytest.approx(apart, rel=1e-3)


def test_cuts_carry_over_to_the_next_regularisation():
    examples = problem(1, images=6, shape=(20, 20), features=30)
    warm, cold = Learner(examples), Learner(examples)
    warm.fit(1)
    before = warm.rounds
    warm.fit(1.2)
    cold.fit(1.2)
    assert warm.rounds - before < cold.rounds


def test_one_hot_cells_equal_dense_ones():
    random = np.random.default_rng(0)
    codes, weights = random.integers(4, size=(2, 7, 10), dtype=np.uint32), random.random((7, 10))
    one_hot = np.concatenate(np.eye(4)[codes], axis=2) * weights[..., None]
    sparse, dense = SparseCells.pool(codes, 4, weights, 3), DenseCells(pooled(one_hot, 3))
    w, signs = random.normal(size=8), random.integers(-1, 2, (3, 4)).astype(np.float32)
    assert sparse.density(w) == pytest.approx(dense.density(w), abs=1e-5)
    assert sparse.signed_sum(signs) == pytest.approx(dense.signed_sum(signs), abs=1e-5)


def test_windows_count_as_images_of_their_own():
    (whole,) = problem(2, images=1, shape=(6, 8))
    boxes = [np.s_[y : y + 3, x : x + 4] for y in (0, 3) for x in (0, 4)]
    parts = [Example(DenseCells(whole.cells.values[box]), whole.truth[box]) for box in boxes]
    together, apart = (Learner(e).fit(1, epsilon=0) for e in ([whole._replace(window=4)], parts))
    assert together == pytest.approx(apart, abs=0.01)


def test_a_learner_that_does_not_converge_says_so(monkeypatch, caplog):
    monkeypatch.setattr(learner, 'MOST_ROUNDS', 2)
    Learner(problem(1, images=6, shape=(20, 20), features=30)).fit(1)
    assert 'did not converge in 2 rounds' in caplog.text
