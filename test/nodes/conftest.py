"""Real rclpy on loopback. Each test has a namespace of its own, with a rig that plays the robot."""

import itertools
from contextlib import ExitStack

import pytest
import rclpy
from rig import Rig

from benchmarks.single_rooms import SECOND_FLOOR, drive, write_world
from mesa_vision.cli.main import main
from mesa_vision.demo.private_ros import keep_ros_private
from mesa_vision.nodes.process import shut_down, use_large_image_profile

SIZE = 160, 120
_numbers = itertools.count()


@pytest.fixture(scope='session')
def ros():
    keep_ros_private()
    use_large_image_profile()
    rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
    yield
    shut_down()


@pytest.fixture
def rig(ros):
    with ExitStack() as stack:
        yield Rig(f'/test_{next(_numbers)}', stack)


@pytest.fixture(scope='session')
def world(tmp_path_factory):
    return write_world(tmp_path_factory.mktemp('world'), size=SIZE, frames_per_room=3)


@pytest.fixture(scope='session')
def frames():
    """Twelve stereo frames: three each of a corridor, a kitchen, a library and an office."""
    return [shot.frame for shot in drive(SECOND_FLOOR, size=SIZE, frames_per_room=3)]


@pytest.fixture(scope='session')
def trained(world, tmp_path_factory):
    """Trains on the world's first floor, once for each set of options."""
    folder, models = tmp_path_factory.mktemp('models'), {}

    def train(kind, *options):
        if (kind, options) not in models:
            path = folder / f'{kind}_{len(models)}.model'
            quick = '--features', {'count': 'forest', 'place': 'sift'}[kind]
            assert main([kind, 'train', str(world.train), '-o', str(path), *quick, *options]) == 0
            models[kind, options] = path
        return models[kind, options]

    return train


@pytest.fixture(scope='session')
def counter(trained):
    return trained('count')


@pytest.fixture(scope='session')
def places(trained):
    return trained('place')
