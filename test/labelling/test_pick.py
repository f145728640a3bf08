import numpy as np
import pytest

from mesa_vision.counting.count import Count
from mesa_vision.counting.prepare.truth import dot_density
from mesa_vision.labelling.pick import Impression, best_next, spread_order
from mesa_vision.labelling.proposals import propose_dots, without_dotted


@pytest.mark.parametrize('length', [0, 1, 2, 10, 21, 1000])
def test_the_spread_order_holds_each_index_once_and_leaves_no_wide_gap(length):
    order = list(spread_order(length))
    assert sorted(order) == list(range(length))
    assert np.diff([0, *sorted(order[:10]), length]).max() <= max(1, length / 4)


def test_on_a_mostly_empty_patrol_the_frames_with_objects_come_first_each_view_once():
    views = np.eye(12, dtype=np.float32)
    candidates = {k: Impression(views[k % 9], total=0) for k in range(90)}
    candidates |= {k: Impression(views[9 + k % 3], total=4) for k in range(90, 99)}
    picked = {}
    for _ in range(5):
        best = best_next(candidates, list(picked.values()))
        picked[best] = candidates.pop(best)
    assert sorted(k % 3 for k in picked if k >= 90) == [0, 1, 2]


def test_of_two_like_frames_the_unfamiliar_is_picked():
    look = np.ones(3, np.float32)
    assert best_next({0: Impression(look, 5, 0.3), 1: Impression(look, 5, 1.5)}, []) == 1


def count_of(grid):
    return Count(float(grid.sum()), {}, grid.astype(np.float32), None, (160, 120), None)


def test_proposals_find_the_dots_of_a_true_density_even_where_two_merge():
    cells = np.array([[5, 5], [30.5, 8], [15, 20], [17.5, 20]])
    proposed = propose_dots(count_of(dot_density(cells, (30, 40), 1.3)))
    expected = (cells + 0.5) * 4 - 0.5
    assert len(proposed) == 4
    assert np.linalg.norm(proposed[:, None] - expected, axis=2).min(axis=0).max() < 3
    assert len(without_dotted(proposed, expected[:3] + 1)) == 1


@pytest.mark.parametrize('level', [0, 0.001, np.nan])
def test_a_density_without_peaks_proposes_nothing(level):
    assert propose_dots(count_of(np.full((30, 40), level))).shape == (0, 2)
