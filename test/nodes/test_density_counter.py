from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from mesa_vision.msg import Count, FrameStatus
from rig import header, points_of, seconds
from sensor_msgs.msg import Image, PointCloud2
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import Marker

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image, unpack
from mesa_vision.counting.count import ClassCount
from mesa_vision.counting.model import DensityModel
from mesa_vision.nodes import density_counter
from mesa_vision.nodes.count_messages import read_count, read_points
from mesa_vision.nodes.markers import count_marker

OUTPUTS = {
    'density': Image,
    'density/overlay': Image,
    'density/points': PointCloud2,
    'count/marker': Marker,
}


def height_above_floor(points):
    """The generated camera is 1.2 m above the floor, and looks 12 degrees down."""
    below = points['y'] * np.cos(np.radians(12)) + points['z'] * np.sin(np.radians(12))
    return np.median(below[-3:])


def test_every_output_tells_the_same_count(rig, trained, frames):
    model = trained('count', '--stereo')
    counts = rig.counter(model)
    ears = [rig.listen(kind, topic) for topic, kind in OUTPUTS.items()]
    rig.stereo()(frames[0], 7)
    count = counts.next().count
    density, overlay, cloud, marker = messages = [ear.next() for ear in ears]

    assert count > 1
    assert all(msg.header == header(7, 'left_optical') for msg in messages)
    assert (density.encoding, overlay.encoding) == ('32FC1', 'bgr8')
    assert unpack(density).shape == unpack(overlay).shape[:2] == frames[0].left().shape[:2]
    assert unpack(density).sum() == pytest.approx(count, rel=1e-4)
    assert marker.text.startswith(f'count {count:.1f}')
    assert min(marker.scale.x, marker.scale.z, marker.color.a) > 0
    points = points_of(cloud)
    assert points['density'].sum() == pytest.approx(count, rel=1e-4)
    assert height_above_floor(points) == pytest.approx(1.2, abs=0.15)


def test_without_depth_no_point_has_a_position(rig, counter, frames):
    counts = rig.counter(counter)
    ears = [rig.listen(PointCloud2, f'density/{name}') for name in ('points', 'plane')]
    rig.camera('left').send(frames[0], 1)
    cloud, plane = (ear.next() for ear in ears)
    assert not cloud.is_dense
    assert all(np.isnan(points_of(cloud)[axis]).all() for axis in 'xyz')
    assert (points_of(plane)['z'] == 3).all()
    assert points_of(cloud)['density'].sum() == pytest.approx(counts.next().count, rel=1e-4)


def test_points_lie_at_stereo_depth_though_the_model_uses_none(rig, counter, frames):
    rig.counter(counter)
    ears = [rig.listen(PointCloud2, f'density/{name}') for name in ('points', 'plane')]
    rig.stereo()(frames[0], 1)
    cloud, plane = (ear.next() for ear in ears)
    assert height_above_floor(points_of(cloud)) == pytest.approx(1.2, abs=0.15)
    assert plane.width == 0


def test_points_of_a_turned_rgbd_camera_lie_in_its_own_frame(rig, counter, frames):
    rig.counter(counter, rotate=180)
    clouds, left, depth = rig.listen(PointCloud2, 'density/points'), rig.camera('left'), rig.depth()
    metres = np.full((120, 160), 5, np.float32)
    metres[:, :60] = 2
    left.send(replace(frames[0], left=lambda: frames[0].left()[::-1, ::-1]), 1)
    depth.publish(fill_image(Image(header=header(1, 'left_optical')), metres))
    points = points_of(clouds.next())
    near = points['z'] < 2.01
    assert 0.3 < near.mean() < 0.4
    assert (points['x'][near] < 0).all()


def test_nothing_is_drawn_while_nobody_looks(rig, counter, frames, monkeypatch):
    drawn = []
    for name in 'count_overlay', 'density_points', 'density_plane', 'count_marker', 'fill_image':
        monkeypatch.setattr(density_counter, name, lambda *_, name=name: drawn.append(name))
    rig.counter(counter)
    rig.camera('left').send(frames[0], 1)
    rig.status('density_counter', lambda status: status['processed'] == '1')
    assert not drawn


def test_regions_are_counted_by_name(rig, counter, frames, tmp_path):
    model = DensityModel.load(counter)
    model.trained_regions = {'door': np.array([[0, 0], [80, 0], [80, 119], [0, 119]], float)}
    model.save(tmp_path / 'regions.model')
    counts = rig.counter(tmp_path / 'regions.model')
    rig.camera('left').send(frames[0], 1)
    count = counts.next()
    assert (
        dict(zip(count.region_names, count.region_counts))
        == model.stream().update(frames[0]).regions
    )
    assert 0 < count.region_counts[0] < count.count


def test_the_message_and_the_marker_hold_intervals_and_doubt(counter, frames):
    count = replace(
        DensityModel.load(counter).stream().update(frames[0]),
        total=5.0,
        low=3.0,
        high=8.0,
        regions={'door': 2.0},
        region_intervals={'door': (1.0, 4.0)},
        status='unfamiliar',
        reason='too dark',
    )
    msg = density_counter.count_message(header(1), count)
    assert (msg.low, msg.high, msg.status, msg.reason) == (3, 8, Count.UNFAMILIAR, 'too dark')
    assert (list(msg.region_lows), list(msg.region_highs)) == ([1], [4])
    assert count_marker(msg).text == 'count 5.0 (3.0 to 8.0),  door 2.0 (1.0 to 4.0),  unfamiliar'


def test_the_message_and_the_marker_hold_each_class(counter, frames):
    classes = {'chair': ClassCount(2.0, 1.0, 3.0), 'cup': ClassCount(0.0, 0.0, 0.0)}
    count = replace(DensityModel.load(counter).stream().update(frames[0]), classes=classes)
    msg = density_counter.count_message(header(1), count)
    read = read_count(msg, None).classes
    assert (read, read['chair'].low, read['chair'].high) == (classes, 1, 3)
    assert count_marker(msg).text.endswith('chair 2.0 (1.0 to 3.0),  cup 0.0 (0.0 to 0.0)')


def test_each_point_is_a_detection_on_the_image_as_it_was_published(rig, counter, frames):
    rig.counter(counter, rotate=90)
    detections = rig.listen(Detection2DArray, 'detections')
    rig.camera('left').send(Frame.of(np.rot90(frames[0].left())), 7)
    msg, points = detections.next(), DensityModel.load(counter).stream().update(frames[0]).points
    assert msg.header == msg.detections[0].header == header(7, 'left_optical')
    centre = msg.detections[0].bbox.center.position
    assert (centre.x, centre.y) == pytest.approx((points[0].y, 159 - points[0].x))
    for read, point in zip(read_points(msg, (160, 120), 90), points, strict=True):
        assert read == pytest.approx(point)


def test_an_unfamiliar_frame_is_counted_with_a_warning(rig, counter, frames):
    counts = rig.counter(counter, stereo=False)
    rig.camera('left').send(Frame.of(frames[0].left() // 6), 1)
    count = counts.next()
    assert count.status == Count.UNFAMILIAR
    assert count.low <= count.count <= count.high
    status = rig.status('density_counter', lambda status: status['unfamiliar'] == '1')
    assert (status['level'], status['high']) == (DiagnosticStatus.WARN, f'{count.high:.1f}')
    assert count.reason in status['message']


def test_a_covered_camera_gets_a_status_and_no_count(rig, counter, frames):
    counts = rig.counter(counter)
    missed, markers, send = rig.missed(), rig.listen(Marker, 'count/marker'), rig.stereo()
    black = Frame.of(np.zeros_like(frames[0].left())).left
    send(replace(frames[0], left=black, right=black), 1)
    told = missed.next()
    assert (told.header, told.status) == (header(1, 'left_optical'), FrameStatus.NO_VIEW)
    assert markers.next().text == f'no count: {told.cause}'
    status = rig.status('density_counter', lambda status: status['no view'] == '1')
    assert status['level'] == DiagnosticStatus.ERROR
    assert told.cause in status['message']
    send(frames[0], 2)
    assert seconds(counts.next()) == 2


def test_a_jump_back_in_time_clears_the_motion_history(rig, trained, frames):
    path = trained('count', '--video')
    model = DensityModel.load(path)
    stream = model.stream()
    *expected, remembering = (stream.update(frame).total for frame in frames[:3])
    fresh = model.stream().update(frames[2]).total
    assert fresh != remembering

    counts, left = rig.counter(path), rig.camera('left')
    for frame, stamp, total in zip(frames, [100, 101, 0], [*expected, fresh]):
        left.send(frame, stamp)
        assert counts.next().count == total
