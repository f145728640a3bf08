"""The robot around a node under test: cameras that drive it, and subscribers to its topics."""

import queue
import subprocess
import time

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from mesa_vision.msg import Count, FrameStatus, Place
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from mesa_vision.camera.messages import fill_image, stamp_ns
from mesa_vision.demo.private_ros import node_command, running
from mesa_vision.nodes.density_counter import DensityCounterNode
from mesa_vision.nodes.place_classifier import PlaceClassifierNode
from mesa_vision.nodes.process import spinning

PATIENCE = 60
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


def until(condition, what='the condition'):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f'gave up waiting for {what}'
        time.sleep(0.01)
    return value


def header(seconds, frame_id='camera'):
    stamp = rclpy.time.Time(nanoseconds=round(seconds * 1e9)).to_msg()
    return Header(stamp=stamp, frame_id=frame_id)


def seconds(msg):
    return stamp_ns(msg.header) / 1e9


def points_of(cloud):
    values = np.frombuffer(cloud.data, '<f4').reshape(cloud.height, cloud.width, -1)
    return {field.name: values[..., field.offset // 4] for field in cloud.fields}


class Camera:
    def __init__(self, node, side, namespace, qos, kind=Image, name='image_raw'):
        self.node, self.side = node, side
        self.info = node.create_publisher(CameraInfo, f'{namespace}/camera_info', qos)
        self.images = node.create_publisher(kind, f'{namespace}/{name}', qos)
        for publisher in self.info, self.images:
            until(publisher.get_subscription_count, f'a reader of {publisher.topic_name}')

    def message(self, frame, stamp):
        image = np.array(getattr(frame, self.side)())
        return fill_image(Image(header=header(stamp, f'{self.side}_optical')), image)

    def send(self, frame, stamp):
        """As drivers do: the image, then its calibration."""
        self.images.publish(self.message(frame, stamp))
        if calibration := getattr(frame, f'{self.side}_calibration'):
            self.info.publish(calibration.fill_info(CameraInfo(header=header(stamp))))

    def unplug(self):
        self.node.destroy_publisher(self.images)
        self.node.destroy_publisher(self.info)


class Ear(queue.Queue):
    def next(self):
        return self.get(timeout=PATIENCE)


class Rig:
    def __init__(self, namespace, stack):
        self.namespace, self.stack = namespace, stack
        self.node = Node('rig', namespace=namespace)
        self.statuses = {}
        self.node.create_subscription(DiagnosticArray, '/diagnostics', self._on_diagnostics, 50)
        stack.enter_context(spinning(self.node))

    def options(self, parameters, remap=()):
        """What a node's constructor needs to run here with these parameters."""
        overrides = [
            Parameter(name, value=str(value) if hasattr(value, 'exists') else value)
            for name, value in parameters.items()
        ]
        rules = ['--ros-args', *(word for rule in remap for word in ('-r', rule))]
        return {'namespace': self.namespace, 'parameter_overrides': overrides, 'cli_args': rules}

    def spin(self, *nodes):
        self.stack.enter_context(spinning(*nodes))

    def counter(self, model, remap=(), **parameters):
        """Start density_counter in this process, and listen to its counts."""
        self.spin(DensityCounterNode(**self.options({'model': model, **parameters}, remap)))
        return self.listen(Count, 'count')

    def classifier(self, model, **parameters):
        self.spin(PlaceClassifierNode(**self.options({'model': model, **parameters})))
        return self.listen(Place, 'place')

    def launch(self, executable, **parameters):
        """Start a node in a process of its own, with its log in its output."""
        command = node_command(executable, parameters, '-r', f'__ns:={self.namespace}')
        pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.STDOUT, 'text': True}
        return self.stack.enter_context(running(command, **pipes))

    def listen(self, kind, topic, qos=100):
        ear = Ear()
        self.node.create_subscription(kind, topic, ear.put, qos)
        until(lambda: self.node.count_publishers(topic), f'a publisher of {topic}')
        return ear

    def missed(self, node='density_counter'):
        """Listen to why frames get no result."""
        return self.listen(FrameStatus, f'{node}/status')

    def depth(self, kind=Image, topic='depth/image_raw'):
        publisher = self.node.create_publisher(kind, topic, 10)
        until(publisher.get_subscription_count, f'a reader of {topic}')
        return publisher

    def enable(self, node, value):
        assert until(
            self.call(SetBool, f'{node}/enable', SetBool.Request(data=value)).result
        ).success

    def camera(self, side, namespace=None, qos=10, **options):
        return Camera(self.node, side, namespace or side, qos, **options)

    def stereo(self, qos=10):
        """A function that sends both views of a frame."""
        cameras = self.camera('left', qos=qos), self.camera('right', qos=qos)
        return lambda frame, stamp: [camera.send(frame, stamp) for camera in cameras]

    def call(self, kind, service, request):
        """Start a call, and return its future."""
        client = self.node.create_client(kind, service)
        until(client.service_is_ready, service)
        return client.call_async(request)

    def set(self, node, name, value):
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        return self.call(SetParameters, f'{node}/set_parameters', request)

    def outcome(self, node, name, value):
        """Set a parameter, and wait for the node's verdict."""
        return until(self.set(node, name, value).result).results[0]

    def status(self, node, check=lambda status: True):
        """Wait for a diagnostic that passes the check."""
        name = f'{self.namespace}/{node}'.lstrip('/')
        try:
            return until(lambda: (status := self.statuses.get(name)) and check(status) and status)
        except AssertionError:
            raise AssertionError(f'the last status was {self.statuses.get(name)}') from None

    def _on_diagnostics(self, msg):
        for status in msg.status:
            values = {each.key: each.value for each in status.values}
            self.statuses[status.name] = {
                'level': status.level,
                'message': status.message,
                **values,
            }
