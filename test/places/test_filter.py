from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from mesa_vision.data.sequences.labels import cold_labels
from mesa_vision.places.chain import UNSEEN_CHANGES, Chain, Transitions
from mesa_vision.places.filter import FilterSettings, ForwardFilter

# A corridor (0) that leads to two rooms, with no door between them.
HABITS = Transitions.learn([list(enumerate(np.repeat([0, 1, 0, 2, 0], [20, 30, 20, 20, 20])))], 3)
CHAIN = Chain(HABITS, 0.15)
LEANING = np.array([0.15, 0.6, 0.15, 0.1])


def beliefs(posteriors, stamps, views=None, chain=CHAIN):
    """Unless views are given, each frame shows a new one."""
    forward = ForwardFilter(chain, FilterSettings())
    if views is None:
        views = np.eye(2)[np.arange(len(stamps)) % 2]
    return np.array(list(map(forward.update, posteriors, views, stamps)))


@given(st.integers(0, 10**6), st.lists(st.floats(0.01, 50), max_size=4))
def test_the_filter_equals_a_sum_over_all_paths(seed, steps):
    posteriors = np.random.default_rng(seed).dirichlet(np.ones(4), len(steps) + 1)
    memory, likelihoods = FilterSettings(), posteriors / CHAIN.prior
    emissions = [
        ((1 - memory.stray) * likelihood + memory.stray) ** min(step / memory.seconds, 1)
        for likelihood, step in zip(likelihoods, steps)
    ] + [likelihoods[-1]]
    transitions = [expm(CHAIN.rates * step) for step in steps]
    total = np.zeros(4)
    for path in product(range(4), repeat=len(posteriors)):
        moves = np.prod([matrix[move] for matrix, move in zip(transitions, pairwise(path))])
        total[path[-1]] += (
            CHAIN.prior[path[0]] * moves * np.prod([e[s] for e, s in zip(emissions, path)])
        )
    assert beliefs(posteriors, np.cumsum([0, *steps]))[-1] == pytest.approx(total / total.sum())


def test_the_frame_rate_hardly_matters():
    def after_six_seconds(rate):
        stamps = np.arange(6 * rate + 1) / rate
        angles = 0.7 * stamps  # Neighbouring views are the closer the faster the camera is.
        views = np.column_stack([np.cos(angles), np.sin(angles)])
        return beliefs([LEANING] * len(stamps), stamps, views)[-1, 1]

    slow, *faster = map(after_six_seconds, (1, 5, 20))
    assert slow > 0.85
    assert faster == pytest.approx([slow, slow], abs=0.02)


def test_one_view_seen_again_adds_nothing():
    views = np.array([1, 0]) + np.random.default_rng(0).normal(0, 0.005, (2000, 2))
    assert beliefs([LEANING] * 2000, np.arange(2000) / 20, views)[-1] == pytest.approx(LEANING)


def test_standing_still_before_a_bare_wall_loses_nothing():
    views = np.eye(6)[[*range(5), *[5] * 300]]
    result = beliefs([LEANING] * 5 + [CHAIN.prior] * 300, np.arange(305), views)
    assert result[5, 1] > 0.6
    assert result[-1] == pytest.approx(result[5])


@pytest.mark.parametrize('stamp', [0, 10_000])
def test_a_step_back_or_a_long_gap_gives_a_fresh_belief(stamp):
    other = LEANING[::-1]
    assert beliefs([LEANING] * 10 + [other], [*range(100, 110), stamp])[-1] == pytest.approx(other)


def test_a_change_never_seen_stays_possible():
    sure = np.eye(4) * 0.96 + 0.01
    assert CHAIN.rates[1, 2] < CHAIN.rates[1, 0]
    assert beliefs([sure[1]] * 30 + [sure[2]] * 3, np.arange(33))[-1, 2] > 0.9


@pytest.mark.parametrize('rate', [1, 5, 20])
def test_transitions_are_learned_in_seconds_and_not_across_gaps(rate):
    track = [(i / rate, int(i >= 30 * rate)) for i in range(40 * rate)]
    track += [(1000 + i / rate, 0) for i in range(10 * rate)]
    transitions = Transitions.learn([track], 2)
    assert transitions.seconds == pytest.approx([40, 10])
    assert transitions.changes[0, 1] == 0.5 + UNSEEN_CHANGES


def test_real_dwell_times_at_three_rates(public_data):
    """Learn from eight COLD tracks, and follow the ninth through noisy evidence."""
    files = sorted(public_data.glob('cold_labels/*/places.lst'))
    labels = [[label for _, label in cold_labels(file)] for file in files]
    names = sorted({label.category for track in labels for label in track})
    tracks = [[(x.stamp_ns / 1e9, names.index(x.category)) for x in track] for track in labels]
    stamps, truth = map(np.array, zip(*tracks.pop(0)))
    transitions = Transitions.learn(tracks, len(names))
    assert np.diff(stamps).max() > 60
    assert 15 < transitions.dwell[names.index('Corridor')] < 60
    assert Transitions.learn([t[::5] for t in tracks], len(names)).dwell == pytest.approx(
        transitions.dwell, rel=0.1
    )

    # The noise changes once a second, as a view does, however fast the camera is.
    chain, second = Chain(transitions, 0.15), (stamps - stamps[0]).astype(int)
    noise = np.random.default_rng(0).normal(size=(second[-1] + 1, len(names) + 1))[second]
    posteriors = chain.prior * np.exp(2 * (2 * np.eye(len(names) + 1)[truth] + noise))
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    views = noise / np.linalg.norm(noise, axis=1, keepdims=True)
    frames = np.arange(len(truth))
    accuracies = []
    for rows, offsets in (
        (frames[::5], 0),
        (frames, 0),
        (frames.repeat(4), np.tile([0, 0.04, 0.08, 0.12], len(truth))),
    ):
        belief = beliefs(posteriors[rows], stamps[rows] + offsets, views[rows], chain)
        accuracies.append(np.mean(belief.argmax(axis=1) == truth[rows]))
    assert min(accuracies) > np.mean(posteriors.argmax(axis=1) == truth) + 0.1
    assert np.ptp(accuracies) < 0.03
