import numpy as np
import pytest

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import OPTICAL, NoPose, Poses, matrix_of, mounted, sample_of
from mesa_vision.data.bags.poses import RecordedPoses
from mesa_vision.data.bags.reader import typestore
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sources import read_frames
from mesa_vision.demo.robot import planar, tf_message

SECOND = 10**9


def tf(seconds, parent, child, x=0.0, yaw=0.0):
    return tf_message(round(seconds * SECOND), [(parent, child, planar(x, 0, yaw))])


def pose_message(seconds, x):
    types, link = typestore().types, tf(seconds, 'odom', 'unused', x).transforms[0]
    point = types['geometry_msgs/msg/Point'](x, 0.0, 0.0)
    pose = types['geometry_msgs/msg/Pose'](point, link.transform.rotation)
    return types['geometry_msgs/msg/PoseStamped'](link.header, pose)


@pytest.fixture
def poses():
    poses = Poses()
    poses.add_tf(tf(0, '/base_link', '/optical', x=0.5), static=True)
    poses.add_tf(tf(11, 'odom', 'base_link', x=2, yaw=-3.0))
    poses.add_tf(tf(10, 'odom', 'base_link', x=1, yaw=3.0))
    return poses


def test_links_are_interpolated_the_short_way_round_and_chained(poses):
    assert poses.world_of('optical') == 'odom'
    poses.add_tf(tf(1, 'map', 'odom', x=10))
    assert poses.world_of('optical') == 'map'
    pose = poses.pose('map', 'optical', round(10.5 * SECOND))
    np.testing.assert_allclose(pose.matrix, planar(11, 0, np.pi), atol=1e-9)
    np.testing.assert_allclose(pose.odometry, planar(1, 0, np.pi), atol=1e-9)


def test_the_world_may_hang_on_a_side_branch(poses):
    poses.add_tf(tf(0, 'odom', 'dock', x=1), static=True)
    np.testing.assert_allclose(
        poses.pose('dock', 'base_link', 10 * SECOND).matrix, planar(0, 0, 3), atol=1e-9
    )


def test_a_missing_link_is_named(poses):
    with pytest.raises(NoPose, match=r'links map to odom.*odom > base_link > optical'):
        poses.pose('map', 'optical', 10 * SECOND)
    with pytest.raises(NoPose, match=r'links odom to other.*mount'):
        poses.pose('odom', 'other', 10 * SECOND)
    poses.add_tf(tf(20, 'odom', 'base_link', x=9))
    for seconds in 9, 15, 21:
        with pytest.raises(NoPose, match='from odom to base_link is missing'):
            poses.pose('odom', 'optical', seconds * SECOND)


def test_bad_transforms_and_loops_do_no_harm(poses):
    lost = tf(10.5, 'odom', 'base_link')
    lost.transforms[0].transform.translation.x = float('nan')
    poses.add_tf(lost)
    poses.add_tf(tf(0, 'optical', 'odom'), static=True)
    assert poses.pose('odom', 'optical', round(10.5 * SECOND)).matrix[0, 3] == pytest.approx(1)


def test_a_pose_topic_with_a_mount_gives_the_optical_frame():
    poses = Poses([0.2, 0, 1, 0, 0, 0])
    poses.add_pose(pose_message(1, 3.0))
    ahead_and_below = poses.pose('odom', '', SECOND).matrix @ (0, 1, 2, 1)
    np.testing.assert_allclose(ahead_and_below, (5.2, 0, 0, 1), atol=1e-9)


def test_a_matrix_survives_the_way_through_a_quaternion():
    matrix = mounted(1, 2, 3, 0.3, -1.2, 2.9)
    np.testing.assert_allclose(matrix_of(sample_of(matrix)), matrix, atol=1e-12)


def test_a_bag_whose_clock_restarts_gives_each_frame_its_own_pose(tmp_path):
    stamps, image = [*range(100, 110), *range(100, 110)], np.zeros((4, 4), np.uint8)
    frames = [
        Frame.of(image, stamp_ns=s * SECOND, recorded_ns=(n + 1) * SECOND)
        for n, s in enumerate(stamps)
    ]
    others = [('/pose', (n + 1) * SECOND, pose_message(s, float(n))) for n, s in enumerate(stamps)]
    others.insert(0, ('/goal_pose', 0, pose_message(100, -1.0)))
    bag = write_bag(tmp_path / 'bag', frames, others=others)
    recorded = RecordedPoses(bag, Poses([0] * 6))
    assert [recorded.pose(f, None)[1].matrix[0, 3] for f in read_frames(bag)] == list(range(20))


def x_at(poses, seconds, world=None, frame='optical'):
    return poses.pose(world or poses.world_of(frame), frame, round(seconds * SECOND)).matrix[0, 3]


def test_a_localisers_correction_is_held_and_not_interpolated(poses):
    poses.add_tf(tf(10.2, 'map', 'odom', x=10))
    poses.add_tf(tf(10.4, 'map', 'odom', x=20))
    corrections = [x_at(poses, t) - x_at(poses, t, 'odom') for t in (10, 10.39, 10.4, 11)]
    assert corrections == pytest.approx([10, 10, 20, 20])


def test_a_jump_in_a_pose_topic_is_not_spread_over_the_frames_between():
    poses = Poses([0] * 6)
    for seconds, x in (1.0, 0.0), (1.2, 0.1), (1.4, 0.9), (1.6, 1.0):
        poses.add_pose(pose_message(seconds, x))
    assert [x_at(poses, t) for t in (1.1, 1.3, 1.4)] == pytest.approx([0.05, 0.15, 0.9])


@pytest.mark.parametrize('static_last', [False, True])
def test_the_base_may_have_two_parents(static_last):
    poses = Poses()
    messages = [(tf(0, 'base_footprint', 'base_link'), True)]
    messages.insert(not static_last, (tf(1, 'odom', 'base_link', x=3), False))
    for message, static in [*messages, (tf(0, 'base_link', 'optical'), True)]:
        poses.add_tf(message, static=static)
    assert (poses.world_of('optical'), x_at(poses, 1)) == ('odom', 3)


@pytest.mark.parametrize('camera_on', ['base_link', 'base_footprint'])
def test_a_pose_topic_works_with_base_footprint_above_base_link(camera_on):
    poses = Poses()
    poses.add_tf(tf(0, 'base_footprint', 'base_link'), static=True)
    poses.add_tf(tf(0, camera_on, 'optical', x=0.5), static=True)
    poses.add_pose(pose_message(1, 3.0))
    assert (poses.world_of('optical'), x_at(poses, 1)) == ('odom', 3.5)


@pytest.mark.parametrize(('prefer_topic', 'x'), [(False, 1), (True, 7)])
def test_a_pose_topic_replaces_tf_only_if_preferred(poses, prefer_topic, x):
    poses.prefer_topic = prefer_topic
    poses.add_pose(pose_message(10, 7.0))
    assert x_at(poses, 10) == pytest.approx(x + 0.5 * np.cos(3) * (x == 1) + 0.5 * (x == 7))


@pytest.mark.parametrize('name', ['map', 'robot1/map', 'map_2'])
def test_the_world_is_the_map_and_not_the_earth_above_it(poses, name):
    poses.add_tf(tf(0, 'earth', name, x=6e6), static=True)
    poses.add_tf(tf(10, name, 'odom'))
    assert poses.world_of('optical') == name


def test_a_map_that_travels_with_the_robot_is_not_the_world(poses):
    poses.add_tf(tf(0, 'base_link', 'local_map'), static=True)
    assert poses.world_of('optical') == 'odom'
    poses.add_tf(tf(10, 'robot1/map', 'odom'))
    assert poses.world_of('optical') == 'robot1/map'


def test_the_global_tf_places_only_what_the_robots_own_does_not(poses):
    poses.add_tf(tf(10, 'odom', 'base_link', x=50), own=False)
    poses.add_tf(tf(0, 'optical', 'second_optical'), static=True, own=False)
    assert x_at(poses, 10, frame='second_optical') == pytest.approx(1 + 0.5 * np.cos(3))


@pytest.mark.parametrize('pitch', [0, 0.52])
def test_images_may_name_the_cameras_body_frame(poses, pitch):
    optical = mounted(0.2, 0, 1, 0, pitch, 0.3)
    poses.add_tf(tf_message(0, [('base_link', 'camera_link', optical @ OPTICAL.T)]), static=True)
    pose = poses.pose('odom', 'camera_link', 10 * SECOND)
    np.testing.assert_allclose(pose.matrix, planar(1, 0, 3) @ optical, atol=1e-9)
    np.testing.assert_allclose(pose.mount, optical, atol=1e-9)


def recorded(path, others, *, ahead=0, namespace='/robot2/camera', seconds=range(100, 104)):
    """Write a bag with a frame each second, and return its frames."""
    image = np.zeros((4, 4), np.uint8)
    stamps = [(round((s + ahead) * SECOND), s * SECOND) for s in seconds]
    frames = [Frame.of(image, frame_id='optical', stamp_ns=s, recorded_ns=r) for s, r in stamps]
    others = sorted(others, key=lambda message: message[1])
    return list(read_frames(write_bag(path, frames, namespace=namespace, others=others)))


def robot(namespace, start, seconds=range(100, 104)):
    """The TF of a robot that drives at 1 m/s from x = start."""
    yield f'{namespace}/tf_static', 0, tf(0, 'base_link', 'optical')
    for s in seconds:
        yield f'{namespace}/tf', s * SECOND, tf(s, 'odom', 'base_link', x=start + s - 100)


def path_of(bag, frames, topic=None, **settings):
    poses = RecordedPoses(bag, Poses(**settings), topic)
    found = [poses.pose(frame, None) for frame in frames]
    return {world for world, _ in found}, [round(pose.matrix[0, 3], 6) for _, pose in found]


def test_of_several_robots_in_a_bag_the_cameras_own_is_followed(tmp_path):
    robots = [*robot('/robot1', 10), *robot('/robot2', 20), *robot('', 30)]
    assert path_of(tmp_path / 'a', recorded(tmp_path / 'a', robots))[1] == [20, 21, 22, 23]

    frames = recorded(tmp_path / 'b', robots[:10], namespace='/camera')
    with pytest.raises(NoPose, match='among /robot1/tf, /robot2/tf with --pose'):
        path_of(tmp_path / 'b', frames)
    assert path_of(tmp_path / 'b', frames, '/robot1/tf')[1] == [10, 11, 12, 13]


def test_the_only_tf_of_a_bag_serves_a_camera_outside_its_namespace(tmp_path):
    frames = recorded(tmp_path / 'bag', robot('/robot1', 10), namespace='/camera')
    assert path_of(tmp_path / 'bag', frames)[1] == [10, 11, 12, 13]


def test_frames_from_before_the_localiser_starts_are_placed_in_the_map(tmp_path):
    late = ('/tf', 110 * SECOND, tf(110, 'map', 'odom', x=5))
    frames = recorded(tmp_path / 'bag', [*robot('', 0, range(100, 111)), late])
    assert path_of(tmp_path / 'bag', frames) == ({'map'}, [5, 6, 7, 8])


@pytest.mark.parametrize('ahead', [37, -37, 1.7e9])
def test_a_camera_with_another_clock_is_told_the_offset(tmp_path, ahead):
    frames = recorded(tmp_path / 'bag', robot('', 0), ahead=ahead)
    with pytest.raises(NoPose, match=f'give --clock-offset {-ahead:.2f}'):
        path_of(tmp_path / 'bag', frames)
    assert path_of(tmp_path / 'bag', frames, clock_offset=-ahead)[1] == [0, 1, 2, 3]
