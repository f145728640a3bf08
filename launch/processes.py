"""What the launch files share. They may be included in a robot's own, beside Nav2.

So nothing here raises an exception or emits Shutdown: either would end every process of the robot.
`ros2 launch` may run a Python that cannot import mesa_vision, so the files load this one by path.
"""

import os
import signal
import time
from pathlib import Path

from ament_index_python.packages import get_packages_with_prefixes
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    GroupAction,
    LogInfo,
    OpaqueFunction,
    TimerAction,
)
from launch.events.process import ShutdownProcess
from launch.utilities.type_utils import coerce_to_type
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from rclpy.validate_namespace import validate_namespace

from launch import LaunchDescription

CONFIG = Path(__file__).resolve().parents[1] / 'config'
MISTAKE = 2
"""The exit status of a node that was given a bad file or value. A restart would not help."""

KILLED = 128 + signal.SIGTERM, -signal.SIGTERM, -signal.SIGKILL

SHORTEST_DELAY, LONGEST_DELAY = 1.0, 60.0
"""Seconds before a restart. The delay doubles while a node keeps ending within the longest."""

SAVING_TIME = 300
"""Seconds that room_mapper may take to save after Ctrl-C. Other processes get launch's 5."""

OWN_TF = [('/tf', 'tf'), ('/tf_static', 'tf_static')]
"""The remappings with which Nav2 keeps a robot's transforms in its namespace."""

MODEL_ARGUMENTS = {
    'place_model': (str, 'Model file for rooms. Either model is enough.'),
    'count_model': (str, 'Model file for counting.'),
    'device': (str, 'Where networks run: auto (the default), cpu, cuda, tensorrt or openvino.'),
    'temporal': (bool, 'Filter the room over time.'),
}
CAMERA_ARGUMENTS = {
    'stereo': (bool, 'Use the right camera too (default true).'),
    'rotate': (int, 'Degrees clockwise that turn the images upright: 90, 180 or 270.'),
    'side_by_side': (bool, 'The left image holds both views.'),
}
MAPPING_ARGUMENTS = {
    'mapping': (bool, 'Start room_mapper.'),
    'floor': (str, "A Nav2 map's YAML file. Without it, room_mapper takes the topic map."),
    'rooms': (str, 'The folder in which room_mapper keeps its rooms.'),
    'world_frame': (str, 'The frame in which the rooms lie.'),
}


def describe(arguments, default_parameters, start, default_namespace=None):
    """A launch description that calls `start(Processes)` for its actions.

    `arguments` maps each name to its type and description. All default to empty, which leaves the
    value to the parameter file. The group keeps these defaults from the including file.
    """
    arguments = {
        **arguments,
        'namespace': (str, 'Namespace of the nodes and their topics.'),
        'parameters': (str, f'File of parameters (default config/{default_parameters}).'),
    }

    def begin(context):
        try:
            return start(
                Processes(context, arguments, CONFIG / default_parameters, default_namespace)
            )
        except Exception as error:
            _fail(context, f'not started: {error}')

    declarations = [
        DeclareLaunchArgument(name, default_value='', description=description)
        for name, (_, description) in arguments.items()
    ]
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=begin)])])


class Processes:
    """Makes the processes of one launch file, and ends or restarts only those."""

    def __init__(self, context, arguments, default_parameters, default_namespace):
        self.given = {
            name: _typed(name, text, kind)
            for name, (kind, _) in arguments.items()
            if (text := context.launch_configurations[name])
        }
        self._file = Path(self.given.get('parameters', default_parameters)).expanduser()
        if not self._file.is_file():
            raise ValueError(f'there is no parameter file {self._file}')
        self._namespace = self.given.get('namespace', default_namespace or '').rstrip('/') or None
        if self._namespace and 'namespace' in self.given:
            absolute = '/' + self._namespace.lstrip('/')
            validate_namespace(absolute)
            # An including file may have an argument of this name, and have pushed it already.
            if (context.launch_configurations.get('ros_namespace') or '').endswith(absolute):
                self._namespace = default_namespace
        self._actions = []
        self._ending = False

    def pick(self, *names):
        """Those of the named arguments that were given."""
        return {name: self.given[name] for name in names if name in self.given}

    def listed(self, name):
        """The items of an argument that has commas between them. An existing path stays whole."""
        text = self.given.get(name, '')
        if text and os.path.exists(os.path.expanduser(text)):
            return [text]
        return [item.strip() for item in text.split(',')] if text else []

    def node(self, executable, parameters, *, restart=False, required=True, **options):
        """One of this package's nodes. When a `required` one ends for good, so do the others."""
        typed = {
            name: ParameterValue(
                value, value_type=list[str] if type(value) is list else type(value)
            )
            for name, value in parameters.items()
        }
        return self._own(
            Node(
                package='mesa_vision',
                executable=executable,
                namespace=self._namespace,
                parameters=[self._file, typed],
                **self._options(executable, required, SHORTEST_DELAY if restart else None),
                **options,
            )
        )

    def mapper(self, parameters, **options):
        """room_mapper, with `parameters` and those that the arguments of mapping give."""
        parameters = {**parameters, **self.pick('floor', 'world_frame')}
        if 'rooms' in self.given:
            parameters['output'] = self.given['rooms']
        return self.node('room_mapper', parameters, **options)

    def rviz(self, frame, remappings):
        """rviz2, in a list that is empty unless `rviz` is set. `frame` may be None."""
        if not self.given.get('rviz'):
            return []
        if 'rviz2' not in get_packages_with_prefixes():
            return [LogInfo(msg='rviz2 is not installed: going on without it')]
        layout, usual = 'mesa_vision.rviz', 'camera'
        if self.given.get('mapping'):
            layout, usual = 'rooms.rviz', self.given.get('world_frame', 'map')
        node = Node(
            package='rviz2',
            executable='rviz2',
            namespace=self._namespace,
            arguments=['-d', str(CONFIG / layout), '-f', frame or usual],
            parameters=[self.pick('use_sim_time')],
            remappings=remappings,
        )
        return [self._own(node)]

    def _own(self, action):
        self._actions.append(action)
        return action

    def _options(self, name, required, delay):
        """How a process is run, for its first start and for each restart."""
        options = {'output': 'screen', 'on_exit': self._on_exit(name, required, delay)}
        if name == 'room_mapper':
            options['sigterm_timeout'] = str(SAVING_TIME)
        return options

    def _on_exit(self, name, required, delay):
        started_at = time.monotonic()

        def on_exit(event, context):
            if context.is_shutdown or self._ending:
                if name == 'room_mapper' and event.returncode in KILLED:
                    _fail(context, 'room_mapper was killed before it had saved')
                return None
            if delay and event.returncode != MISTAKE:
                steady = time.monotonic() - started_at > LONGEST_DELAY
                return self._restart(name, required, SHORTEST_DELAY if steady else delay, event)
            if event.returncode:
                _fail(context, f'{name} failed with exit status {event.returncode}')
            if not required:
                return None
            self._ending = True
            return EmitEvent(event=ShutdownProcess(process_matcher=self._actions.__contains__))

        return on_exit

    def _restart(self, name, required, delay, event):
        """Run the same command again. launch's `respawn` would also repeat a mistake for ever."""

        def start(_):
            if self._ending:
                return None
            again = ExecuteProcess(
                cmd=event.cmd,
                cwd=event.cwd,
                env=event.env,
                prefix='',
                name=name,
                **self._options(name, required, min(2 * delay, LONGEST_DELAY)),
            )
            return [self._own(again)]

        timer = TimerAction(period=delay, actions=[OpaqueFunction(function=start)])
        return [LogInfo(msg=f'{name} ended: starting it again in {delay:g} s'), timer]


def _typed(name, text, kind):
    if kind is str:
        return text
    try:
        return coerce_to_type(text, kind)
    except ValueError:
        wanted = {bool: 'true or false', int: 'a whole number', float: 'a number'}[kind]
        raise ValueError(f'{name} must be {wanted}, not {text!r}') from None


def _fail(context, message):
    """Log an error, and make `ros2 launch` exit with status 1 whenever it ends."""
    context.asyncio_loop.call_exception_handler({'message': f'mesa_vision: {message}'})
