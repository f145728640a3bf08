import numpy as np
import pytest

from mesa_vision.labelling.pick import Impression, best_next, spread_order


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
