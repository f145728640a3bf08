import pickle

import numpy as np
import pytest
from camera_messages import scene

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.mounting import arranged, turned_points
from mesa_vision.camera.options import FrameOptions
from mesa_vision.errors import InputError


@pytest.mark.parametrize(
    ('degrees', 'top_left'), [(0, (0, 0)), (90, (23, 0)), (180, (31, 23)), (270, (0, 31))]
)
def test_a_joined_picture_is_split_before_it_is_turned_clockwise(degrees, top_left):
    joined = Frame.of(np.hstack([scene(), scene() // 2]))
    frame = arranged(joined, FrameOptions(rotate=degrees, side_by_side=True))
    frame = pickle.loads(pickle.dumps(frame))
    assert (frame.left()[top_left[::-1]] == scene()[0, 0]).all()
    assert (frame.right() == frame.left() // 2).all()
    assert turned_points(np.zeros((1, 2)), (32, 24), degrees).tolist() == [list(top_left)]


def test_an_odd_width_is_not_two_views():
    with pytest.raises(InputError, match='31 pixels wide'):
        arranged(Frame.of(scene(31)), FrameOptions(side_by_side=True)).left()


@pytest.mark.parametrize(
    ('options', 'cause'),
    [
        ({'rotate': 45}, 'not 45'),
        ({'sync_tolerance': float('nan')}, 'sync_tolerance'),
        ({'side_by_side': True, 'right': '/right'}, 'give no right topic'),
    ],
)
def test_options_that_cannot_be_meant_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        FrameOptions(**options)
