"""Delivery, pairing and bad messages, seen through the nodes' topics."""

import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from mesa_vision.msg import FrameStatus
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rig import BEST_EFFORT, header, points_of, seconds, until
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image
from mesa_vision.counting.model import DensityModel
from mesa_vision.nodes import camera_topics


@pytest.fixture(scope='session')
def stereo_counter(trained):
    """It answers only a frame that was paired, and its count depends on the right view."""
    return trained('count', '--stereo')


def offline(model, frame):
    return pytest.approx(DensityModel.load(model).stream().update(frame).total, abs=1e-6)


def reliability(rig, topic='left/image_raw'):
    readers = rig.node.get_subscriptions_info_by_topic(f'{rig.namespace}/{topic}')
    return [reader.qos_profile.reliability for reader in readers]


def test_the_first_frame_waits_for_its_calibration(rig, stereo_counter, frames):
    counts, send = rig.counter(stereo_counter), rig.stereo()
    send(frames[0], 10)
    count = counts.next()
    assert count.header == header(10, 'left_optical')
    assert count.count == offline(stereo_counter, frames[0])


def test_so_does_the_first_frame_of_a_driver_that_has_just_started(rig, stereo_counter, frames):
    counts = rig.counter(stereo_counter)
    rig.status('density_counter')
    cameras = rig.camera('left'), rig.camera('right')
    for camera in cameras:
        camera.images.publish(camera.message(frames[0], 1))
    time.sleep(0.03)
    for camera in cameras:
        calibration = getattr(frames[0], f'{camera.side}_calibration')
        camera.info.publish(calibration.fill_info(CameraInfo()))
    assert counts.next().count == offline(stereo_counter, frames[0])


def test_a_calibration_published_once_before_the_node_started(rig, stereo_counter, frames):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    for side in 'left', 'right':
        info = getattr(frames[0], f'{side}_calibration').fill_info(CameraInfo())
        rig.node.create_publisher(CameraInfo, f'{side}/camera_info', latched).publish(info)
    counts = rig.counter(stereo_counter)
    rig.status('density_counter')
    for camera in rig.camera('left'), rig.camera('right'):
        camera.images.publish(camera.message(frames[0], 1))
    assert counts.next().count == offline(stereo_counter, frames[0])


def test_a_best_effort_driver_replaced_by_a_reliable_one(rig, counter, frames):
    counts = rig.counter(counter)
    first = rig.camera('left', qos=BEST_EFFORT)
    first.send(frames[0], 1)
    assert seconds(counts.next()) == 1
    first.unplug()
    until(lambda: reliability(rig) == [ReliabilityPolicy.RELIABLE])
    rig.camera('left').send(frames[0], 2)
    assert seconds(counts.next()) == 2


def test_an_override_of_reliability_is_kept_and_blamed(rig, counter):
    name = f'qos_overrides.{rig.namespace}/left/image_raw.subscription.reliability'
    rig.counter(counter, stereo=False, camera_timeout=0.1, **{name: 'reliable'})
    rig.node.create_publisher(Image, 'left/image_raw', BEST_EFFORT)
    rig.status('density_counter', lambda status: 'qos_overrides' in status['message'])
    assert reliability(rig) == [ReliabilityPolicy.RELIABLE]


def test_right_stamps_3_ms_late_are_all_paired(rig, stereo_counter, frames):
    counts, left, right = rig.counter(stereo_counter), rig.camera('left'), rig.camera('right')
    for index, frame in enumerate(frames[:6]):
        left.send(frame, index / 10)
        right.send(frame, index / 10 + 0.003)
        count = counts.next()
        assert (seconds(count), count.count) == (index / 10, offline(stereo_counter, frame))


def test_a_left_image_is_never_paired_with_another_moment(rig, stereo_counter, frames):
    counts, left, right = rig.counter(stereo_counter), rig.camera('left'), rig.camera('right')
    left.send(frames[0], 0)
    right.send(frames[0], 0)
    assert seconds(counts.next()) == 0
    left.send(frames[1], 0.1)
    left.send(frames[2], 0.2)
    right.send(frames[2], 0.2)
    count = counts.next()
    assert (seconds(count), count.count) == (0.2, offline(stereo_counter, frames[2]))
    rig.status('density_counter', lambda status: status['unpaired'] == '1')


def test_a_looping_bag_gives_every_pair(rig, stereo_counter, frames):
    counts, send = rig.counter(stereo_counter), rig.stereo()
    for stamp in 10, 11, 12, 10, 11:
        send(frames[0], stamp)
        assert seconds(counts.next()) == stamp
    rig.status('density_counter', lambda status: status['jumps back in time'] == '1')


def test_stamps_that_never_match_are_reported(rig, counter, frames):
    counts = rig.counter(counter, sync_tolerance=0)
    left, right = rig.camera('left'), rig.camera('right')
    for index in range(16):
        left.send(frames[0], index / 10)
        right.send(frames[0], index / 10 + 0.003)
        time.sleep(0.02)
    counts.next()
    rig.status('density_counter', lambda status: 'sync_tolerance' in status['message'])


@pytest.mark.parametrize(('field', 'value'), [('step', 0), ('data', b'123'), ('encoding', 'what')])
def test_a_bad_message_is_dropped_and_the_next_counted(rig, counter, frames, capfd, field, value):
    counts, left = rig.counter(counter), rig.camera('left')
    bad, missed = left.message(frames[0], 1), rig.missed()
    setattr(bad, field, value)
    left.images.publish(bad)
    status = rig.status('density_counter', lambda status: status['failed'] == '1')
    assert f'{rig.namespace}/left/image_raw' in status['last error']
    assert field in status['last error']
    assert status['last error'] in capfd.readouterr().err
    told = FrameStatus(header=bad.header, status=FrameStatus.FAILED, cause=status['last error'])
    assert missed.next() == told
    left.send(frames[0], 2)
    assert seconds(counts.next()) == 2


def test_silence_names_the_topic_and_those_that_do_exist(rig, counter, capfd):
    rig.node.create_publisher(Image, 'elsewhere/image_raw', 1)
    rig.counter(counter, camera_timeout=0.1)
    status = rig.status('density_counter', lambda s: s['level'] == DiagnosticStatus.ERROR)
    assert f'no images on {rig.namespace}/left/image_raw' in status['message']
    assert f'{rig.namespace}/elsewhere/image_raw' in status['message']
    assert f'no images on {rig.namespace}/left/image_raw' in capfd.readouterr().err


def test_silence_suggests_the_compressed_topic(rig, counter):
    rig.node.create_publisher(CompressedImage, 'left/image_raw/compressed', 1)
    rig.counter(counter, camera_timeout=0.1)
    rig.status('density_counter', lambda s: 'image_transport:=compressed' in s['message'])


@pytest.mark.parametrize('transport', ['ffmpeg', 'foxglove'])
def test_silence_names_a_video_transport_and_the_way_out(rig, counter, transport):
    rig.node.create_publisher(CompressedImage, f'left/image_raw/{transport}', 1)
    rig.counter(counter, camera_timeout=0.1)
    status = rig.status('density_counter', lambda s: f'the {transport} transport' in s['message'])
    assert 'H.264' in status['message']
    assert 'image_transport republish' in status['message']


@pytest.mark.parametrize(
    ('middleware', 'named'),
    [('rmw_fastrtps_cpp', ['Fast']), ('rmw_cyclonedds_cpp', ['Cyclone']), ('rmw_zenoh_cpp', [])],
)
def test_advice_on_large_images_fits_the_middleware(middleware, named):
    advice = camera_topics.large_image_advice(middleware, reliable=False)
    assert [name for name in ('Fast', 'Cyclone') if name in advice] == named


@pytest.mark.parametrize('encoding', ['16UC1', 'mono16', '32FC1', 'compressedDepth'])
def test_registered_depth_in_each_form(rig, counter, frames, encoding):
    millimetres = np.tile(np.linspace(6000, 2000, 120).astype(np.uint16)[:, None], 160)
    metres = millimetres / np.float32(1000)
    rig.counter(counter)
    clouds, left = rig.listen(PointCloud2, 'density/points'), rig.camera('left')
    stamped = header(1.005, 'left_optical')
    if encoding == 'compressedDepth':
        depth = rig.depth(CompressedImage, 'depth/image_raw/compressedDepth')
        data = bytes(12) + cv2.imencode('.png', millimetres)[1].tobytes()
        msg = CompressedImage(header=stamped, format='16UC1; compressedDepth png', data=data)
    else:
        depth = rig.depth()
        msg = fill_image(Image(header=stamped), metres if encoding == '32FC1' else millimetres)
        msg.encoding = encoding
    left.send(frames[0], 1)
    depth.publish(msg)
    z = points_of(clouds.next())['z']
    assert [z[0].mean(), z[-1].mean()] == pytest.approx([6, 2], rel=0.1)


def test_registered_depth_serves_a_stereo_counter(rig, stereo_counter, frames):
    metres = np.tile(np.linspace(6, 2, 120, dtype=np.float32)[:, None], 160)
    counts, left, depth = rig.counter(stereo_counter), rig.camera('left'), rig.depth()
    left.send(frames[0], 1)
    depth.publish(fill_image(Image(header=header(1, 'left_optical')), metres))
    rgbd = replace(frames[0], right=None, depth=lambda: metres)
    assert counts.next().count == offline(stereo_counter, rgbd)


def test_depth_of_another_view_is_left_out(rig, counter, frames):
    rig.counter(counter)
    clouds, left = rig.listen(PointCloud2, 'density/points'), rig.camera('left')
    depth, info = rig.depth(), rig.depth(CameraInfo, 'depth/camera_info')
    info.publish(Calibration.pinhole(160, 120, focal=60).fill_info(CameraInfo()))
    left.send(frames[0], 1)
    depth.publish(fill_image(Image(header=header(1)), np.full((120, 160), 2, np.float32)))
    assert np.isnan(points_of(clouds.next())['z']).all()
    rig.status('density_counter', lambda status: 'is not registered' in status['message'])


def test_depth_that_nothing_needs_is_not_waited_for(rig, counter, frames):
    counts, left, _ = rig.counter(counter), rig.camera('left'), rig.depth()
    for stamp in 1, 1.1:
        left.send(frames[0], stamp)
        assert seconds(counts.next()) == stamp
    rig.status('density_counter', lambda s: s['processed'] == '2' and s['message'] == 'ok')


def test_a_camera_mounted_on_its_side(rig, counter, frames):
    counts = rig.counter(counter, rotate=90)
    rig.camera('left').send(Frame.of(np.rot90(frames[0].left())), 1)
    assert counts.next().count == offline(counter, Frame(frames[0].left))


def test_both_views_in_one_image(rig, stereo_counter, frames):
    counts, frame = rig.counter(stereo_counter, side_by_side=True), frames[0]
    right_info = rig.node.create_publisher(CameraInfo, 'right/camera_info', 1)
    until(right_info.get_subscription_count)
    right_info.publish(frame.right_calibration.fill_info(CameraInfo()))
    joined = replace(frame, left=lambda: np.hstack([frame.left(), frame.right()]))
    rig.camera('left').send(joined, 1)
    assert counts.next().count == offline(stereo_counter, frame)
    assert not rig.node.count_subscribers('right/image_raw')


@pytest.mark.parametrize(('alive', 'dead'), [('left', 'right'), ('right', 'left')])
def test_places_go_on_when_one_camera_dies(rig, places, frames, alive, dead):
    answers = rig.classifier(places, camera_timeout=0.5)
    cameras = {side: rig.camera(side) for side in (alive, dead)}
    for camera in cameras.values():
        camera.send(frames[0], 0)
    answers.next()
    stamps = iter(range(1, 10_000))

    def warned(status):
        cameras[alive].send(frames[0], next(stamps) / 5)
        return 'going on' in status['message'] and answers.qsize()

    status = rig.status('place_classifier', warned)
    assert status['level'] == DiagnosticStatus.WARN
    assert f'no images on {rig.namespace}/{dead}/image_raw' in status['message']
    assert answers.next().header.frame_id == f'{alive}_optical'


def test_a_stereo_counter_gives_no_count_from_one_camera(rig, stereo_counter, frames):
    counts = rig.counter(stereo_counter)
    rig.camera('left').send(frames[0], 1)
    rig.status('density_counter', lambda s: 'right image is missing' in s['last error'])
    assert counts.empty()


def test_compressed_and_info_topics_follow_a_remapped_image(rig, stereo_counter, frames):
    sides = 'left', 'right'
    remap = [f'{side}/image_raw:=head/{side}/image' for side in sides]
    counts = rig.counter(stereo_counter, remap, image_transport='compressed')
    options = {'kind': CompressedImage, 'name': 'image/compressed'}
    for camera in [rig.camera(side, f'head/{side}', **options) for side in sides]:
        png = cv2.imencode('.png', getattr(frames[0], camera.side)())[1].tobytes()
        camera.info.publish(
            getattr(frames[0], f'{camera.side}_calibration').fill_info(CameraInfo())
        )
        camera.images.publish(CompressedImage(format='bgr8; png compressed bgr8', data=png))
    assert counts.next().count == offline(stereo_counter, frames[0])
