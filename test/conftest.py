import logging
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from mesa_vision.data.provenance import allow_overwriting

settings.register_profile('seeded', derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile('seeded')
os.environ.setdefault('OMP_WAIT_POLICY', 'PASSIVE')  # As `prepare_process` does, for PyTorch.

HAS_ROS = bool(find_spec('rclpy') and find_spec('mesa_vision.msg'))
collect_ignore = [] if HAS_ROS else ['nodes']


def pytest_report_header():
    return None if HAS_ROS else 'left out: the node tests need ROS, as `make test` sets up'


def pytest_addoption(parser):
    parser.addoption('--no-skips', action='store_true', help='fail if any test is skipped')


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin('terminalreporter').stats.get('skipped')
    if (skipped or not HAS_ROS) and session.config.getoption('no_skips'):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of embeddings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('MESA_VISION_CACHE', str(tmp_path_factory.mktemp('cache')))
        yield


@pytest.fixture(autouse=True)
def usual_settings():
    """A command that an earlier test ran may have turned the progress notes or --force on."""
    allow_overwriting(False)
    logging.getLogger('mesa_vision').setLevel(logging.NOTSET)


@pytest.fixture(scope='session')
def public_data():
    """The folder of public data sets."""
    default = Path(__file__).resolve().parents[2] / 'shared' / 'data'
    folder = Path(os.environ.get('MESA_VISION_DATA', default))
    if not folder.is_dir():
        pytest.skip(f'no public data in {folder}: set MESA_VISION_DATA')
    return folder
