"""The launch files under the real `ros2 launch`, alone and included. It needs a sourced ROS."""

import json
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from mesa_vision.msg import Count, Sighting
from rcl_interfaces.srv import GetParameters
from rig import seconds, until

from mesa_vision.counting.model import DensityModel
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
        arguments = {'namespace': rig.namespace[1:], **arguments}
        words = [f'{key}:={value}' for key, value in arguments.items() if value is not None]
        command = ['ros2', 'launch', '-n', str(file), *words]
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


def test_a_replay_keeps_to_itself_and_maps_under_its_output(rig, launch, world, counter, tmp_path):
    robots_file, out = tmp_path / 'robot.yaml', tmp_path / 'out'
    robots_file.write_text(f'/**: {{ros__parameters: {{output: {tmp_path / "robots_map"}}}}}')
    arguments = {'namespace': None, 'parameters': robots_file, 'mapping': True, 'output': out}
    published = set()

    def ended():
        topics = (name for name, _ in rig.node.get_topic_names_and_types())
        published.update(filter(rig.node.count_publishers, topics))
        time.sleep(0.2)
        return replay.process.poll() is not None

    with launch('replay', source=world.bag, count_model=counter, **arguments) as replay:
        until(ended)
        assert replay.process.returncode == 0, replay.log()
    assert '/replay/left/image_raw' in published
    assert {name for name in published if '/replay/' not in name} <= {
        '/rosout',
        '/parameter_events',
    }
    scores = json.loads((out / 'scores.json').read_text())
    assert (scores['frames'], scores['missing']) == (12, 0)
    assert (out / 'rooms/rooms.json').exists()
    assert not (tmp_path / 'robots_map').exists()


def test_each_camera_has_its_own_counter_and_all_feed_the_mapper(rig, launch, counter, frames):
    with launch('robot', count_model=counter, camera='front,rear', stereo=False):
        sightings = rig.listen(Sighting, 'density/sighting')
        for stamp, (name, topic) in enumerate(
            [('front', 'count'), ('rear', 'density_counter_2/count')]
        ):
            counts, camera = rig.listen(Count, topic), rig.camera('left', f'{name}/left')
            while not counts.qsize():
                camera.send(frames[0], stamp + 1)
                time.sleep(0.2)
            assert seconds(counts.next()) == stamp + 1
            until(lambda stamp=stamp: seconds(sightings.next()) == stamp + 1)


def test_the_trainer_gets_its_lists_and_its_mask(launch, world, tmp_path):
    np.save(tmp_path / 'roi.npy', np.tile(np.arange(160) < 80, (120, 1)))
    given = {'data': f'{world.train},{world.dots}', 'roi': tmp_path / 'roi.npy', 'object_size': 8}
    with launch('train', output=tmp_path / 'a.model', features='forest', **given) as training:
        assert training.process.wait(120) == 0, training.log()
    model = DensityModel.load(tmp_path / 'a.model')
    assert model.training['data'] == [world.train.name, world.dots.name]
    assert model.mask_at((160, 120)).mean() == pytest.approx(0.5, abs=0.05)


def test_the_mapper_may_take_longer_to_end_than_launch_usually_allows(rig, launch, tmp_path):
    with launch('robot', mapping=True, detections='yolo', classes='cup,7', rooms=tmp_path) as robot:
        robot.wait_for('saving in')
        ((name, mapper),) = robot.children().items()
        assert name == 'room_mapper'
        mapper.suspend()
        robot.process.send_signal(signal.SIGINT)
        time.sleep(12)  # Launch would send SIGTERM after 5 s, and SIGKILL after 10.
        mapper.resume()
        assert robot.process.wait(60) == 0, robot.log()
    assert 'SIGTERM' not in robot.log()
