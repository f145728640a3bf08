import time

import cv2
import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from mesa_vision.action import TrainCounter
from rclpy.action import ActionClient
from rclpy.node import Node
from rig import until

from mesa_vision.counting.model import DensityModel
from mesa_vision.data.images import write_image
from mesa_vision.data.tables import write_table
from mesa_vision.nodes.trainer import Trainer


@pytest.fixture
def ask(rig):
    """Send a goal to a running trainer, and return its handle and its feedback so far."""
    rig.spin(Trainer(**rig.options({})))
    asker = Node('asker', namespace=rig.namespace)
    client = ActionClient(asker, TrainCounter, 'train_counter')
    rig.stack.callback(client.destroy)  # Its node does not, and DDS would run on until the exit.
    rig.spin(asker)
    until(client.server_is_ready)

    def send(data, output, **fields):
        rounds = []
        goal = TrainCounter.Goal(data=[str(data)], output=str(output), **fields)
        sent = client.send_goal_async(goal, lambda msg: rounds.append(msg.feedback))
        return until(sent.result), rounds

    return send


def outcome(handle):
    return until(handle.get_result_async().result)


def test_a_failed_goal_then_a_good_one(ask, world, counter, frames, tmp_path):
    failed = outcome(ask(tmp_path / 'absent', tmp_path / 'a.model')[0])
    assert (failed.status, failed.result.success) == (GoalStatus.STATUS_ABORTED, False)
    assert 'absent' in failed.result.message

    start = time.monotonic()
    handle, rounds = ask(world.train, tmp_path / 'a.model', features='forest')
    done = outcome(handle)
    assert len(rounds) <= 4 * (time.monotonic() - start) + len({each.stage for each in rounds})
    assert (done.status, done.result.success) == (GoalStatus.STATUS_SUCCEEDED, True)
    model, from_command = DensityModel.load(done.result.model), DensityModel.load(counter)
    assert done.result.validation_mae == model.validation['mae']
    assert done.result.summary == model.summary()
    assert model.stream().update(frames[0]).total == pytest.approx(
        from_command.stream().update(frames[0]).total
    )
    cuts = [each for each in rounds if each.stage == 'cuts']
    assert cuts
    assert all(each.cuts > 0 and each.regularisation > 0 for each in cuts)


def test_a_cancelled_goal_leaves_the_old_file(ask, world, counter, tmp_path):
    output = tmp_path / 'a.model'
    output.write_bytes(counter.read_bytes())
    handle, rounds = ask(world.train, output, features='forest', solver='osqp')
    until(lambda: rounds)
    handle.cancel_goal_async()
    assert outcome(handle).status == GoalStatus.STATUS_CANCELED
    # Goals take turns, so when this one has failed the first has really stopped.
    assert 'features' in outcome(ask(world.train, output, features='best')[0]).result.message
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [counter.read_bytes()]


def test_parameters_train_once_and_exit(rig, world, counter, tmp_path):
    process = rig.launch(
        'trainer', data=world.train, output=tmp_path / 'a.model', features='forest', seed=3
    )
    log, _ = process.communicate(timeout=120)
    assert process.returncode == 0, log
    assert DensityModel.load(tmp_path / 'a.model').settings.seed == 3


def test_data_without_output_is_a_mistake(rig, world):
    process = rig.launch('trainer', data=world.train)
    log, _ = process.communicate(timeout=60)
    assert process.returncode == 2
    assert 'needs both data' in log


def test_a_goal_tells_the_mounting(ask, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / 'joined'
    for index in range(4):
        dots, image = rng.integers(8, (88, 56), (6, 2)), np.zeros((64, 192), np.uint8)
        for dot in dots.tolist():
            cv2.circle(image, dot, 4, 200, -1)
        write_image(folder / f'{index}.png', image)
        write_table(folder / f'{index}.csv', 'xy', dots.tolist())
    goal = {'features': 'forest', 'rotate': 90, 'side_by_side': True}
    done = outcome(ask(folder, tmp_path / 'a.model', **goal)[0]).result
    assert DensityModel.load(done.model).image_size == (64, 96)
    assert 'rotate must be' in outcome(ask(folder, done.model, rotate=45)[0]).result.message
