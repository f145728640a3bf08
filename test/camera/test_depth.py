from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.stereo_pairs import euroc, middlebury, relative_errors
from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth import stereo_depth
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.rectification import back_project
from mesa_vision.errors import InputError

SIZE = (240, 180)
LEFT, RIGHT = (Calibration.pinhole(*SIZE, 200, baseline) for baseline in (0, 0.2))


def wall(disparity=10):
    """A textured wall, 40 / disparity metres away."""
    noise = np.random.default_rng(0).integers(0, 255, (SIZE[1], SIZE[0] + disparity), 'u1')
    texture = cv2.GaussianBlur(noise, (0, 0), 1)
    return texture[:, :-disparity].copy(), texture[:, disparity:].copy()


def pair(left, right, cameras=(LEFT, RIGHT)):
    return Frame.of(left, right, left_calibration=cameras[0], right_calibration=cameras[1])


def opencv_rays(camera):
    pixels = np.dstack(np.meshgrid(*map(np.arange, SIZE))).reshape(-1, 1, 2).astype(float)
    lens = cv2.fisheye if camera.model == 'equidistant' else cv2
    points = lens.undistortPoints(pixels, np.reshape(camera.K, (3, 3)), np.array(camera.D))
    return np.dstack([points.reshape(*SIZE[::-1], 2), np.ones(SIZE[::-1])])


@pytest.mark.parametrize('size', [SIZE, (30, 23), (480, 360)])
@pytest.mark.parametrize('disparity', [4, 40])
def test_a_wall_is_found_everywhere_even_where_one_camera_sees_it(size, disparity):
    depth = stereo_depth(pair(*wall(disparity)), size)
    assert (depth.shape, depth.dtype) == (size[::-1], np.float32)
    np.testing.assert_allclose(depth, 40 / disparity, rtol=0.07)


def test_exposure_bit_depth_and_resolution_do_not_matter():
    left, right = (cv2.resize(view, (1200, 900)) for view in wall())
    depth = stereo_depth(pair(np.dstack([left] * 3), right.astype('u2') * 3), SIZE)
    np.testing.assert_allclose(depth, 4, rtol=0.07)


def test_a_blank_patch_takes_the_depth_around_it():
    left, right = wall()
    left[60:100, 90:150] = right[60:100, 80:140] = 128
    np.testing.assert_allclose(stereo_depth(pair(left, right), SIZE), 4, rtol=0.1)


@pytest.mark.parametrize(
    ('model', 'D'),
    [
        ('plumb_bob', (-0.2, 0.04, 0.001, 0, 0)),
        ('rational_polynomial', (0.1, 0, 0, 0, 0, 0.3, 0, 0)),
        ('equidistant', (-0.02, 0.03, 0, 0)),
    ],
)
def test_depth_lies_on_the_raw_image_of_a_distorted_and_turned_camera(model, D):
    cameras, views, truths = [], [], []
    for ideal, view, turn in zip((LEFT, RIGHT), wall(), ([0.02, 0.1, 0.03], [-0.02, 0.05, 0.0])):
        R = cv2.Rodrigues(np.array(turn))[0]
        cameras.append(replace(ideal, K=(270, 0, 115, 0, 270, 95, 0, 0, 1), D=D, R=R, model=model))
        seen = opencv_rays(cameras[-1]) @ R.T @ np.reshape(ideal.K, (3, 3)).T
        where = (seen[..., :2] / seen[..., 2:]).astype('f4')
        views.append(cv2.remap(view, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))
        truths.append(4 / seen[..., 2])
    depth = stereo_depth(pair(*views, cameras), SIZE)
    assert np.percentile(np.abs(depth / truths[0] - 1), 90) < 0.03
    points = back_project(cameras[0], truths[0])
    np.testing.assert_allclose(points, opencv_rays(cameras[0]) * truths[0][..., None], atol=0.01)


@pytest.mark.parametrize(('load', 'name'), [(middlebury, 'Playroom'), (euroc, 'euroc')])
def test_depth_agrees_with_public_pairs(public_data, load, name):
    frame, pixels, truths = load(public_data / 'stereo' / name)
    errors = relative_errors(stereo_depth(frame, frame.left().shape[1::-1]), pixels, truths)
    assert len(errors) > 100
    assert np.median(errors) < 0.025
    assert np.mean(errors < 0.1) > 0.85


@pytest.mark.parametrize(
    ('frame', 'cause'),
    [
        (pair(wall()[0], None), 'right image is missing'),
        (pair(*wall(), (LEFT, None)), 'needs the right calibration'),
        (pair(*wall(), (LEFT, LEFT)), 'baseline of 0 m.*as a pair'),
        (pair(*wall(), (RIGHT, LEFT)), 'swapped'),
        (pair(wall()[0][:100], wall()[1]), 'is 240x100, but its calibration is for 240x180'),
        (pair(*wall(), (LEFT, replace(RIGHT, D=(1, 2), model='omni'))), "model 'omni'"),
        (pair(*np.zeros((2, 180, 240), 'u1')), 'blank'),
    ],
)
def test_what_prevents_depth_is_named(frame, cause):
    with pytest.raises(InputError, match=cause):
        stereo_depth(frame, SIZE)
