from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.stereo_pairs import euroc, middlebury, relative_errors
from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth import frame_depth, has_depth, stereo_depth
from mesa_vision.camera.frame import Frame, decoded_once
from mesa_vision.camera.mounting import arranged, turn
from mesa_vision.camera.options import FrameOptions
from mesa_vision.camera.rectification import back_project
from mesa_vision.camera.stereo import match_pair
from mesa_vision.errors import InputError, NoView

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
    for ideal, view, angles in zip((LEFT, RIGHT), wall(), ([0.02, 0.1, 0.03], [-0.02, 0.05, 0.0])):
        R = cv2.Rodrigues(np.array(angles))[0]
        cameras.append(replace(ideal, K=(270, 0, 115, 0, 270, 95, 0, 0, 1), D=D, R=R, model=model))
        seen = opencv_rays(cameras[-1]) @ R.T @ np.reshape(ideal.K, (3, 3)).T
        where = (seen[..., :2] / seen[..., 2:]).astype('f4')
        views.append(cv2.remap(view, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))
        truths.append(4 / seen[..., 2])
    depth = stereo_depth(pair(*views, cameras), SIZE)
    assert np.percentile(np.abs(depth / truths[0] - 1), 90) < 0.03
    points = back_project(cameras[0], truths[0])
    np.testing.assert_allclose(points, opencv_rays(cameras[0]) * truths[0][..., None], atol=0.01)

    for degrees in 90, 180, 270:
        turned = arranged(pair(*views, cameras), FrameOptions(rotate=degrees))
        truth = np.rot90(truths[0], -degrees // 90)
        assert np.percentile(np.abs(stereo_depth(turned, truth.shape[::-1]) / truth - 1), 90) < 0.03
        same_points = back_project(turned.left_calibration, truth) @ turn(turned.rotation)
        np.testing.assert_allclose(same_points, np.rot90(points, -degrees // 90), atol=1e-3)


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
        (pair(wall()[0][:100], wall()[1]), 'is 240x100, but its calibration is for 240x180'),
        (pair(*wall(), (LEFT, replace(RIGHT, D=(1, 2), model='omni'))), "model 'omni'"),
        (pair(*np.zeros((2, 180, 240), 'u1')), 'blank'),
    ],
)
def test_what_prevents_depth_is_named(frame, cause):
    with pytest.raises(InputError, match=cause):
        stereo_depth(frame, SIZE)


def test_an_oaks_baseline_in_the_left_calibration_gives_the_right_depth():
    np.testing.assert_allclose(stereo_depth(pair(*wall(), (RIGHT, LEFT)), SIZE), 4, rtol=0.07)


def covered(view):
    return np.random.default_rng(1).normal(20, 8, view.shape).clip(0).astype('u1')


FAULTS = {
    'left and right are swapped': lambda left, right: (right, left),
    r'about [5-7] pixels too low': lambda left, right: (left, np.roll(right, 6, axis=0)),
    r'about [5-7] pixels too high': lambda left, right: (left, np.roll(right, -6, axis=0)),
    'right camera is covered': lambda left, right: (left, covered(right)),
    'left camera is covered': lambda left, right: (covered(left), right),
    'do not match.*frozen': lambda left, right: (left, right[::-1].copy()),
}


@pytest.mark.parametrize('cause', FAULTS)
def test_views_that_are_no_pair_give_no_depth_and_the_cause(cause):
    with pytest.raises(NoView, match=cause):
        stereo_depth(pair(*FAULTS[cause](*wall())), SIZE)


def test_faults_are_found_in_a_real_pair(public_data):
    frame = euroc(public_data / 'stereo' / 'euroc')[0]
    cameras = frame.left_calibration, frame.right_calibration
    for fault in FAULTS.values():
        with pytest.raises(NoView):
            stereo_depth(pair(*fault(frame.left(), frame.right()), cameras), SIZE)


@pytest.mark.parametrize(
    ('frame', 'cause'),
    [
        (pair(*wall()[::-1], (RIGHT, LEFT)), 'swapped'),
        (pair(*wall(), (LEFT, Calibration.pinhole(*SIZE, 200, 200))), '200 m.*millimetres'),
        (replace(pair(*wall()), frozen='right'), 'the right image is frozen'),
    ],
)
def test_swapped_topics_an_absurd_baseline_and_a_repeated_image_give_no_depth(frame, cause):
    with pytest.raises(NoView, match=cause):
        stereo_depth(frame, SIZE)


@pytest.mark.parametrize('stripes', [0, 40])
def test_a_plain_or_evenly_patterned_wall_with_a_poster_is_no_fault(stripes):
    rng = np.random.default_rng(0)
    scene = 150 + stripes * np.outer(*(np.sin(np.arange(n) * np.pi / 8) for n in (180, 250)))
    scene[70:100, 100:130] = wall()[0][:30, :30]
    views = [(v + rng.normal(0, 2, v.shape)).astype('u1') for v in (scene[:, :-10], scene[:, 10:])]
    assert stereo_depth(pair(*views), SIZE)[85, 115] == pytest.approx(4, rel=0.07)


def rgbd(metres):
    return replace(pair(*wall()), depth=Frame.of(metres.astype('f4')).left)


def test_registered_depth_comes_before_stereo_and_its_holes_take_the_background():
    metres = np.full((90, 120), 3.0)
    metres[:, :40], metres[:, 40:50] = 1, np.nan
    filled, bare = (frame_depth(rgbd(metres), SIZE, fill=fill) for fill in (True, False))
    assert filled[0, [0, 90, 200]] == pytest.approx([1, 3, 3])
    np.testing.assert_array_equal(bare[0, [0, 90, 200]], [1, np.nan, 3])
    assert filled.dtype == bare.dtype == np.float32


def test_stereo_leaves_unmeasured_what_one_camera_sees():
    depth = frame_depth(pair(*wall(40)), SIZE, fill=False)
    assert np.isnan(depth[:, :35]).all()
    np.testing.assert_allclose(depth[20:-20, 60:-20], 1, rtol=0.07)


@pytest.mark.parametrize(
    ('metres', 'cause'),
    [
        (np.full((90, 120), np.nan), 'depth image is empty'),
        (np.full((90, 120), 2000), 'not millimetres'),
        (np.ones((90, 160)), 'not registered'),
    ],
)
def test_registered_depth_that_cannot_be_true_is_named(metres, cause):
    with pytest.raises(InputError, match=cause):
        frame_depth(rgbd(metres), SIZE)


def test_depth_needs_a_depth_image_or_a_calibrated_pair():
    frames = (
        rgbd(np.ones((3, 4))),
        pair(*wall()),
        pair(*wall(), (LEFT, LEFT)),
        pair(wall()[0], None),
    )
    assert list(map(has_depth, frames)) == [True, True, False, False]


def test_a_frame_that_is_decoded_once_is_matched_once():
    frame = decoded_once(pair(*wall()))
    assert match_pair(frame)[0] is match_pair(frame)[0]
    with pytest.raises(NoView, match='frozen'):
        match_pair(replace(frame, frozen='left'))
