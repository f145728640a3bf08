"""The launch files are read, not run: the wheels have no `launch`. All they name must exist."""

import ast
import re
from pathlib import Path

import pytest
import yaml
from rig import until

from mesa_vision.nodes.density_counter import DensityCounterNode
from mesa_vision.nodes.place_classifier import PlaceClassifierNode
from mesa_vision.nodes.replay import Replay
from mesa_vision.nodes.trainer import Trainer

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def executables(rig):
    """Each executable's nodes."""
    options = rig.options({'source': 'bag'})
    places, counter = PlaceClassifierNode(**options), DensityCounterNode(**options)
    nodes = {
        'vision': [places, counter],
        'trainer': [Trainer(**options)],
        'replay': [Replay(**options)],
    }
    rig.spin(*(node for each in nodes.values() for node in each))
    return nodes


def parameters(nodes):
    return {
        name: value.value
        for node in nodes
        for name, value in node.get_parameters_by_prefix('').items()
    }


def calls(tree, function):
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in found if getattr(call.func, 'id', '') == function]


def texts(call):
    return [argument.value for argument in call.args if isinstance(argument, ast.Constant)]


@pytest.mark.parametrize('name', ['robot', 'replay', 'train'])
def test_a_launch_file_names_only_what_exists(executables, name):
    source = (ROOT / f'launch/{name}.launch.py').read_text()
    tree = ast.parse(source)
    (table,) = (
        n.value for n in tree.body if isinstance(n, ast.Assign) and n.targets[0].id == 'ARGUMENTS'
    )
    declared = {row.elts[0].value for row in table.elts}
    used = calls(tree, 'LaunchConfiguration') + calls(tree, 'typed')
    assert {text for call in used for text in texts(call)} <= declared
    if name != 'train':
        assert {
            'place_model',
            'count_model',
            'left',
            'right',
            'temporal',
            'rviz',
            'frame',
        } <= declared
    for file in re.findall(r"'([\w.]+\.(?:yaml|rviz|py))'", source):
        assert (ROOT / 'config' / file).exists() or (ROOT / 'launch' / file).exists()

    ours = [call for call in calls(tree, 'Node') if call.keywords[0].value.value == 'mesa_vision']
    (node,) = ours
    executable = node.keywords[1].value.value
    installed = re.search(r'foreach\(node (.*)\)', (ROOT / 'CMakeLists.txt').read_text())[1]
    assert executable in installed.split()
    known = parameters(executables[executable])
    for call in calls(node, 'typed'):
        assert {type(known[text]).__name__ for text in texts(call)} == {call.args[0].id}


@pytest.mark.parametrize('executable', ['vision', 'trainer'])
def test_a_parameter_file_holds_the_defaults(executables, executable):
    listed = yaml.safe_load((ROOT / f'config/{executable}.yaml').read_text())['/**'][
        'ros__parameters'
    ]
    known = parameters(executables[executable])
    assert listed == {name: known[name] for name in listed}


def test_replays_parameter_file_names_only_what_exists(executables):
    listed = yaml.safe_load((ROOT / 'config/replay.yaml').read_text())['/**']['ros__parameters']
    assert listed.keys() <= parameters(executables['vision'] + executables['replay']).keys()


def test_every_parameter_is_described_and_in_the_manual(executables):
    manual = (ROOT / 'docs/robot.md').read_text()
    for node in (node for nodes in executables.values() for node in nodes):
        for name in parameters([node]).keys() - {'use_sim_time', 'start_type_description_service'}:
            assert node.describe_parameter(name).description, name
            assert f'`{name.split(".")[0]}' in manual


def test_the_rviz_layout_shows_published_topics(rig, executables):
    layout = yaml.safe_load((ROOT / 'config/mesa_vision.rviz').read_text())
    displays = layout['Visualization Manager']['Displays']
    assert len(displays) == 4
    for display in displays:
        topic = f'{rig.namespace}/{display["Topic"]["Value"]}'
        (publisher,) = until(lambda topic=topic: rig.node.get_publishers_info_by_topic(topic))
        assert publisher.topic_type.split('/')[-1] == display['Class'].split('/')[-1]
