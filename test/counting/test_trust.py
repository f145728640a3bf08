"""Intervals, statuses, and the honesty of what training reports."""

import math
from pathlib import Path

import cv2
import numpy as np
import pytest
from counting.scenes import discs, scenes

from mesa_vision import DensityCounter, load
from mesa_vision.counting.folds import split
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.trust.interval import Interval
from mesa_vision.data.dotted import read_dotted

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
    assert 'different parts' in counter.model_.training['advice']


def test_copies_of_one_moment_are_not_held_out_from_each_other():
    image, dots = discs(0, 30, size=(200, 160))
    counter = DensityCounter('forest').fit([image] * 8, [dots] * 8)
    assert counter.validation_['on'] == 'cross-validated strips'


def test_panned_copies_count_as_one_image():
    image, dots = discs(0, 60, size=(260, 160))
    lefts = range(0, 64, 8)
    own = [dots[(dots[:, 0] >= left) & (dots[:, 0] < left + 199)] - (left, 0) for left in lefts]
    counter = DensityCounter('forest').fit([image[:, left : left + 200] for left in lefts], own)
    assert counter.validation_['on'] == 'cross-validated strips'
    assert counter.validation_['constant_mae'] is None


def test_sure_counts_of_few_objects_say_so(counter):
    lone, empty = (counter.count(discs(3, number)[0]) for number in (1, 0))
    assert (lone.low, lone.total, lone.high) == (1, 1, 1)
    assert (empty.low, empty.total, empty.high) == (0, 0, 0)


def test_an_unsure_object_widens_the_interval():
    interval = Interval(0.05, 2.5, 0.1, 0.02)
    assert interval.around(2, doubt=0) == (2, 2)
    assert interval.around(2, doubt=0.5) == (1, 3)


@pytest.mark.parametrize('warmer', [1, 3, 6])
def test_a_warmer_room_before_a_thermal_camera_is_counted_rightly_or_refused(warmer):
    def thermal(images, degrees):
        return [
            (29500 + 100 * degrees + 2 * image.astype(int)).astype(np.uint16) for image in images
        ]

    images, dots = scenes(range(6))
    counter = DensityCounter('forest').fit(thermal(images, 0), dots)
    for image in thermal([discs(seed, 4)[0] for seed in range(3)], warmer):
        count = counter.count(image)
        assert count.status != 'ok' or count.low <= 4 <= count.high


def test_doubled_dots_are_named_as_the_cause():
    images, dots = scenes(range(8))
    doubled = [np.vstack([own, np.clip(own + 1, 0, 95)[: 40 * (len(own) < 15)]]) for own in dots]
    assert 'dotted twice' in DensityCounter('forest').fit(images, doubled).model_.summary()


def test_steady_counts_are_named_as_the_cause():
    counter = DensityCounter('forest').fit(*zip(*(discs(seed, 15) for seed in range(6))))
    assert 'counts hardly vary' in counter.model_.summary()


@pytest.fixture(scope='module')
def cells(public_data):
    frames = read_dotted(public_data / 'vgg_cells')[:28]
    images, dots = [each.frame.left() for each in frames], [each.dots for each in frames]
    return DensityCounter().fit(images[:16], dots[:16]), images[16:], dots[16:]


def covered(image):
    return np.vstack([np.full_like(image[:64], 110), image[64:]])


def half_smeared(image):
    return np.hstack([cv2.GaussianBlur(image, (0, 0), 3)[:, :128], image[:, 128:]])


def closer(image):
    return cv2.resize(image, None, fx=1.15, fy=1.15, interpolation=cv2.INTER_CUBIC)[:256, :256]


def stretched(image):
    return cv2.resize(image, (341, 256), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize('harm', [covered, half_smeared, closer, stretched])
def test_harmed_cells_are_counted_rightly_or_called_unfamiliar(cells, harm):
    counter, images, dots = cells
    truths = [((own < 222).all(axis=1).sum() if harm is closer else len(own)) for own in dots]
    counts = [counter.count(harm(image)) for image in images]
    assert sum(c.status == 'ok' and not c.low <= n <= c.high for c, n in zip(counts, truths)) <= 2
    assert sum(counter.count(image).status == 'ok' for image in images) >= 10


def test_a_fixed_cameras_frames_are_near_copies_only_if_they_are_close_in_time(public_data):
    frames = read_dotted(public_data / 'mall')

    def distinct(chosen):
        samples = [
            Sample.of(f.frame.left()[None, ..., 1], np.ones((480, 640)), f.dots) for f in chosen
        ]
        return len({sample.group for sample in split(samples, 12)})

    assert distinct(frames[0:800:50]) >= 14
    assert sum(distinct(frames[first : first + 8]) for first in range(0, 800, 200)) <= 16
