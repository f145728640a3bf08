"""Intervals, statuses, and the honesty of what training reports."""

import math
from pathlib import Path

import cv2
import numpy as np
import pytest
from counting.scenes import discs, scenes

from mesa_vision import DensityCounter, load
from mesa_vision.counting.trust.interval import Interval

VERSION_1 = Path(__file__).parents[1] / 'released' / 'version1' / 'seven_sift.model'
RANDOM = np.random.default_rng(0)
BLIND = {
    'covered': np.zeros((96, 128), np.uint8),
    'blown out': np.full((96, 128), 255, np.uint8),
    'only noise': np.clip(RANDOM.normal(30, 15, (96, 128)), 0, 255).astype(np.uint8),
}


def test_ordinary_frames_are_ok_and_their_intervals_hold(counter):
    images, dots = scenes(range(100, 140))
    counts = [counter.count(image) for image in images]
    assert np.mean([count.status == 'ok' for count in counts]) >= 0.9
    assert np.mean([c.low <= len(own) <= c.high for c, own in zip(counts, dots)]) >= 0.8
    assert all(count.low <= count.total <= count.high < count.low + 6 for count in counts)


def test_an_interval_holds_nine_in_ten_of_errors_like_those_that_it_saw():
    random, held = np.random.default_rng(1), []
    for _ in range(200):
        truths = random.poisson(40, (17, 4))
        counts = truths + random.normal(0, 5, truths.shape)
        low, high = Interval.learn(counts[1:], truths[1:], np.zeros(16), np.arange(16)).around(
            counts[0].sum()
        )
        held.append(low <= truths[0].sum() <= high)
    assert np.mean(held) == pytest.approx(0.9, abs=0.05)


def test_an_interval_always_holds_the_count_and_the_nearest_whole_number():
    assert Interval(0.01, 0, 0.01, 0).around(0.6) == (0.6, 1)
    assert Interval(0.01, 0, 0.01, 0).around(0) == (0, 0)


def test_regions_have_intervals_too():
    counter = DensityCounter('forest', regions={'top': [0, 0, 127, 40]}).fit(*scenes(range(4)))
    count = counter.count(discs(50, 20)[0])
    low, high = count.region_intervals['top']
    assert 0 <= low <= count.regions['top'] <= high < count.high


@pytest.mark.parametrize('cause', BLIND)
@pytest.mark.parametrize('version', [1, 2])
def test_a_blind_camera_gets_no_count(counter, version, cause):
    counter = counter if version == 2 else load(VERSION_1)
    count = counter.count(BLIND[cause])
    assert (count.status, cause in count.reason) == ('no_view', True)
    assert np.isnan([count.total, count.low, count.high, *counter.predict([BLIND[cause]])]).all()


def test_version_1_has_no_interval():
    count = load(VERSION_1).count(discs(0, 5)[0])
    assert (count.status, math.isnan(count.low), math.isnan(count.high)) == ('ok', True, True)


def test_plain_ground_counts_nothing_but_one_small_object_on_it_is_seen(counter):
    empty, lone = (counter.count(discs(4, n, size=(900, 600))[0]) for n in (0, 1))
    assert (empty.status, empty.total) == ('ok', 0)
    assert (lone.status, lone.total) == ('ok', pytest.approx(1, abs=0.4))


@pytest.mark.parametrize(
    ('harm', 'cause'),
    [
        (lambda image: image // 8, 'light'),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 3), 'blurred'),
        (
            lambda image: cv2.add(image, RANDOM.normal(0, 25, image.shape), dtype=cv2.CV_8U),
            'noisier',
        ),
        (lambda _: discs(7, 60, width=3)[0], 'larger or smaller'),
        (lambda image: 255 - image, 'unlike'),
    ],
)
def test_a_harmed_frame_is_unfamiliar_with_the_reason(counter, harm, cause):
    count = counter.count(harm(discs(7, 20)[0]))
    assert (count.status, count.unlikeness > 1) == ('unfamiliar', True)
    assert cause in count.reason


def test_a_grey_frame_is_counted_but_not_in_silence():
    counter = DensityCounter('forest').fit(
        *scenes(range(4), ink=(60, 200, 250), ground=(90, 50, 30))
    )
    count = counter.count(discs(9, 10, ink=199, ground=49)[0])
    assert (count.status, count.total) == ('unfamiliar', pytest.approx(10, abs=1))
    assert 'grey' in count.reason


def test_training_compares_with_a_constant_guess(counter):
    assert counter.validation_['mae'] < counter.validation_['constant_mae'] / 3
    assert 'a constant guess errs by' in counter.model_.summary()
    assert 'no better' not in counter.model_.summary()


def test_training_says_when_the_model_is_no_better_than_the_guess():
    images, dots = scenes(range(8))
    counter = DensityCounter('forest').fit(images, [*dots[1:], dots[0]])
    assert 'no better than guessing' in counter.model_.summary()


def test_copies_of_one_moment_are_not_held_out_from_each_other():
    image, dots = discs(0, 30, size=(200, 160))
    counter = DensityCounter('forest').fit([image] * 8, [dots] * 8)
    assert counter.validation_['on'] == 'cross-validated strips'
