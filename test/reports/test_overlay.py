import numpy as np
import pytest

from mesa_vision.counting.count import Count
from mesa_vision.reports.overlay import OPACITY, class_colour, count_overlay, overlay


@pytest.mark.parametrize('image', [np.zeros((40, 60), np.uint16), np.zeros((40, 60, 3), np.uint8)])
def test_only_the_place_of_the_density_is_tinted(image):
    density = np.zeros((10, 15), np.float32)
    density[7, 3], density[2, 12] = 1, -0.5
    picture = overlay(image, density)
    assert (picture.shape, picture.dtype) == ((40, 60, 3), np.uint8)
    assert np.argwhere(picture.any(axis=2)).mean(axis=0) == pytest.approx([29.5, 13.5], abs=0.5)
    assert not image.any()


def test_the_noise_of_an_empty_scene_stays_faint():
    noise = np.random.default_rng(0).normal(0, 1e-5, (30, 40)).astype(np.float32)
    assert overlay(np.zeros((120, 160), np.uint8), noise).max() < 20


def corner(total, **fields):
    count = Count(
        total, {}, np.full((3, 4), 0 * total, np.float32), None, (320, 240), None, **fields
    )
    picture = count_overlay(np.zeros((240, 320), np.uint8), count)
    assert not picture[60:].any()
    return picture[:60]


def test_the_count_and_its_interval_are_written_in_the_corner():
    bare, ranged = corner(12.3), corner(12.3, low=10, high=15)
    assert bare[:30, :60].max() > 200
    assert (bare[:, 60:].any(), ranged[:, 60:].any()) == (False, True)


@pytest.mark.parametrize(('total', 'status'), [(12.3, 'unfamiliar'), (np.nan, 'no_view')])
def test_a_doubt_is_written_in_amber(total, status):
    blue, _, red = corner(total, status=status, reason='darker than in training').max(axis=(0, 1))
    assert (blue, red > 200) == (0, True)


def test_each_class_is_tinted_in_its_own_colour():
    densities = np.zeros((2, 10, 15), np.float32)
    densities[0, 1:4, 1:4] = densities[1, 6:9, 10:13] = 1
    picture = overlay(np.zeros((40, 60), np.uint8), densities)
    for index, centre in enumerate([(10, 10), (30, 46)]):
        assert picture[centre] == pytest.approx(OPACITY * np.array(class_colour(index)), abs=2)
