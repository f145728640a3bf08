"""Trains counters: on request through an action, or once from its parameters."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from mesa_vision.action import TrainCounter
from mesa_vision.camera.options import FrameOptions
from mesa_vision.counting.settings import FEATURES, SOLVERS, Settings
from mesa_vision.data.provenance import allow_overwriting
from mesa_vision.errors import InputError
from mesa_vision.nodes.camera_settings import declare_mounting
from mesa_vision.nodes.parameters import declare, declare_device, declare_list
from mesa_vision.nodes.process import TrackedNode, cause, run, serve, spinning
from mesa_vision.workflows.count_train import TrainingClock, train_from_files

if TYPE_CHECKING:
    from mesa_vision.counting.progress import Round

CANCEL_WAIT = 1.2
"""Seconds for a cancelled training to stop. After that it ends in the background."""

FEEDBACK_PERIOD = 0.3
"""Seconds between feedback messages within a stage. Rounds can be a thousand times faster."""

FILES = {
    'roi': 'Mask of the part of the image that counts.',
    'perspective': 'Map of weights, larger where the scene is far.',
    'depth_map': 'Map of depths, squared to give weights.',
    'regions': 'Named regions to count separately.',
}


class Trainer(TrackedNode):
    """Goals run one at a time, in the order in which they came."""

    def __init__(self, **options: Any) -> None:
        super().__init__('trainer', **options)
        self.own_goal = _declare_goal(self)
        declare_device(self)
        self._pool = ThreadPoolExecutor(1)
        self._closing = False
        self._server = ActionServer(
            self,
            TrainCounter,
            'train_counter',
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    def train(self, goal: Any, report: Callable[[Any], None] = lambda _: None) -> Any:
        """Train and save a model, passing each round's feedback to `report`."""
        clock = TrainingClock()

        def on_round(done: Round) -> None:
            self.get_logger().info(clock.describe(done), throttle_duration_sec=1.0)
            report(_feedback(done, clock.seconds_left))

        if not goal.data or not all(goal.data) or not goal.output:
            raise InputError('training needs both data (a folder of dotted images) and output')
        allow_overwriting(goal.force)
        output = _path(goal.output).absolute()
        files: dict[str, Any] = {n: _path(file) for n in FILES if (file := getattr(goal, n))}
        model = train_from_files(
            [_path(folder) for folder in goal.data],
            output,
            _settings(goal),
            validation=[_path(folder) for folder in goal.validation if folder],
            unlabelled=[_path(source) for source in goal.unlabelled if source],
            label=[name.strip() for name in goal.label.split(',') if name.strip()] or None,
            options=FrameOptions(rotate=goal.rotate, side_by_side=goal.side_by_side),
            on_round=on_round,
            **files,
        )
        self.get_logger().info(f'saved {output}\n{model.summary()}')
        mae, constant = (model.validation.get(key) for key in ('mae', 'constant_mae'))
        return TrainCounter.Result(
            success=True,
            model=str(output),
            validation_mae=math.nan if mae is None else float(mae),
            constant_mae=math.nan if constant is None else float(constant),
            summary=model.summary(),
        )

    def _execute(self, handle: Any) -> Any:
        sent_at: dict[str, float] = {}

        def report(feedback: Any) -> None:
            if handle.is_cancel_requested or not handle.is_active or self._closing:
                raise CancelledError
            now = time.monotonic()
            if feedback.stage not in sent_at or now - max(sent_at.values()) > FEEDBACK_PERIOD:
                sent_at[feedback.stage] = now
                handle.publish_feedback(feedback)

        training = self._pool.submit(self.train, handle.request, report)
        while not training.done() and not handle.is_cancel_requested:
            wait([training], timeout=0.05)
        training.cancel()
        try:
            if not training.done() and not wait([training], timeout=CANCEL_WAIT).done:
                raise CancelledError
            result = training.result()
        except CancelledError:
            if not self._closing:
                handle.canceled()
            return _failure('cancelled')
        except Exception as error:  # A failed goal must not end the node.
            self.get_logger().error(cause(error))
            handle.abort()
            return _failure(cause(error))
        handle.succeed()
        return result

    def destroy_node(self) -> None:
        self._closing = True
        self._pool.shutdown(cancel_futures=True)
        self._server.destroy()
        super().destroy_node()


def _declare_goal(node: Node) -> Any:
    """The action's goal, field by field, as parameters."""
    defaults = Settings()
    mounting = declare_mounting(node)
    return TrainCounter.Goal(
        data=declare_list(node, 'data', 'Folders of dotted images. If set, train once and exit.'),
        output=declare(node, 'output', '', 'The model file to write.'),
        validation=declare_list(node, 'validation', 'Folders to choose the regularisation on.'),
        unlabelled=declare_list(node, 'unlabelled', 'Folders, videos or bags without dots.'),
        label=','.join(declare_list(node, 'label', 'The classes to count; by default all.')),
        force=declare(node, 'force', False, 'Write the output over a file of any kind.'),
        stereo=declare(node, 'stereo', False, 'Take depth from each stereo pair or depth image.'),
        video=declare(node, 'video', False, 'The images are consecutive frames of a fixed camera.'),
        features=declare(node, 'features', defaults.features, 'The encoder.', choices=FEATURES),
        solver=declare(node, 'solver', defaults.solver, 'QP solver.', choices=SOLVERS),
        object_size=declare(node, 'object_size', 0.0, 'Pixels; 0 estimates it.', between=(0, 1e4)),
        seed=declare(node, 'seed', 0, 'For every random choice.', between=(0, 2**32 - 1)),
        rotate=mounting.rotate,
        side_by_side=mounting.side_by_side,
        **{name: declare(node, name, '', description) for name, description in FILES.items()},
    )


def _settings(goal: Any) -> Settings:
    """A field that is empty or zero keeps its default."""
    names = 'features', 'solver', 'object_size', 'video', 'stereo', 'seed'
    return Settings(**{name: value for name in names if (value := getattr(goal, name))})


def _failure(message: str) -> Any:
    return TrainCounter.Result(message=message, validation_mae=math.nan, constant_mae=math.nan)


def _feedback(done: Round, seconds_left: float) -> Any:
    return TrainCounter.Feedback(
        stage=done.stage,
        round=int(done.index),
        regularisation=float(done.regularisation),
        cuts=int(done.cuts),
        objective=float(done.objective),
        total=int(done.total),
        seconds_left=seconds_left,
    )


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _train_or_serve() -> None:
    trainer = Trainer()
    if trainer.own_goal.data or trainer.own_goal.output:
        with spinning(trainer):
            trainer.train(trainer.own_goal)
    else:
        serve(trainer)


def main() -> int:
    return run('trainer', _train_or_serve)


if __name__ == '__main__':
    sys.exit(main())
