import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mesa_vision.errors import InputError
from mesa_vision.evaluation.places import score_places
from mesa_vision.places.decision import Answer

NAMES = ['Corridor', 'Office']


def score(truths, labels, unknown=None, stamps=None):
    chances = [0] * len(labels) if unknown is None else unknown
    answers = [Answer(label, 1, np.array([1 - u, 0, u])) for label, u in zip(labels, chances)]
    return score_places(NAMES, truths, answers, stamps)


def test_the_rules_of_the_papers_section_2_3():
    table = [
        ('Corridor', 'Corridor', 1),
        ('office ', 'Office', 1),
        ('Corridor', 'Office', -1),
        ('Library', 'Office', -1),
        ('Corridor', '', 0),
        ('Library', '', 0),
        ('Library', 'unknown', 2),
        ('Unknown', 'unknown', 2),
        ('Office', 'unknown', -2),
    ]
    for truth, label, points in table:
        assert score([truth], [label])['score'] == points
    result = score(*list(zip(*table))[:2])
    assert (result['score'], result['max_score']) == (2, 13)
    parts = {'right': 2, 'wrong': 2, 'no_answer': 2, 'right_unknown': 2, 'wrong_unknown': 1}
    assert result['parts'] == parts
    assert result['confusion']['unknown'] == {'Corridor': 0, 'Office': 1, 'unknown': 2, '': 1}


def test_unlabelled_frames_are_left_out():
    assert score([None, 'Office'], ['Corridor', 'Office'])['score'] == 1
    with pytest.raises(InputError, match='no frame has a label'):
        score([None], [''])


def test_auroc_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    truths, chances = random.choice(['Office', 'Library'], 50), random.integers(0, 5, 50) / 4
    expected = roc_auc_score(truths == 'Library', chances)
    assert score(truths, [''] * 50, chances)['unknown_auroc'] == pytest.approx(expected)
    assert score(['Office'], [''])['unknown_auroc'] is None


def test_delay_is_in_seconds_and_a_missed_room_is_counted_apart():
    truths = ['Corridor', 'Office', 'Office', 'Office', 'Library', 'Corridor']
    labels = ['', 'Corridor', '', 'Office', 'Office', 'Corridor']
    delay = score(truths, labels, stamps=[0, 10, 11, 13, 14, 15])['delay']
    assert delay == {'changes': 3, 'missed': 1, 'mean_seconds': 1.5}
