"""Thresholds for what `make demo` wrote. CI names this file to pytest after the demo has run."""

import json
import os
from pathlib import Path

import pytest

from mesa_vision.demo.building import TAUGHT, second_floor
from mesa_vision.demo.tour import room_scores

OUT = Path(os.environ.get('MESA_VISION_DEMO', Path(__file__).parents[2] / 'out' / 'demo'))


@pytest.fixture(scope='module')
def rooms():
    return list(room_scores(second_floor()[0], OUT))


def test_the_frames_are_counted_far_better_than_by_a_guess():
    scores = json.loads((OUT / 'frames' / 'scores.json').read_text())
    assert scores['missing'] == 0
    assert scores['mae'] < 0.2 * scores['constant_mae']
    assert scores['ok'] > 0.85


def test_each_taught_room_gets_its_category_and_the_library_none_of_them(rooms):
    assert len(rooms) == 5
    for room in rooms:
        taught = room.true_category in TAUGHT
        assert room.category in ([room.true_category] if taught else ['unknown', None])


def test_the_rooms_counts_are_near_the_truth(rooms):
    for room in rooms:
        for label, count in room.counts.items():
            assert count == pytest.approx(room.true_counts[label], abs=2, rel=0.35), (
                room.name,
                label,
            )
    true = sum(room.true_counts.total() for room in rooms)
    assert sum(sum(room.counts.values()) for room in rooms) == pytest.approx(true, rel=0.15)
