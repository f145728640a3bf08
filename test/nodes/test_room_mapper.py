import json
import math
from contextlib import ExitStack

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from hall import FLOOR, MOUNT, ROUTE, counts, lap, look, mapped
from mesa_vision.msg import Objects, Place, Room, Rooms, Sighting
from mesa_vision.srv import FindRoom
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from rig import header, until
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import MarkerArray

from benchmarks.patrol_scenes import detect
from mesa_vision.camera.messages import fill_image, stamp_ns
from mesa_vision.camera.poses import mounted, sample_of
from mesa_vision.cli.main import main
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.demo.figures import plant
from mesa_vision.demo.robot import planar, tf_message
from mesa_vision.mapping.room_map import find
from mesa_vision.mapping.sighting import sight
from mesa_vision.nodes import room_mapper, running_nodes
from mesa_vision.nodes.process import spinning
from mesa_vision.nodes.replay import Replay
from mesa_vision.nodes.room_mapper_messages import goal_pose, sighting_message

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@pytest.fixture
def start(rig, tmp_path):
    """Starts a mapper, with its own TF topics. Closing the stack that it returns stops it."""

    def start(**parameters):
        options = rig.options(
            {'output': tmp_path, **parameters}, ['/tf:=tf', '/tf_static:=tf_static']
        )
        stack = rig.stack.enter_context(ExitStack())
        stack.enter_context(spinning(room_mapper.RoomMapper(**options)))
        return stack

    return start


def talker(rig, kind, topic, qos=200):
    publisher = rig.node.create_publisher(kind, topic, qos)
    until(publisher.get_subscription_count, f'a reader of {topic}')
    return publisher.publish


def latest(rig, kind, topic, check):
    heard = []
    rig.node.create_subscription(kind, topic, heard.append, LATCHED)
    return until(lambda: heard and check(heard[-1]) and heard[-1], topic)


def ask(rig, kind, service, **fields):
    return until(rig.call(kind, f'room_mapper/{service}', kind.Request(**fields)).result)


def tf(seconds, parent, child, matrix):
    x, y, z, *turn = sample_of(matrix)
    motion = Transform(
        translation=Vector3(x=x, y=y, z=z), rotation=Quaternion(**dict(zip('xyzw', turn)))
    )
    link = TransformStamped(header=header(seconds, parent), child_frame_id=child, transform=motion)
    return TFMessage(transforms=[link])


def place(seconds, shares):
    categories, probabilities = list(shares), list(shares.values())
    return Place(
        header=header(seconds), confidence=0.9, categories=categories, probabilities=probabilities
    )


def floor_message():
    floor, message = FLOOR.floor_map(), OccupancyGrid(header=header(0, 'map'))
    message.info.height, message.info.width = floor.grid.shape
    message.info.resolution, message.info.origin = (
        floor.grid.resolution,
        goal_pose(floor.grid.origin),
    )
    message.data.frombytes(
        np.select([floor.free, floor.occupied], [0, 100], -1).astype('i1').tobytes()
    )
    return message


def test_it_maps_as_patrol_does_finds_rooms_and_survives_a_restart(rig, start, tmp_path):
    running = start()
    talker(rig, TFMessage, 'tf_static', LATCHED)(tf(0, 'base_link', 'camera', mounted(*MOUNT)))
    talker(rig, OccupancyGrid, 'map', LATCHED)(floor_message())
    latest(rig, Rooms, 'rooms', lambda message: len(message.rooms) == 3)
    send_tf, send_place = talker(rig, TFMessage, 'tf'), talker(rig, Place, 'place')
    send_sighting = talker(rig, Sighting, 'density/sighting')
    for seconds, (pose, observed) in enumerate(zip(ROUTE, lap()), start=100):
        frame, _, count = look(pose)
        send_tf(tf(seconds, 'map', 'base_link', planar(*pose)))
        send_place(place(seconds, observed.probabilities))
        send_sighting(sighting_message(header(seconds), sight(frame, count)))

    rooms = latest(rig, Rooms, 'rooms', lambda message: message.header.stamp.sec == seconds)
    recorded = mapped(lap())
    live = {room.category: room.count for room in rooms.rooms}
    assert live == pytest.approx(counts(recorded), abs=0.02)
    markers = latest(rig, MarkerArray, 'rooms/markers', lambda m: len(m.markers) == 7 + 44).markers
    assert any(marker.text.startswith('Kitchen 1\n') for marker in markers)
    answer = ask(rig, FindRoom, 'find', name='kitchen')
    at = answer.pose.pose.position
    assert (answer.success, answer.message, answer.pose.header.frame_id) == (
        True,
        'Kitchen 1',
        'map',
    )
    assert (at.x, at.y) == pytest.approx(find(recorded, 'Kitchen', None)[1][:2])
    assert latest(rig, Room, 'room', lambda room: room.count == 11).name == 'Corridor 1'
    objects = latest(rig, Objects, 'objects', lambda m: len(m.objects) == 44).objects
    assert sum(each.room == 'Office 1' for each in objects) == 14
    assert ask(rig, FindRoom, 'find', name='object').message == 'object in Corridor 1'
    refusal = ask(rig, FindRoom, 'find', name='Garage')
    assert not refusal.success
    assert 'Office 1' in refusal.message

    # A user renames a room while the node runs, and at first leaves the file broken.
    assert ask(rig, Trigger, 'save').success
    path = tmp_path / 'rooms.json'
    text = path.read_text()
    path.write_text(text[:-5])
    assert 'rooms.json' in ask(rig, Trigger, 'save').message
    assert path.read_text() == text[:-5]
    path.write_text(text.replace('"name": "Kitchen 1"', '"name": "Canteen"'))
    assert ask(rig, FindRoom, 'find', name='Canteen').success
    running.close()
    assert 'Canteen' in (tmp_path / 'visits.csv').read_text()

    start()
    again = latest(rig, Rooms, 'rooms', lambda m: m.rooms and not math.isnan(m.rooms[0].seen))
    assert {room.category: room.count for room in again.rooms} == pytest.approx(live)
    assert {room.name for room in again.rooms} == {'Canteen', 'Corridor 1', 'Office 1'}


def test_odometry_with_a_mount_is_enough_and_bad_messages_do_no_harm(rig, start, tmp_path):
    running = start(mount=[float(value) for value in MOUNT])
    send_odometry, send = talker(rig, Odometry, 'odom'), talker(rig, Sighting, 'density/sighting')
    talker(rig, OccupancyGrid, 'map', LATCHED)(OccupancyGrid())
    talker(rig, Place, 'place')(place(1, {'Office': math.nan, 'unknown': 0.5}))
    frame, _, count = look(ROUTE[0])
    for field, value in (
        ('width', 7),
        ('class_counts', [math.nan]),
        ('detections', [5.0] * 9),
        ('pinhole', np.zeros(4)),
    ):
        bad = sighting_message(header(1), sight(frame, count))
        setattr(bad, field, value)
        send(bad)
    odometry = Odometry(child_frame_id='base_footprint')
    odometry.pose.pose = goal_pose(tuple(ROUTE[0].tolist()))
    for seconds in 1, 2, 3:
        odometry.header = header(seconds, 'odom')
        send_odometry(odometry)
    send(sighting_message(header(2), sight(frame, count)))
    rooms = latest(rig, Rooms, 'rooms', lambda message: message.rooms)
    assert rooms.header.frame_id == 'odom'
    assert rooms.count == pytest.approx(mapped(lap()[:1], floor=False).count, abs=0.02)
    running.close()
    assert json.loads((tmp_path / 'rooms.json').read_text())['count'] == pytest.approx(
        rooms.count, abs=0.01
    )


def test_a_replayed_bag_is_mapped_as_the_command_maps_it(
    rig, start, counter, frames, tmp_path, monkeypatch
):
    monkeypatch.setattr(running_nodes, 'GRACE', 0)
    corridor, mount = frames[:3], mounted(*MOUNT)
    links = [
        [('map', 'odom', planar(5, 1, 0.5)), ('odom', 'camera', planar(1.3 * n, 0, 0) @ mount)]
        for n in range(3)
    ]
    poses = [('/tf', f.stamp_ns, tf_message(f.stamp_ns, each)) for f, each in zip(corridor, links)]
    bag = write_bag(tmp_path / 'bag', corridor, others=poses)
    assert main(['patrol', str(bag), '--count-model', str(counter), '-o', str(tmp_path / 'a')]) == 0
    recorded = json.loads((tmp_path / 'a' / 'rooms.json').read_text())

    start()
    rig.counter(counter)
    replay = Replay(**rig.options({'source': bag, 'mapping': True}, ['/tf:=tf']))
    rig.spin(replay)
    replay.play()
    live = latest(
        rig, Rooms, 'rooms', lambda m: stamp_ns(m.header) == corridor[-1].stamp_ns and m.rooms
    )
    assert live.count == pytest.approx(recorded['count'], abs=0.01)
    assert live.count > 3


def test_a_detectors_boxes_are_mapped_with_the_cameras_depth(rig, start, tmp_path):
    running = start(mount=[float(value) for value in MOUNT], classes=['plant'])
    send_odometry = talker(rig, Odometry, 'odom')
    send = talker(rig, Detection2DArray, 'detections')
    camera, depth = rig.camera('left'), rig.depth()
    rig.status('room_mapper')
    plants = [plant(-3.5, 2.2, np.random.default_rng(0)), plant(-5, 3.6, np.random.default_rng(1))]
    for seconds in range(1, 7):
        pose = 2.9, 0.2 * seconds, math.pi / 2
        odometry = Odometry(header=header(seconds, 'odom'), child_frame_id='base_link')
        odometry.pose.pose = goal_pose(pose)
        send_odometry(odometry)
        frame, boxes = detect(FLOOR.scene, pose, plants, balls=True)
        message = Detection2DArray(header=header(seconds))
        for box in [*boxes, boxes[0]._replace(x=math.nan)]:
            detection = Detection2D(results=[ObjectHypothesisWithPose()])
            detection.results[0].hypothesis.class_id = box.label
            detection.bbox.center.position.x, detection.bbox.center.position.y = box.x, box.y
            message.detections.append(detection)
        send(message)
        camera.send(frame, seconds)
        depth.publish(fill_image(Image(header=header(seconds, 'left_optical')), frame.depth()))
    objects = latest(rig, Objects, 'objects', lambda m: len(m.objects) == 2).objects
    places = sorted((each.x, each.y) for each in objects)
    np.testing.assert_allclose(places, [(2.2, 3.5), (3.6, 5)], atol=0.3)
    answer = ask(rig, FindRoom, 'find', name='plant')
    assert answer.success
    assert answer.pose.pose.position.x == pytest.approx(2.9)
    running.close()
    assert ',plant,2.0,' in (tmp_path / 'history.csv').read_text()
