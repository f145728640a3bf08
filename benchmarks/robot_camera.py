"""A Bayer stereo or an RGB-D camera for the topic benchmarks, which also times the answers."""

import itertools
import time
from functools import partial

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from mesa_vision.camera.messages import fill_image, stamp_ns, stamped
from mesa_vision.camera.poses import sample_of

DAMAGE = [('step', 0), ('encoding', 'nonsense'), ('height', 4096), ('width', 0)]


def bayer_message(image):
    """The image as an RGGB sensor would send it."""
    mosaic = np.array(image[..., 1])
    mosaic[::2, ::2], mosaic[1::2, 1::2] = image[::2, ::2, 2], image[1::2, 1::2, 0]
    msg = fill_image(Image(), mosaic)
    msg.encoding = 'bayer_rggb8'
    return msg


def transform(stamp, pose):
    """The camera's pose on the map, from its matrix."""
    msg, numbers = TransformStamped(child_frame_id='camera'), sample_of(pose)
    stamped(msg.header, stamp).frame_id = 'map'
    shift, turn = msg.transform.translation, msg.transform.rotation
    shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w = map(float, numbers)
    return TFMessage(transforms=[msg])


class RobotCamera(Node):
    """Sends its frames and any poses in a loop, stamped with the time now plus `offset_ns`."""

    def __init__(self, frames, topics, poses=()):
        super().__init__('camera')
        self.topics, self.offset_ns = topics, 0
        self.arrivals = {topic: {} for topic in topics}
        self._sent_at = {}
        self._sides = [side for side in ('left', 'right', 'depth') if getattr(frames[0], side)]
        self._frames = itertools.cycle([self._messages(frame) for frame in frames])
        self._damage = itertools.cycle(DAMAGE)
        self._policies = itertools.cycle(
            [ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT]
        )
        self._tf, self._poses = self.create_publisher(TFMessage, '/tf', 100), itertools.cycle(poses)
        self._drivers = []
        self.restart()
        for topic, kind in topics.items():
            self.create_subscription(kind, topic, partial(self._on_result, topic), 10)

    def restart(self):
        """Replace the driver with one of the other reliability."""
        for publisher in self._drivers:
            self.destroy_publisher(publisher)
        qos = QoSProfile(depth=5, reliability=next(self._policies))
        self._drivers = [
            self.create_publisher(kind, f'{side}/{name}', qos)
            for side in self._sides
            for kind, name in [(Image, 'image_raw'), (CameraInfo, 'camera_info')]
        ]

    def send(self, damaged=False):
        """Send the next frame, and return its stamp."""
        stamp, messages = time.time_ns() + self.offset_ns, next(self._frames)
        self._sent_at[stamp] = time.monotonic()
        field, value = next(self._damage) if damaged else ('is_bigendian', 0)
        for publisher, msg in zip(self._drivers, messages):
            stamped(msg.header, stamp).frame_id = 'camera'
            if isinstance(msg, Image):
                whole = getattr(msg, field)
                setattr(msg, field, value)
                publisher.publish(msg)
                setattr(msg, field, whole)
            else:
                publisher.publish(msg)
        if (pose := next(self._poses, None)) is not None:
            self._tf.publish(transform(stamp, pose))
        return stamp

    def warm_up(self):
        """Send frames until every topic has answered three of them."""
        stamps = []
        while min(len(self.latencies(topic, stamps)) for topic in self.topics) < 3:
            if len(stamps) > 300:
                raise RuntimeError('the nodes do not answer')
            stamps.append(self.send())
            time.sleep(0.4)

    def latencies(self, topic, stamps):
        arrivals = self.arrivals[topic]
        return [arrivals[stamp] - self._sent_at[stamp] for stamp in stamps if stamp in arrivals]

    def _messages(self, frame):
        messages = []
        for side in self._sides:
            pixels, info = getattr(frame, side)(), CameraInfo()
            calibration = frame.right_calibration if side == 'right' else frame.left_calibration
            if side == 'depth':
                image = fill_image(Image(), np.nan_to_num(1000 * pixels).astype(np.uint16))
                image.encoding = '16UC1'
            else:
                image = fill_image(Image(), pixels) if frame.depth else bayer_message(pixels)
            messages += [image, calibration.fill_info(info) if calibration else info]
        return messages

    def _on_result(self, topic, msg):
        self.arrivals[topic][stamp_ns(msg.header)] = time.monotonic()
