"""The package's layers, and what importing it may not do."""

import ast
import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / 'mesa_vision'

# Each imports only from those after it. Those on one line do not import one another.
LAYERS = [
    {'__main__'},
    {'cli', 'nodes'},
    {'labelling'},
    {'workflows'},
    {'reports'},
    {'demo'},
    {'evaluation'},
    {'mapping'},
    {'counting', 'places'},
    {'migration'},
    {'backbones'},
    {'data'},
    {'camera'},
    {'compiled', 'jobs', 'process', 'progress'},
    {'cluster'},
    {'errors', '__version__'},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
ROS = {'rclpy', 'mesa_vision.msg', 'mesa_vision.srv', 'mesa_vision.action'}
ROS_INTERFACE = re.compile(r'\w+_(msgs|srvs|interfaces)\.')
MODULES = sorted(set(PACKAGE.rglob('*.py')) - {PACKAGE / '__init__.py'})


def imports(path):
    """The dotted name of all that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f'{path} has a relative import'
            yield from (f'{node.module}.{alias.name}' for alias in node.names)


def is_ros(name):
    return any(f'{name}.'.startswith(f'{ros}.') for ros in ROS) or bool(ROS_INTERFACE.match(name))


def allowed(path, name):
    own = path.relative_to(PACKAGE).with_suffix('').parts[0]
    if is_ros(name):
        return own == 'nodes'
    if not name.startswith('mesa_vision.'):
        return True
    other = name.split('.')[1]
    return other == own or DEPTH.get(other, -1) > DEPTH[own]


def test_a_folder_imports_only_from_those_below_it():
    wrong = [
        f'{path.relative_to(PACKAGE)} imports {name}'
        for path in MODULES
        for name in imports(path)
        if not allowed(path, name)
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ('file', 'name'),
    [
        ('nodes/replay.py', 'mesa_vision.cli.output'),
        ('places/model.py', 'mesa_vision.counting.model'),
        ('data/images.py', 'mesa_vision.reports.page'),
        ('workflows/scorecard.py', 'rclpy.node'),
    ],
)
def test_the_rule_refuses_what_it_should(file, name):
    assert not allowed(PACKAGE / file, name)


def test_no_files_import_each_other_in_a_circle():
    def module(path):
        return '.'.join(path.relative_to(PACKAGE.parent).with_suffix('').parts)

    files = set(map(module, MODULES))
    needs = {
        module(path): files
        & {each for name in imports(path) for each in (name, name.rpartition('.')[0])}
        for path in MODULES
    }
    assert 'mesa_vision.data.provenance' in needs['mesa_vision.data.atomic']
    graphlib.TopologicalSorter(needs).prepare()  # Its CycleError lists the files of a circle.


def run(code, folder):
    home = {'HOME': str(folder), 'PYTHONPATH': str(PACKAGE.parent)}
    done = subprocess.run(
        [sys.executable, '-c', code], cwd=folder, env=os.environ | home, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b'', b'')
    assert list(folder.iterdir()) == []


def test_importing_the_package_loads_no_library_and_takes_no_memory(tmp_path):
    code = """
import sys, tracemalloc
tracemalloc.start()
import mesa_vision
assert tracemalloc.get_traced_memory()[1] < 5_000_000
assert not {'numpy', 'cv2', 'numba', 'sklearn'} & set(sys.modules)
"""
    run(code, tmp_path)


def test_importing_the_library_changes_nothing_in_the_process(tmp_path):
    code = """
import gc, logging, os, signal, sys, threading
import cv2, numba, numpy, scipy.optimize, sklearn.base  # Their effects are not ours.
os.environ['ORT_DISABLE_TELEMETRY'] = '1'  # The one setting that we must make for a library.

def state():
    return (
        dict(os.environ), gc.get_threshold(), signal.getsignal(signal.SIGINT), sys.excepthook,
        threading.active_count(), logging.root.handlers[:], cv2.getNumThreads(), numpy.geterr(),
    )

before = state()
from mesa_vision import DensityCounter, PlaceClassifier, load, mesa_distance
import mesa_vision.cli.main, mesa_vision.workflows.count_evaluate
assert state() == before
assert not {'rclpy', 'torch'} & set(sys.modules)
"""
    run(code, tmp_path)
