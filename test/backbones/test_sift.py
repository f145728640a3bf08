import numpy as np
import pytest

from mesa_vision.backbones.sift import dense_sift, learn_codebook, nearest_words


def test_a_ramp_fills_one_orientation_whatever_its_brightness():
    ramp = np.tile(np.linspace(0, 1, 40, dtype=np.float32), (36, 1))
    descriptors = dense_sift(ramp, 3, 4)
    assert descriptors.shape == (9, 10, 128)
    assert descriptors[4, 5].reshape(16, 8)[:, 0] == pytest.approx(0.25, abs=0.01)
    assert dense_sift(2 * ramp + 1, 3, 4)[4, 5] == pytest.approx(descriptors[4, 5], abs=1e-3)


def test_a_blank_image_has_empty_descriptors():
    assert np.abs(dense_sift(np.full((16, 16), 0.5, np.float32), 3, 2)).max() < 1e-3


def test_words_follow_clusters():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(3), 50)
    descriptors = (np.eye(128)[groups] + random.normal(0, 0.01, (150, 128))).astype(np.float32)
    words = nearest_words(descriptors, learn_codebook(descriptors, 3, 0))
    assert len(set(zip(groups, words))) == len(set(words)) == 3
