import cv2
import numpy as np
import pytest

from mesa_vision.counting import augment
from mesa_vision.counting.prepare.colour import ColourMap
from mesa_vision.counting.sample import Sample, TrainingSet

GREY = ColourMap({}, [[3.0, 3.0, 3.0, -3.0]], 1.0)
DOTS = np.array([[8.0, 6.0], [30.0, 11.0], [17.0, 24.0]])


def training(background, upright=False, dots=DOTS):
    """Discs of height 2, about 4.5 points wide, on points that are 2 pixels apart."""
    discs = np.zeros((64, 96), np.float32)
    for x, y in (2 * dots).astype(int).tolist():
        cv2.circle(discs, (x, y), 4, 2.0, -1)
    sample = Sample.of((discs + background)[None].astype(np.float16), np.ones((32, 48), 'f4'), dots)
    return TrainingSet([sample], GREY, 4.5, upright), discs


def test_objects_are_lifted_off_a_sloping_background():
    sloping, discs = training(np.linspace(-1, 0, 96))
    (layer,) = augment.object_layers(sloping, 10)
    assert layer.planes[0] == pytest.approx(discs, abs=0.1)


def test_every_object_in_a_crowd_has_its_dot():
    plain, discs = training(-1.0)
    crowds = list(augment.copies(plain, 16, np.random.default_rng(0), 10))
    assert {len(view.dots) for view in crowds} == {3, 6}
    for view in crowds:
        objects = view.planes[0] - view.planes[0].min()
        assert objects.sum() / discs.sum() * 3 == pytest.approx(len(view.dots), rel=0.12)
        x, y = (2 * view.dots).astype(int).T
        assert (objects[y, x] > 1.7).all()


@pytest.mark.parametrize(
    ('given', 'most_dots'),
    [
        (training(np.random.default_rng(0).normal(0, 0.6, (64, 96))), 10),
        (training(0.0, upright=True), 10),
        (training(0.0, dots=np.empty((0, 2))), 10),
        (training(0.0, dots=np.argwhere(np.ones((12, 8))) * 4.0), 100),
        (training(0.0), 2),
    ],
    ids=['busy background', 'upright scene', 'no objects', 'no background', 'enough dots'],
)
def test_no_crowds_are_made_where_they_would_not_help(given, most_dots):
    assert augment.object_layers(given[0], most_dots) == []


@pytest.mark.parametrize('seed', range(12))
def test_dots_stay_on_their_objects_from_a_moving_camera(seed):
    data, _ = training(-1.0)
    copy, _ = augment.from_a_moving_camera(
        data.samples[0], data, 16, np.array([24, 24]), np.random.default_rng(seed)
    )
    x, y = ((copy.dots + 0.5) * copy.stride).astype(int).T
    assert copy.planes.shape[1:] == tuple(2 * np.array(copy.perspective.shape))
    assert (copy.planes[0, y, x] > copy.planes[0].min() + 0.7).all()
