import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision.counting.count import polygon_sums
from mesa_vision.counting.prepare.truth import dot_density, resample


@given(st.floats(-0.5, 29.5), st.floats(-0.5, 19.5), st.floats(0, 100))
def test_a_dot_counts_one(x, y, sigma):
    assert dot_density([(x, y)], (20, 30), sigma).sum() == pytest.approx(1)


def test_a_corner_dot_counts_one_unless_it_may_leak():
    assert dot_density([(0, 0)], (40, 40), 4).sum() == pytest.approx(1)
    assert dot_density([(0, 0)], (40, 40), 4, leak=True).sum() == pytest.approx(0.3, abs=0.01)


def test_sigma_zero_marks_the_nearest_pixel():
    assert dot_density([(2.4, 0.6), (2, 1)], (2, 4), 0).tolist() == [[0, 0, 0, 0], [0, 0, 2, 0]]


def test_a_dot_keeps_its_sub_pixel_position():
    columns = dot_density([(10.3, 9)], (20, 20), 2).sum(axis=0)
    assert columns @ np.arange(20) == pytest.approx(10.3, abs=0.01)


def test_only_dots_inside_the_mask_count():
    mask = np.tile(np.arange(30) < 15, (20, 1))
    density = dot_density([(1, 1), (14, 5), (13, 19), (15, 5), (25, 9)], (20, 30), 4, mask=mask)
    assert density.sum() == pytest.approx(3)
    assert not density[~mask].any()


@pytest.mark.parametrize('shape', [(5, 7), (1, 1), (37, 53), (100, 61)])
def test_resampling_keeps_the_total(shape):
    density = dot_density([(0, 0), (52, 36), (20, 11)], (37, 53), 2)
    assert resample(density, shape).sum() == pytest.approx(3, abs=1e-5)


def test_resampling_shares_by_overlap():
    assert resample(np.array([[3.0, 6.0]]), (1, 3))[0] == pytest.approx([2, 3, 4])


def test_polygons_take_their_exact_share():
    cells = np.random.default_rng(0).random((6, 8))
    a, b, c, d = np.array([[0, 0], [32, 0], [32, 24], [0, 24]]) - 0.5
    box = np.array([[4, 8], [18, 8], [18, 16], [4, 16]]) - 0.5
    polygons = [np.array([a, b, c]), np.array([a, d, c]), box, 100 * np.array([a, b, c, d])]
    upper, lower, boxed, beyond = polygon_sums(cells, polygons, (32, 24))
    assert upper + lower == pytest.approx(cells.sum())
    assert boxed == pytest.approx(cells[2:4, 1:4].sum() + cells[2:4, 4].sum() / 2)
    assert beyond == pytest.approx(cells.sum())
