from dataclasses import replace

import cv2
import numpy as np
import pytest
from camera_messages import info

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.rectification import rays

IDEAL = Calibration.pinhole(640, 480, 500, baseline=0.12)
CAMERA = replace(IDEAL, K=(520, 0, 310, 0, 520, 250, 0, 0, 1), D=(-0.2, 0.05, 0, 0, 0))


def test_camera_info_reads_back():
    assert Calibration.from_info(info(CAMERA), '/right/image_raw') == CAMERA
    assert (CAMERA.focal, CAMERA.offset) == (520, pytest.approx(0.12))


@pytest.mark.parametrize('change', [{'k': np.zeros(9)}, {'k': np.full(9, np.nan)}, {'width': 0}])
def test_an_uncalibrated_camera_has_none(change):
    assert Calibration.from_info(replace(info(CAMERA), **change)) is None


def test_intrinsics_alone_are_a_calibration():
    found = Calibration.from_info(replace(info(CAMERA), r=np.zeros(9), p=np.zeros(12)))
    assert found.R == IDEAL.R
    assert found.P == (520, 0, 310, 0, 0, 520, 250, 0, 0, 0, 1, 0)


def test_binning_and_region_of_interest_describe_the_published_image():
    msg = replace(info(IDEAL), binning_x=2, binning_y=2)
    msg.roi = replace(msg.roi, x_offset=120, y_offset=40, width=400, height=400)
    assert Calibration.from_info(msg) == Calibration.pinhole(200, 200, 250, baseline=0.12)


@pytest.mark.parametrize('topic', ['/right/image_rect_color', 'image_rect/compressed'])
def test_a_rectified_topic_is_not_rectified_again(topic):
    assert Calibration.from_info(info(CAMERA), topic) == IDEAL


def test_an_oaks_rectified_image_raw_is_not_rectified_again():
    R = (1, 0.004, -0.01, -0.004, 1, 0.002, 0.01, -0.002, 1)
    oak = replace(CAMERA, D=(0,) * 8, R=R, model='rational_polynomial')
    assert Calibration.from_info(info(oak), '/oak/left/image_raw') == IDEAL


@pytest.mark.parametrize('topic', ['/zed/right_raw/image_raw_color', '/zed/right/color/raw/image'])
def test_a_zeds_raw_right_rotation_is_brought_into_optical_axes(topic):
    about_ros_up, about_optical_down = (
        cv2.Rodrigues(np.array(v))[0] for v in ([0, 0, 0.01], [0, -0.01, 0])
    )
    zed = info(replace(IDEAL, D=CAMERA.D, R=about_ros_up))
    np.testing.assert_allclose(Calibration.from_info(zed, topic).R, about_optical_down.flat)
    np.testing.assert_allclose(Calibration.from_info(zed, '/right/image_raw').R, about_ros_up.flat)


@pytest.mark.parametrize(
    ('focal', 'D'),
    [
        (285, (5.9, 2.1, 1e-4, -2e-4, 0.05, 6.2, 3.9, 0.4)),  # About 125° across.
        (520, (-0.3, 0.08, 0.003, -0.002, 0)),
        (520, (-0.2, 0.05, 0, 0, 0, 0, 0, 0, 0.002, 0, -0.001, 0, 0.01, -0.02)),
    ],
)
def test_each_ray_of_a_wide_lens_leads_back_to_its_pixel(focal, D):
    camera = replace(Calibration.pinhole(160, 100, focal / 4), D=D, model='rational_polynomial')
    K, still = np.reshape(camera.K, (3, 3)), np.zeros(3)
    found, _ = cv2.projectPoints(rays(camera).reshape(-1, 3), still, still, K, np.array(D))
    assert np.abs(found.reshape(100, 160, 2) - np.indices((160, 100)).T).max() < 0.02


def test_an_orbbecs_eight_fisheye_coefficients_are_the_usual_four():
    usual = replace(CAMERA, D=(0.1, -0.05, 0.02, -0.004), model='equidistant')
    msg = replace(info(usual), d=np.array([0.1, -0.05, 0, 0, 0.02, -0.004, 0, 0]))
    assert Calibration.from_info(msg) == usual
