import pytest

from mesa_vision.counting.mesa.distance import Box
from mesa_vision.errors import InputError
from mesa_vision.evaluation.counting import ImageScore, summarise, summarise_trust
from mesa_vision.reports.counting_text import caveats


def test_a_summary_worked_by_hand():
    scores = [
        ImageScore('a', 10, 11, Box(0, 0, 1, 1, 2)),
        ImageScore('b', 10, 3, Box(0, 0, 1, 1, -8)),
    ]
    assert summarise(scores) == {'images': 2, 'mae': 4, 'rmse': 5, 'bias': -3, 'mesa': 5}


def test_no_images_is_not_a_perfect_score():
    with pytest.raises(InputError, match='nothing to score'):
        summarise([])


def test_intervals_are_judged_on_ok_frames_and_a_poor_model_is_called_so():
    box = Box(0, 0, 1, 1, 0)
    scores = [
        ImageScore('inside', 10, 11, box, 10, 12),
        ImageScore('outside', 12, 17, box, 14, 20),
        ImageScore('unfamiliar', 8, 38, box, 30, 50, 'unfamiliar'),
        ImageScore('no interval', 10, 10, box),
    ]
    summary = summarise(scores) | summarise_trust(scores, guess=10)
    assert (summary['coverage'], summary['interval_width'], summary['constant_mae']) == (0.5, 4, 1)
    assert caveats(summary) == ['On these images the model is no better than a constant guess.']
    assert summarise_trust(scores[3:], guess=None)['coverage'] is None
