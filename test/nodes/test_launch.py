"""The launch files under the real `ros2 launch`, alone and included. It needs a sourced ROS."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from mesa_vision.msg import Count
from rcl_interfaces.srv import GetParameters
from rig import seconds, until

from mesa_vision.demo.private_ros import running

pytestmark = [
    pytest.mark.skipif(not shutil.which('ros2'), reason='the ROS wheels have no `ros2 launch`'),
    pytest.mark.usefixtures('ros'),
]

LAUNCH = Path(__file__).resolve().parents[2] / 'launch'
ROBOT = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace

def generate_launch_description():
    return LaunchDescription([
        PushRosNamespace({pushed!r}),
        IncludeLaunchDescription(PythonLaunchDescriptionSource({file!r})),
        DeclareLaunchArgument('parameters', default_value='600'),
        ExecuteProcess(cmd=['sleep', LaunchConfiguration('parameters')]),
    ])
"""


class Launch:
    def __init__(self, process, log):
        self.process, self._log = process, log

    def log(self):
        return self._log.read_text()

    def wait_for(self, text):
        until(lambda: text in self.log(), f'{text!r} in {self._log}')

    def children(self):
        """By the name of the executable."""
        found = {}
        for child in psutil.Process(self.process.pid).children():
            try:
                name = child.name()
                found[Path(child.cmdline()[1]).name if 'python' in name else name] = child
            except (psutil.NoSuchProcess, IndexError):
                continue
        return found


@pytest.fixture
def launch(rig, tmp_path):
    """Start a launch file. `included` puts it beside a `sleep` that stands for the robot."""

    @contextmanager
    def start(name, included=False, **arguments):
        file, log = LAUNCH / f'{name}.launch.py', tmp_path / 'launch.log'
        if included:
            source = ROBOT.format(file=str(file), pushed=rig.namespace)
            file = tmp_path / 'whole_robot.launch.py'
            file.write_text(source)
        words = [f'{key}:={value}' for key, value in arguments.items()]
        command = ['ros2', 'launch', '-n', str(file), f'namespace:={rig.namespace[1:]}', *words]
        with (
            log.open('w') as output,
            running(command, stdout=output, stderr=subprocess.STDOUT) as process,
        ):
            yield Launch(process, log)

    return start


def test_a_killed_vision_comes_back_and_nothing_else_stops(rig, launch, counter, frames):
    with launch('robot', True, count_model=counter, camera='head', rviz=False) as robot:
        counts, left = rig.listen(Count, 'count'), rig.camera('left', 'head/left')
        before = robot.children()
        before['vision'].kill()
        robot.wait_for('starting it again')

        def answered():
            left.send(frames[0], 1)
            return counts.qsize()

        until(answered)
        assert seconds(counts.next()) == 1
        after = robot.children()
        assert after['sleep'] == before['sleep']
    assert not any(child.is_running() for child in after.values())


@pytest.mark.parametrize(
    ('name', 'mistake', 'message'),
    [
        ('robot', {'count_model': 'absent.model'}, 'absent.model'),
        ('robot', {'stereo': 'maybe'}, 'stereo must be true or false'),
        ('replay', {'source': 'absent.mcap'}, 'absent.mcap'),
        ('train', {'data': 'absent', 'output': 'a.model'}, 'absent'),
    ],
)
def test_a_mistake_ends_only_our_processes_and_fails_the_launch(launch, name, mistake, message):
    with launch(name, **mistake) as alone:
        assert alone.process.wait(60) == 1
        assert message in alone.log()
    with launch(name, True, **mistake) as robot:
        robot.wait_for('mesa_vision: ')
        until(lambda: robot.children().keys() == {'sleep'})
        with pytest.raises(subprocess.TimeoutExpired):
            robot.process.wait(2)
        assert robot.children().keys() == {'sleep'}


@pytest.mark.parametrize(('given', 'temporal'), [({}, True), ({'temporal': False}, False)])
def test_the_file_wins_unless_the_argument_is_given(rig, launch, tmp_path, given, temporal):
    file = tmp_path / 'my.yaml'
    file.write_text('/**: {ros__parameters: {temporal: true}}')
    with launch('robot', parameters=file, **given):
        request = GetParameters.Request(names=['temporal'])
        reply = rig.call(GetParameters, 'place_classifier/get_parameters', request)
        assert until(reply.result).values[0].bool_value == temporal


@pytest.mark.skipif(shutil.which('rviz2') is not None, reason='rviz2 is installed')
def test_without_rviz2_the_nodes_run_and_end_with_the_launch(rig, launch):
    with launch('robot', rviz=True) as robot:
        rig.status('density_counter')
        assert 'rviz2 is not installed' in robot.log()
        vision = robot.children()['vision']
        robot.process.send_signal(signal.SIGINT)
        assert robot.process.wait(30) == 0
    assert not vision.is_running()


def test_a_replay_ends_by_itself(launch, world, counter, tmp_path):
    with launch('replay', source=world.bag, count_model=counter, output=tmp_path / 'out') as replay:
        assert replay.process.wait(120) == 0, replay.log()
    scores = json.loads((tmp_path / 'out/scores.json').read_text())
    assert (scores['frames'], scores['missing']) == (12, 0)
