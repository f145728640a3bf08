import numpy as np
import pytest

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import NoPose, Poses, matrix_of, mounted, sample_of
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
