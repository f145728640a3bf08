import numpy as np
import pytest

from mesa_vision.reports.overlay import overlay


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


def test_the_count_is_written_in_the_corner():
    picture = overlay(np.zeros((120, 160), np.uint8), np.zeros((1, 1)), 12.3)
    assert picture[:30, :60].max() > 200
    assert not picture[30:].any()
