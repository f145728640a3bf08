"""What the two camera nodes have alike: a camera, a replaceable model, a worker, diagnostics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos_overriding_options import QoSOverridingOptions

from mesa_vision.errors import InputError
from mesa_vision.nodes.camera_input import CameraInput, CameraSettings, Shot
from mesa_vision.nodes.health import Health
from mesa_vision.nodes.parameters import declare
from mesa_vision.nodes.process import TrackedNode, cause
from mesa_vision.nodes.worker import NewestFirst

Model = TypeVar('Model')

REPORT_PERIOD = 0.5


class CameraNode(TrackedNode, Generic[Model]):
    """A subclass makes its outputs, calls `start`, and fills in `load`, `remember` and `process`.

    `beside` is another camera node of this process, whose subscriptions and decoding to share.
    """

    def __init__(self, name: str, beside: CameraNode[Any] | None, **options: Any) -> None:
        super().__init__(name, **options)
        settings = CameraSettings.declared_on(self)
        shared = beside.camera if beside and beside.camera.settings == settings else None
        self.camera: CameraInput = shared or CameraInput(self, settings)
        self.health = Health(self)
        self._model: Model | None = None
        self._model_file = ''
        self._resets = 0
        self._memory: Any = None
        self._memory_model: Model | None = None
        self._memory_since: tuple[int, int] | None = None
        self._worker = NewestFirst(self._work)

    def load(self, path: Path) -> Model:
        """Open a model and make it ready for its first frame, or raise InputError."""
        raise NotImplementedError

    def remember(self, model: Model) -> Any:
        """An empty memory of earlier frames."""
        raise NotImplementedError

    def process(self, model: Model, memory: Any, shot: Shot) -> None:
        """Publish one frame's results, or raise InputError."""
        raise NotImplementedError

    def details(self) -> dict[str, Any]:
        """Further values for /diagnostics."""
        return {}

    def start(self, alias: str) -> None:
        """Load the first model. `alias` names it where both nodes get the same parameters."""
        first = declare(self, alias, '', 'The first value of `model`.')
        path = declare(self, 'model', first, 'The model file.', settable=True)
        if path:
            self._use(path)
        self.add_on_set_parameters_callback(self._on_parameters)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(REPORT_PERIOD, self._report, MutuallyExclusiveCallbackGroup(), steady)

    def forget(self) -> None:
        """Start the next frame with an empty memory."""
        self._resets += 1

    def output(self, kind: type, topic: str, depth: int = 10) -> Publisher:
        overridable = QoSOverridingOptions.with_default_policies()
        return self.create_publisher(kind, topic, depth, qos_overriding_options=overridable)

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _use(self, path: str) -> None:
        file = Path(path).expanduser().absolute()
        model = self.load(file)
        if self._model is None:
            self.camera.listeners.append(self._worker.offer)
        self._model, self._model_file = model, str(file)
        self.get_logger().info(f'using {file}')

    def _on_parameters(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        for parameter in parameters:
            if parameter.name != 'model':
                continue
            try:
                if not parameter.value:
                    raise InputError('give the path of a model file')
                self._use(parameter.value)
            except Exception as error:
                self.get_logger().error(f'refused the new model: {cause(error)}')
                return SetParametersResult(successful=False, reason=cause(error))
        return SetParametersResult(successful=True)

    def _work(self, shot: Shot) -> None:
        model = self._model
        if model is None:
            return
        try:
            since = shot.epoch, self._resets
            if model is not self._memory_model or since != self._memory_since:
                self._memory = self.remember(model)
                self._memory_model, self._memory_since = model, since
            self.process(model, self._memory, shot)
        except Exception as error:  # No frame may end a node.
            self.health.failed(shot, cause(error))
        else:
            self.health.processed(shot)

    def _report(self) -> None:
        if not self.camera.open:
            return
        problems = [] if self._model is None else self.camera.problems()
        if not self.camera.listeners:
            problems = ['no model: set the parameter `model` to a model file']
        values = {
            'model': self._model_file,
            'dropped': self._worker.dropped,
            'unpaired': sum(self.camera.pairer.unpaired.values()) * self.camera.settings.stereo,
            'jumps back in time': self.camera.epoch,
            **self.details(),
        }
        self.health.report(problems, self.camera.stopped, values)


def publish_if_heard(publisher: Publisher, make: Callable[[], Any]) -> None:
    """Make and publish a message only while someone subscribes."""
    if publisher.get_subscription_count():
        publisher.publish(make())
