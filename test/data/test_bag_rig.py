import numpy as np
import pytest
from camera_messages import compressed, info, raw
from data.bag_samples import picture, record

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth_messages import decode_depth
from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.bags.bag import bag_topics, read_messages
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError

COLOUR = '/cam/color/image_raw'


def depth(millimetres, frame='camera', encoding='16UC1'):
    msg = raw(np.full((32, 32), millimetres, 'u2'), encoding)
    msg.header.frame_id = frame
    return msg


def lens(focal, baseline=0):
    return info(Calibration.pinhole(32, 32, focal, baseline))


def only_frame(tmp_path, messages, **options):
    (frame,) = read_frames(record(tmp_path / 'bag', messages.items()), FrameOptions(**options))
    return frame


@pytest.mark.parametrize(
    'others',
    [
        {'/cam/depth/image_raw': depth(2000, encoding='mono16')},
        {'/cam/stereo/image_raw': depth(2000)},
        {'/cam/depth/image/compressed': compressed(np.full((4, 4), 2000, 'u2'), '.png', 'png')},
        {
            '/cam/depth/image_rect_raw': depth(1, 'infrared'),
            '/cam/aligned_depth_to_infra1/image_raw': depth(1, 'infrared'),
            '/cam/aligned_depth_to_color/image_raw': depth(2000),
        },
        {
            '/cam/confidence/confidence_map': depth(1),
            '/density': depth(1),
            '/cam/depth/depth_registered': depth(2000),
        },
        {
            '/cam/color/camera_info': lens(30),
            '/cam/depth/camera_info': lens(30),
            '/cam/depth/image': depth(2000, 'another'),
        },
    ],
)
def test_the_depth_that_is_registered_to_the_picture_is_found(tmp_path, caplog, others):
    frame = only_frame(tmp_path, {COLOUR: raw(picture(7), 'mono8'), **others})
    assert (frame.left()[0, 0], frame.depth()[0, 0]) == (7, 2)
    assert not caplog.text


@pytest.mark.parametrize(
    'others',
    [
        {'/cam/depth/image': depth(2000, 'another')},
        {
            '/cam/depth/image': depth(2000),
            '/cam/depth/camera_info': lens(20),
            '/cam/color/camera_info': lens(30),
        },
        {
            '/cam/depth/image': depth(2000, 'another'),
            '/cam/depth/camera_info': lens(30.2),
            '/cam/color/camera_info': lens(30),
        },
    ],
)
def test_depth_of_another_view_is_used_only_when_asked_for(tmp_path, caplog, others):
    frame = only_frame(tmp_path, {COLOUR: raw(picture(7), 'mono8'), **others})
    assert frame.depth is None
    assert "driver's aligned depth" in frame.why_no_depth
    assert '/cam/depth/image is not registered' in caplog.text
    (frame,) = read_frames(tmp_path / 'bag', FrameOptions(depth='cam/depth/image'))
    assert frame.depth()[0, 0] == 2


@pytest.mark.parametrize('named', [None, '/cam/depth/image'])
@pytest.mark.parametrize('jpeg_format', ['16UC1; jpeg compressed mono8', ''])
def test_depth_comes_from_compressed_depth_and_colour_from_compressed(tmp_path, named, jpeg_format):
    packed = compressed(np.full((32, 32), 2000, 'u2'), '.png', '16UC1; compressedDepth png')
    packed.data = np.r_[np.zeros(12, 'u1'), packed.data]
    messages = {
        f'{COLOUR}/compressed': compressed(picture(7), '.png', 'mono8; png compressed mono8'),
        '/cam/depth/image/compressed': compressed(picture(1), '.jpg', jpeg_format),
        '/cam/depth/image/compressedDepth': packed,
    }
    frame = only_frame(tmp_path, messages, depth=named)
    assert (frame.left()[0, 0], frame.depth()[0, 0]) == (7, 2)


@pytest.mark.parametrize(
    ('msg', 'unit'), [(depth(8000), 0.00025), (raw(np.full((32, 32), 200, 'f4'), '32FC1'), 0.01)]
)
def test_depth_is_read_in_the_given_unit(tmp_path, msg, unit):
    messages = {COLOUR: raw(picture(7), 'mono8'), '/cam/depth/image': msg}
    assert only_frame(tmp_path, messages, depth_unit=unit).depth()[0, 0] == pytest.approx(2)
    with pytest.raises(InputError, match='depth unit is in metres'):
        FrameOptions(depth_unit=1000)


def test_the_realsense_recorders_depth_is_depth_and_its_infrared_a_pair(tmp_path):
    sensor = '/device_0/sensor_0'
    messages = {f'{sensor}/Depth_0/image/data': depth(2000, encoding='mono16')}
    with pytest.raises(InputError, match='depth images only'):
        only_frame(tmp_path / 'alone', messages)
    messages |= {f'{sensor}/Infrared_{n}/image/data': raw(picture(n), '8UC1') for n in (1, 2)}
    frame = only_frame(tmp_path, messages | {f'{sensor}/Infrared_1/info/camera_info': lens(30)})
    assert (frame.left()[0, 0], frame.right()[0, 0], frame.depth()[0, 0]) == (1, 2, 2)
    assert frame.left_calibration.focal == 30


def test_a_depth_cameras_infrared_in_mono16_is_a_picture(tmp_path):
    frame = only_frame(tmp_path, {'/depth_cam/ir/image_raw': depth(900, encoding='mono16')})
    assert frame.left()[0, 0] == 900


def test_a_side_by_side_picture_takes_each_sides_calibration(tmp_path):
    messages = {
        '/zed/stereo/image_rect_color': raw(np.hstack([picture(1), picture(2)]), 'mono8'),
        '/zed/left/camera_info': lens(30),
        '/zed/right/camera_info': lens(30, 0.12),
    }
    frame = only_frame(tmp_path, messages, side_by_side=True)
    assert (frame.left() == picture(1)).all()
    assert (frame.right() == picture(2)).all()
    assert (frame.left_calibration.offset, frame.right_calibration.offset) == pytest.approx(
        (0, 0.12)
    )


def test_a_real_camera_gives_the_same_depth_in_three_transports(public_data):
    depths = [
        decode_depth(message.msg)
        for bag in sorted((public_data / 'bags').glob('cras_*.bag'))
        for message in read_messages(bag, [t for t in bag_topics(bag) if '/depth/' in t])
    ]
    assert len(depths) == 3
    assert 0.3 < np.nanmedian(depths[0]) < 10
    for other in depths[1:]:
        np.testing.assert_array_equal(other, depths[0])
