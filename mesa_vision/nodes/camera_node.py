"""The base of both camera nodes: a camera, a replaceable model, a worker and diagnostics."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from std_srvs.srv import SetBool

from mesa_vision.backbones.devices import use_device
from mesa_vision.errors import InputError, NoView
from mesa_vision.msg import FrameStatus
from mesa_vision.nodes.camera_input import CameraInput, LiveFrame
from mesa_vision.nodes.camera_settings import CameraSettings
from mesa_vision.nodes.health import Health
from mesa_vision.nodes.parameters import declare, declare_device, let_the_last_request_win
from mesa_vision.nodes.process import TrackedNode, cause
from mesa_vision.nodes.worker import FrameWorker

Model = TypeVar('Model', bound=Any)

REPORT_PERIOD = 0.5


class CameraNode(TrackedNode, Generic[Model]):
    """A subclass makes its outputs, calls `start`, and fills in `load` and `process`.

    `beside` is another camera node of this process, whose subscriptions and decoding to share.
    """

    def __init__(self, name: str, beside: CameraNode[Any] | None, **options: Any) -> None:
        super().__init__(name, **options)
        settings = CameraSettings.declared_on(self)
        shared = beside.camera if beside and beside.camera.settings == settings else None
        self.camera: CameraInput = shared or CameraInput(self, settings)
        self.health = Health(self)
        self.model: Model | None = None
        self._model_file = ''
        self._siblings: list[CameraNode[Any]] = beside._siblings if beside else []
        self._siblings.append(self)
        self._enabled = declare(self, 'enabled', True, 'False pauses the node.', settable=True)
        self._device = declare_device(self)
        self._listening = threading.Lock()
        self._resets = 0
        self._stream: Any = None
        self._stream_since: tuple[int, int] | None = None
        self._worker = FrameWorker(self._work, self._on_drop)

    def load(self, path: Path) -> Model:
        """Open a model and make it ready for its first frame, or raise InputError."""
        raise NotImplementedError

    def process(self, stream: Any, live: LiveFrame) -> None:
        """Pass a frame to the model's stream and publish the result, or raise InputError."""
        raise NotImplementedError

    def configure(self, model: Model | None, changes: Mapping[str, Any]) -> None:
        """Apply the subclass's parameters to a model, or raise InputError and change nothing."""

    def wants_depth(self) -> bool:
        """Whether frames should wait for their depth image."""
        return False

    def details(self) -> dict[str, Any]:
        """Further values for /diagnostics."""
        return {}

    def start(self, alias: str) -> None:
        """Load the first model. The parameter `alias` can name it, as both nodes have `model`."""
        first = declare(self, alias, '', 'The first value of `model`.')
        path = declare(self, 'model', first, 'The model file.', settable=True)
        told = ParameterDescriptor(description='Where a relative `model` starts.', read_only=True)
        self.declare_parameter('working_directory', str(Path.cwd()), told, ignore_override=True)
        if path:
            self._apply({'model': path})
        self.add_on_set_parameters_callback(self._on_parameters)
        let_the_last_request_win(self)
        # In groups of their own, so that neither waits while a model loads.
        self.create_service(
            SetBool, '~/enable', self._on_enable, callback_group=MutuallyExclusiveCallbackGroup()
        )
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(REPORT_PERIOD, self._report, MutuallyExclusiveCallbackGroup(), steady)

    def forget(self) -> None:
        """Reset the stream before the next frame."""
        self._resets += 1

    def output(self, kind: type, topic: str, qos: QoSProfile | int = 10) -> Publisher:
        """A publisher whose quality of service the user may override."""
        overridable = QoSOverridingOptions.with_default_policies()
        return self.create_publisher(kind, topic, qos, qos_overriding_options=overridable)

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _apply(self, changes: Mapping[str, Any]) -> None:
        """Take new values of parameters: all of them, or none."""
        if 'model' in changes:
            if not changes['model']:
                raise InputError('give the path of a model file')
            file = Path(changes['model']).expanduser().absolute()
            use_device(self._device)  # The other node of this process may have another.
            model = self.load(file)
            self.configure(model, changes)
            self.model, self._model_file = model, str(file)
            self.get_logger().info(f'using {file}')
        elif changes.keys() != {'enabled'}:
            self.configure(self.model, changes)
        if changes.keys() & {'model', 'enabled'}:
            with self._listening:
                self._enabled = changes.get('enabled', self._enabled)
                if self._enabled and self.model is not None:
                    self.camera.listen(self._worker.offer, self.wants_depth)
                else:
                    self.camera.leave(self._worker.offer)
                    self._worker.clear()
                    self.forget()  # The robot may move meanwhile.

    def _on_parameters(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        changes = {parameter.name: parameter.value for parameter in parameters}
        try:
            self._apply(changes)
        except Exception as error:
            self.get_logger().error(f'refused the new {", ".join(changes)}: {cause(error)}')
            return SetParametersResult(successful=False, reason=cause(error))
        return SetParametersResult(successful=True)

    def _on_enable(self, request: Any, response: Any) -> Any:
        (result,) = self.set_parameters([Parameter('enabled', value=request.data)])
        response.success = result.successful
        response.message = result.reason or ('running' if request.data else 'paused')
        return response

    def _work(self, live: LiveFrame) -> None:
        model, since = self.model, (live.epoch, self._resets)
        assert model is not None
        try:
            if self._stream is None or self._stream.model is not model:
                self._stream = model.stream()
            elif since != self._stream_since:
                self._stream.reset()
            self._stream_since = since
            self.process(self._stream, live)
        except NoView as error:
            self.health.missed(live, FrameStatus.NO_VIEW, str(error))
        except Exception as error:  # No frame may end a node.
            self.health.missed(live, FrameStatus.FAILED, cause(error))
        else:
            self.health.processed(live)

    def _on_drop(self, live: LiveFrame) -> None:
        self.health.missed(live, FrameStatus.DROPPED, 'a newer frame came while the node was busy')

    def _report(self) -> None:
        if not self._enabled:
            self.health.publish(DiagnosticStatus.OK, 'paused', {'model': self._model_file})
            return
        problems = [] if self.model is None else self.camera.problems()
        if all(node.model is None for node in self._siblings):
            problems = ['no model: set the parameter `model` to a model file']
        values = {
            'model': self._model_file,
            'lost': self.camera.topics.lost,
            'unpaired': self.camera.unpaired,
            'jumps back in time': self.camera.epoch,
            **self.details(),
        }
        self.health.report(problems, self.camera.topics.stopped, values)


def publish_if_heard(publisher: Publisher, make: Callable[[], Any]) -> None:
    """Make and publish a message only while someone subscribes."""
    if publisher.get_subscription_count():
        publisher.publish(make())
