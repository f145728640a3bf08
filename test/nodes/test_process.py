"""How a node's process ends."""

import subprocess
import sys

import pytest

THREADS_AT_THE_END = """
import importlib, pathlib, sys
status = importlib.import_module(f'mesa_vision.nodes.{sys.argv[1]}').main()
print(*(path.read_text() for path in pathlib.Path('/proc/self/task').glob('*/comm')))
sys.exit(status)
"""


@pytest.mark.parametrize(
    ('executable', 'mistake'),
    [
        ('place_classifier', 'model:=absent.model'),
        ('density_counter', 'image_transport:=theora'),
        ('vision', 'count_model:=absent.model'),
        ('trainer', 'data:=3'),
        ('replay', 'rate:=1.0'),
    ],
)
def test_a_node_that_fails_to_start_leaves_dds_before_its_process_ends(ros, executable, mistake):
    command = [sys.executable, '-c', THREADS_AT_THE_END, executable, '--ros-args', '-p', mistake]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 2, process.stderr
    assert 'python' in process.stdout
    assert 'dds.udp' not in process.stdout
