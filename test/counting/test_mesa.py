import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mesa_vision import InputError, mesa_distance
from mesa_vision.counting.mesa.distance import worst_boxes

shapes = array_shapes(min_dims=2, max_dims=2, max_side=24)
tied = arrays(float, shapes, elements=st.integers(-2, 2))
real = arrays(float, shapes, elements=st.floats(-1e3, 1e3))


def extremes(values):
    """The largest and the smallest sum over every box, the empty one included."""
    table = np.pad(values.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    strips = np.array([low - high for k, high in enumerate(table) for low in table[k:]])
    sums = np.triu(strips[:, None, :] - strips[:, :, None])
    return sums.max(), sums.min()


def check(values):
    expected = extremes(values)
    assert mesa_distance(values, 0 * values) == pytest.approx(np.abs(expected).max(), abs=1e-7)
    for box, excess in zip(worst_boxes(values), expected):
        assert box.excess == pytest.approx(excess, abs=1e-7)
        inside = values[box.top : box.bottom, box.left : box.right]
        assert inside.sum() == pytest.approx(excess, abs=1e-7)


@given(tied | real)
@example(np.array([[1.0, -3, 2, 2, -1]]))
@example(np.array([[1.0, -3, 2, 2, -1]]).T)
@example(np.full((9, 7), -0.5))
@example(np.zeros((5, 5)))
def test_equals_brute_force(values):
    check(values)


@pytest.mark.parametrize('seed', range(12))
def test_equals_brute_force_where_most_rows_are_pruned(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(40, 75, 2)
    sparse = random.normal(size=shape) * (random.random(shape) < 0.02)
    stripes = (-1.0) ** np.arange(shape[0])[:, None] + 0.01 * random.normal(size=shape)
    check([random.normal(size=shape), sparse, stripes][seed % 3])


def test_a_floor_hides_only_smaller_boxes():
    positive, negative = worst_boxes(np.array([[3.0, -1.0]]), floor=2)
    assert (positive.excess, negative.excess) == (3, 0)


def test_takes_any_numeric_arrays():
    assert mesa_distance(np.zeros((2, 2), np.uint8), np.full((2, 2), 200, np.uint8)) == 800
    assert mesa_distance([[1, 2]], np.ones((1, 2), np.float32)) == 1


@pytest.mark.parametrize(
    ('f', 'cause'), [([[1, 2, 3]], 'one shape'), ([1, 2], '2D'), ([[np.nan, 1]], 'finite')]
)
def test_names_what_is_wrong(f, cause):
    with pytest.raises(InputError, match=cause):
        mesa_distance(f, [[0, 0]])
