"""The accuracy of the shipped settings on photographs. No constant is changed for these tests."""

import numpy as np
import pytest

from mesa_vision import DensityCounter
from mesa_vision.counting import train
from mesa_vision.data.dotted import read_dotted


@pytest.fixture(autouse=True)
def without_pytorch(monkeypatch):
    """A plain install has none. With it, `auto` would go on to train the small network."""
    monkeypatch.setattr(train, 'find_spec', lambda name: None)


def fitted(frames):
    return DensityCounter().fit(*zip(*((each.frame, each.dots, each.labels) for each in frames)))


def test_many_small_objects(public_data):
    bars = read_dotted(public_data / 'rebar' / 'train')
    counter = fitted(bars[:8])
    assert (counter.model_.training['features'], counter.model_.training['view']) == (
        'dinov2',
        'tiles',
    )
    others = bars[16:32]
    # A constant guess errs by about 45.
    assert -counter.score([each.frame for each in others], [each.dots for each in others]) < 11


def test_few_large_objects_of_several_classes(public_data):
    counter = fitted(read_dotted(public_data / 'robot_views' / 'train'))
    assert (counter.model_.training['features'], counter.model_.training['view']) == (
        'dinov2',
        'whole',
    )
    frames = read_dotted(public_data / 'robot_views' / 'test')
    counts = [counter.count(each.frame) for each in frames]
    for name, most in ('chair', 0.5), ('cup', 0.35):  # A constant guess errs by 1.34 and 0.69.
        pairs = [(count.classes[name], each.count_of(name)) for count, each in zip(counts, frames)]
        assert np.mean([abs(found - truth) for found, truth in pairs]) < most
        assert np.mean([found.low <= truth <= found.high for found, truth in pairs]) > 0.8
        assert np.mean([found.high == 0 for found, truth in pairs if not truth]) > 0.5
