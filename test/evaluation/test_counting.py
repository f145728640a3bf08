from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.count import ClassCount, Count, Point
from mesa_vision.counting.mesa.distance import Box
from mesa_vision.counting.prepare.truth import dot_density
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError
from mesa_vision.evaluation.counting import ImageScore, match_points, score_count, summarise
from mesa_vision.workflows.count_evaluate import Truth

MODEL = SimpleNamespace(
    classes=('chair', 'cup'),
    training={'mean_count': 4, 'mean_counts': {'chair': 3, 'cup': 1}},
    sigma_at=lambda _: 2.0,
)
DOTS = np.array([[10.0, 10], [30, 10], [50, 10], [30, 30]])
IMAGE = Dotted(Frame(None), DOTS, labels=('Chair', 'Chair', 'cup', 'lamp'))


def test_a_summary_worked_by_hand():
    scores = [
        ImageScore('a', 10, 11, Box(0, 0, 1, 1, 2), points=12, matched=10),
        ImageScore('b', 10, 3, Box(0, 0, 1, 1, -8), points=3, matched=2),
    ]
    expected = {'images': 2, 'mae': 4, 'rmse': 5, 'bias': -3, 'mesa': 5}
    expected |= {'precision': 0.8, 'recall': 0.6, 'constant_mae': None, 'coverage': None}
    assert summarise(scores).items() >= expected.items()


def test_no_images_is_not_a_perfect_score():
    with pytest.raises(InputError, match='nothing to score'):
        summarise([])


def test_intervals_are_judged_on_ok_frames():
    box = Box(0, 0, 1, 1, 0)
    scores = [
        ImageScore('inside', 10, 11, box, 10, 12),
        ImageScore('outside', 12, 17, box, 14, 20),
        ImageScore('unfamiliar', 8, 38, box, 30, 50, 'unfamiliar'),
        ImageScore('no interval', 10, 10, box),
    ]
    summary = summarise([replace(score, guess=10) for score in scores])
    assert (summary['coverage'], summary['interval_width'], summary['constant_mae']) == (0.5, 4, 1)


def test_each_point_matches_one_dot_within_the_objects_size():
    def matched(xs, dots, sizes=None):
        points = [Point('chair', x, 0, 1, 10) for x in xs]
        return match_points(points, np.array([[x, 0.0] for x in dots]), sizes)

    assert matched([0, 1, 2], [0]) == matched([0], [0, 1, 2]) == 1
    assert matched([1, -9], [0, 10]) == 2  # Pairing the nearest first would find only one.
    assert matched([11], [0]) == matched([], [0]) == matched([0], []) == 0
    assert matched([30, 130], [0, 100], np.array([[40, 40], [np.nan, np.nan]])) == 1


def scored(image, labels=()):
    """The counter takes the second chair for a cup."""
    grids = [dot_density(dots, (40, 60), 2.0).astype(np.float32) for dots in (DOTS[:1], DOTS[1:3])]
    classes = {'chair': ClassCount(1, 1, 2, grids[0]), 'cup': ClassCount(2, 2, 3, grids[1])}
    count = Count(3, {}, sum(grids), None, (60, 40), None, 3, 4, classes=classes)
    points = [Point(label, *dot, 1, 8) for label, dot in zip(['chair', 'cup', 'cup'], DOTS)]
    (image,) = Truth.of(MODEL, None, labels).applied([image])
    return score_count(MODEL, image, count, points)


def test_classes_are_scored_apart_and_a_foreign_class_is_left_out(caplog):
    score = scored(IMAGE)
    assert (score.truth, score.error, score.matched, score.guess) == (3, 0, 2, 4)
    chair, cup = score.classes.values()
    assert (chair.error, chair.guess, chair.high, cup.error, cup.points) == (-1, 3, 2, 1, 2)
    assert (score.mesa, chair.mesa) == pytest.approx((0, 1), abs=0.01)
    assert 'lamp' in caplog.text


def test_only_the_classes_that_are_finished_and_asked_for_are_scored():
    for score in scored(IMAGE, ['CUP']), scored(replace(IMAGE, finished=frozenset(['cup']))):
        assert (list(score.classes), score.truth, score.count, score.low) == (['cup'], 1, 2, 2)
    with pytest.raises(InputError, match="no class 'lamp'; it counts chair, cup"):
        scored(IMAGE, ['lamp'])


def test_dots_without_classes_score_the_total_alone():
    score = scored(replace(IMAGE, labels=None))
    assert (score.truth, score.count, score.matched, score.classes) == (4, 3, 3, {})
