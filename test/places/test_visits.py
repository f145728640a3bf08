from itertools import product

import numpy as np
import pytest
from rooms import walk

from mesa_vision.places import visits
from mesa_vision.places.visits import Observation, ViewClock, VisitTracker, find_visits

NAMES = ['a', 'b']
SEEN = {'a': [0.9, 0.05, 0.05], 'b': [0.05, 0.9, 0.05], 'u': [0.05, 0.05, 0.9], '-': None}
DRIVE = 'aaaaabaaaa-aabbbbbuabbbbuuuuuu'


def observations(text, rate=1):
    """A letter a second."""
    frames = [SEEN[letter] and np.array(SEEN[letter]) for letter in text for _ in range(rate)]
    return [Observation(i * 10**9 // rate, frame) for i, frame in enumerate(frames)]


@pytest.mark.parametrize('rate', [1, 30])
def test_glances_and_blank_frames_do_not_split_a_visit(rate):
    found = find_visits(NAMES, observations(DRIVE, rate))
    assert [(v.category, v.first / rate, (v.last + 1) / rate) for v in found] == [
        ('a', 0, 13),
        ('b', 13, 24),
        ('unknown', 24, 30),
    ]
    assert found[0].confidence == pytest.approx((11 * 0.9 + 0.05) / 12)
    assert find_visits(NAMES, observations('--')) == []


def test_the_path_is_the_best_of_all():
    gains = np.random.default_rng(0).normal(0, 6, (6, 3))

    def value(path):
        return gains[range(6), path].sum() - visits.CHANGE_COST * np.count_nonzero(np.diff(path))

    assert visits._best_path(gains) == list(max(product(range(3), repeat=6), key=value))


@pytest.mark.parametrize('rate', [1, 30])
def test_live_each_change_is_announced_once_and_soon(rate):
    tracker = VisitTracker(NAMES)
    announced = [tracker.visit for frame in observations(DRIVE, rate) if tracker.update(frame)]
    assert [(v.category, v.start_ns / 1e9) for v in announced] == [
        ('a', 0),
        ('b', 13),
        ('unknown', 24),
    ]
    assert all(v.end_ns - v.start_ns < 3.5e9 for v in announced)
    assert tracker.visit.last == len(DRIVE) * rate - 1


def test_a_still_view_counts_for_a_limited_time_and_motion_stands_in_for_stamps():
    here, there = np.eye(2, dtype=np.float32)
    clock = ViewClock(0.05, usual_stay=30)
    assert sum(clock.tick(n * 10**8, here) for n in range(999)) == pytest.approx(
        visits.LONGEST_VIEW
    )
    assert [clock.tick(None, view) for view in (there, there, None)] == [1, 0.2, 0]
    brisk = ViewClock(0.05, usual_stay=5)
    assert [brisk.tick(n * 10**8, here) for n in range(2)][1] == pytest.approx(0.2)


def test_a_stream_announces_visits_until_it_is_reset(model):
    stream = model.stream()
    frames = [each.frame for each in walk([('Office', 6), ('Kitchen', 6)], seed=1)]
    for _ in range(2):
        results = list(map(stream.update, frames))
        assert [r.visit.category for r in results if r.arrived] == ['Office', 'Kitchen']
        assert (results[0].visit, results[-1].visit.first) == (None, 6)
        stream.reset()
