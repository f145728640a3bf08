import cv2
import numpy as np
import pytest

from mesa_vision.counting.encoders.crowds import FOREST_DOTS, crowded_views, layers
from mesa_vision.counting.encoders.kinds import Lesson
from mesa_vision.counting.progress import ignore
from mesa_vision.counting.sample import Sample

DOTS = np.array([[8.0, 6.0], [30.0, 11.0], [17.0, 24.0]])


def lesson(background, turns=8, dots=DOTS):
    """Discs of height 2, about 4.5 points wide, on points that are 2 pixels apart."""
    discs = np.zeros((64, 96), np.float32)
    for x, y in (2 * dots).astype(int).tolist():
        cv2.circle(discs, (x, y), 4, 2.0, -1)
    sample = Sample((discs + background)[None].astype(np.float16), np.ones((32, 48), 'f4'), dots)
    return Lesson([sample], turns, 4.5, np.random.default_rng(0), ignore), discs


def test_objects_are_lifted_off_a_sloping_background():
    sloping, discs = lesson(np.linspace(-1, 0, 96))
    (layer,) = layers(sloping, FOREST_DOTS)
    assert layer.planes[0] == pytest.approx(discs, abs=0.1)


def test_every_object_in_a_crowd_has_its_dot():
    plain, discs = lesson(-1.0)
    crowds = list(crowded_views(plain, 16))
    assert {len(view.dots) for view in crowds} == {3, 6}
    for view in crowds:
        objects = view.planes[0] - view.planes[0].min()
        assert objects.sum() / discs.sum() * 3 == pytest.approx(len(view.dots), rel=0.07)
        x, y = (2 * view.dots).astype(int).T
        assert (objects[y, x] > 1.8).all()


@pytest.mark.parametrize(
    ('given', 'most_dots'),
    [
        (lesson(np.random.default_rng(0).normal(0, 0.6, (64, 96))), 10),
        (lesson(0.0, turns=2), 10),
        (lesson(0.0, dots=np.empty((0, 2))), 10),
        (lesson(0.0, dots=np.argwhere(np.ones((12, 8))) * 4.0), 100),
        (lesson(0.0), 2),
    ],
    ids=['busy background', 'upright scene', 'no objects', 'no background', 'enough dots'],
)
def test_no_crowds_are_made_where_they_would_not_help(given, most_dots):
    assert layers(given[0], most_dots) == []
