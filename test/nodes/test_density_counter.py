import cv2
import numpy as np
import pytest
from rig import header
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import Marker

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import unpack
from mesa_vision.counting.model import DensityModel
from mesa_vision.nodes import density_counter

OUTPUTS = {
    'density': Image,
    'density/overlay': Image,
    'density/points': PointCloud2,
    'count/marker': Marker,
}


def points_of(cloud):
    values = np.frombuffer(cloud.data, '<f4').reshape(cloud.height, cloud.width, -1)
    return {field.name: values[..., field.offset // 4] for field in cloud.fields}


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
    assert marker.text == f'count {count:.1f}'
    assert min(marker.scale.x, marker.scale.z, marker.color.a) > 0
    points = points_of(cloud)
    assert points['density'].sum() == pytest.approx(count, rel=1e-4)
    # The camera is 1.2 m above the floor and looks 12 degrees down.
    below = points['y'] * np.cos(np.radians(12)) + points['z'] * np.sin(np.radians(12))
    assert np.median(below[-3:]) == pytest.approx(1.2, abs=0.15)


def test_an_uncalibrated_camera_gets_its_points_on_a_plane(rig, counter, frames):
    counts, clouds = rig.counter(counter), rig.listen(PointCloud2, 'density/points')
    rig.camera('left').send(Frame(frames[0].left), 1)
    points = points_of(clouds.next())
    assert points['density'].sum() == pytest.approx(counts.next().count, rel=1e-4)
    assert np.ptp(points['z']) == 0


def test_nothing_is_drawn_while_nobody_looks(rig, counter, frames, monkeypatch):
    drawn = []
    for name in 'overlay', 'density_points', 'count_marker', 'fill_image':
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
    assert dict(zip(count.region_names, count.region_counts)) == model.count(frames[0]).regions
    assert 0 < count.region_counts[0] < count.count


def test_another_image_size_is_counted_and_mentioned(rig, counter, frames):
    counts = rig.counter(counter, stereo=False)
    rig.camera('left').send(Frame.of(cv2.resize(frames[0].left(), (200, 150))), 1)
    counts.next()
    rig.status('density_counter', lambda s: '200x150' in s['message'] and '160x120' in s['message'])


def test_a_jump_back_in_time_clears_the_motion_history(rig, trained, frames):
    path = trained('count', '--video')
    model = DensityModel.load(path)
    history = model.history()
    expected = [model.count(frame, history).total for frame in frames[:2]]
    fresh = model.count(frames[2]).total
    assert fresh != model.count(frames[2], history).total

    counts, left = rig.counter(path), rig.camera('left')
    for frame, stamp, total in zip(frames, [100, 101, 0], [*expected, fresh]):
        left.send(frame, stamp)
        assert counts.next().count == total
