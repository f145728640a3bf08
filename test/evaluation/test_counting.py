import pytest

from mesa_vision.counting.mesa.distance import Box
from mesa_vision.errors import InputError
from mesa_vision.evaluation.counting import ImageScore, summarise


def test_a_summary_worked_by_hand():
    scores = [
        ImageScore('a', 10, 11, Box(0, 0, 1, 1, 2)),
        ImageScore('b', 10, 3, Box(0, 0, 1, 1, -8)),
    ]
    assert summarise(scores) == {'images': 2, 'mae': 4, 'rmse': 5, 'bias': -3, 'mesa': 5}


def test_no_images_is_not_a_perfect_score():
    with pytest.raises(InputError, match='nothing to score'):
        summarise([])
