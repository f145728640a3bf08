"""config/fastdds.xml carries full-size stereo pairs within a machine and between two."""

import os
import shutil
import subprocess
import sys

import pytest

# Each pair is sent once the last has arrived, so only the transport can lose one.
PEER = """
import sys, time, rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import UInt32

role, reliability = sys.argv[1:]
rclpy.init()
node = rclpy.create_node(role)
qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[reliability])
heard, deadline = [], time.monotonic() + 60

def spin_until(done):
    while not done():
        assert time.monotonic() < deadline, f'{role} heard only {len(heard)} messages'
        rclpy.spin_once(node, timeout_sec=0.05)

if role == 'robot':
    receipts = node.create_publisher(UInt32, 'receipts', 50)
    confirm = lambda image: receipts.publish(UInt32(data=len(image.data)))
    node.create_subscription(Image, 'image', confirm, qos)
    spin_until(lambda: receipts.get_subscription_count() and node.count_publishers('image'))
    spin_until(lambda: not receipts.get_subscription_count())
else:
    node.create_subscription(UInt32, 'receipts', lambda m: heard.append(m.data), 50)
    images, image = node.create_publisher(Image, 'image', qos), Image()
    image.data.frombytes(bytes(1360 * 1024 * 3))
    spin_until(lambda: images.get_subscription_count() and node.count_publishers('receipts'))
    time.sleep(1)
    for pair in range(1, 11):
        images.publish(image)
        images.publish(image)
        spin_until(lambda: heard.count(len(image.data)) == 2 * pair)
    print('10 pairs')
node.destroy_node()
"""

ONE_MACHINE = """
"$PYTHON" -c "$PEER" robot BEST_EFFORT &
"$PYTHON" -c "$PEER" camera BEST_EFFORT
wait $!
"""

# Two hosts on one cable, inside namespaces that end with the shell. Fast DDS tells hosts apart by
# their addresses, and each has its own /dev/shm, so only UDP can carry the images.
TWO_MACHINES = """
mount -t tmpfs tmpfs /run
for host in 1 2; do ip netns add host$host; done
ip link add cable netns host1 type veth peer name cable netns host2
on() {
  host=$1; shift
  ip netns exec host$host sh -ec '
    ip link set lo up; ip address add 192.0.2.$0/24 dev cable; ip link set cable up
    until ip link show cable | grep -q "state UP"; do sleep 0.05; done
    mount -t tmpfs tmpfs /dev/shm
    exec "$@"' $host "$@"
}
export ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET
unset ROS_LOCALHOST_ONLY
on 1 "$PYTHON" -c "$PEER" robot RELIABLE &
on 2 "$PYTHON" -c "$PEER" camera RELIABLE
wait $!
"""


def exchange(script, *prefix):
    # The `ros` fixture has named the profile in the environment, as a node does.
    env = {'PYTHON': sys.executable, 'PEER': PEER}
    done = subprocess.run(
        [*prefix, 'sh', '-ec', script], env=os.environ | env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, '10 pairs\n', '')


@pytest.mark.usefixtures('ros')
def test_best_effort_pairs_within_a_machine():
    if shutil.disk_usage('/dev/shm').free < 2**28:
        pytest.skip('/dev/shm is too small')
    exchange(ONE_MACHINE)


@pytest.mark.usefixtures('ros')
def test_reliable_pairs_between_two_network_namespaces():
    private = 'unshare', '--net', '--mount'
    if not shutil.which('ip') or subprocess.run([*private, 'true'], capture_output=True).returncode:
        pytest.skip('network namespaces need root and iproute2')
    exchange(TWO_MACHINES, *private)
