import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision.errors import InputError
from mesa_vision.evaluation.places import outcome
from mesa_vision.places.decision import Rewards, decide

NAMES = ['A', 'B', 'C']
gains, losses = st.floats(0.1, 5), st.floats(-5, 0)


@pytest.mark.parametrize(
    ('probabilities', 'label', 'confidence'),
    [
        ([0.1, 0.6, 0.1, 0.2], 'B', 0.6),
        ([0.4, 0.3, 0.0, 0.3], '', 0.4),
        ([0.4, 0.0, 0.0, 0.6], 'unknown', 0.6),
    ],
)
def test_the_contests_rule(probabilities, label, confidence):
    answer = decide(np.array(probabilities), NAMES, Rewards())
    assert (answer.label, answer.confidence) == (label, confidence)


@given(
    st.lists(st.floats(0.01, 1), min_size=4, max_size=4),
    st.builds(Rewards, gains, losses, losses, gains, losses),
)
def test_no_other_answer_is_expected_to_earn_more(weights, rewards):
    probabilities = np.array(weights) / sum(weights)

    def worth(label):
        return probabilities @ [getattr(rewards, outcome(t, label)) for t in [*NAMES, 'unknown']]

    best = max(map(worth, [*NAMES, 'unknown', '']))
    assert worth(decide(probabilities, NAMES, rewards).label) == pytest.approx(best)


@pytest.mark.parametrize('blank', [False, True])
def test_costly_silence_always_answers(blank):
    assert decide(np.full(4, 0.25), NAMES, Rewards(no_answer=-1), blank=blank).label == 'A'


@pytest.mark.parametrize('rewards', [{'right': -1}, {'no_answer': float('nan')}])
def test_senseless_rewards_are_refused(rewards):
    with pytest.raises(InputError):
        Rewards(**rewards)
