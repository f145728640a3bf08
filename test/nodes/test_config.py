"""All that the launch files, the parameter files and the layouts name must exist."""

import ast
from pathlib import Path

import pytest
import yaml
from rig import until

from mesa_vision.nodes.density_counter import DensityCounterNode
from mesa_vision.nodes.place_classifier import PlaceClassifierNode
from mesa_vision.nodes.replay import Replay
from mesa_vision.nodes.trainer import Trainer

ROOT = Path(__file__).resolve().parents[2]
ROS_PARAMETERS = {'use_sim_time', 'start_type_description_service'}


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


def arguments(file, table):
    """Names and types from a launch file's table. The ROS wheels have no `launch` to run it."""
    tree = ast.parse((ROOT / 'launch' / file).read_text())
    (rows,) = (n.value for n in tree.body if ast.unparse(n).startswith(f'{table} ='))
    return {key.value: row.elts[0].id for key, row in zip(rows.keys, rows.values) if key}


@pytest.mark.parametrize(
    ('file', 'table', 'executable'),
    [
        ('processes.py', 'CAMERA_ARGUMENTS', 'vision'),
        ('processes.py', 'MODEL_ARGUMENTS', 'vision'),
        ('replay.launch.py', 'REPLAY_ARGUMENTS', 'replay'),
        ('train.launch.py', 'ARGUMENTS', 'trainer'),
    ],
)
def test_launch_arguments_are_parameters_of_their_type(executables, file, table, executable):
    known, listed = parameters(executables[executable]), arguments(file, table)
    assert listed == {name: type(known[name]).__name__ for name in listed}


def test_each_of_the_trainers_parameters_is_a_launch_argument(executables):
    own = parameters(executables['trainer']).keys() - ROS_PARAMETERS
    assert arguments('train.launch.py', 'ARGUMENTS').keys() == own


def test_a_further_counter_gets_every_topic_under_its_own_name(rig, executables):
    counter, source = executables['vision'][1], (ROOT / 'launch/robot.launch.py').read_text()
    topics = {each.topic_name.removeprefix(f'{rig.namespace}/') for each in counter.publishers}
    own = {topic for topic in topics if not topic.startswith(('/', 'density_counter/'))}
    assert {topic for topic in own if f"'{topic}'," not in source} == {'density/sighting'}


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
        for name in parameters([node]).keys() - ROS_PARAMETERS:
            assert node.describe_parameter(name).description, name
            assert f'`{name.split(".")[0]}' in manual


def test_the_rviz_layout_shows_published_topics(rig, executables):
    layout = yaml.safe_load((ROOT / 'config/mesa_vision.rviz').read_text())
    displays = layout['Visualization Manager']['Displays']
    assert displays.pop()['Topic']['Value'] == 'rooms/markers'
    assert len(displays) == 5
    for display in displays:
        topic = f'{rig.namespace}/{display["Topic"]["Value"]}'
        (publisher,) = until(lambda topic=topic: rig.node.get_publishers_info_by_topic(topic))
        assert publisher.topic_type.split('/')[-1] == display['Class'].split('/')[-1]
