"""What both camera nodes do: parameters, a change of model, diagnostics, and their process."""

import signal
import threading
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from mesa_vision.msg import Count, FrameStatus, Place
from rig import header, seconds, until
from rosgraph_msgs.msg import Clock

from mesa_vision.counting.model import DensityModel
from mesa_vision.errors import InputError
from mesa_vision.nodes import camera_input
from mesa_vision.nodes.density_counter import DensityCounterNode
from mesa_vision.nodes.place_classifier import PlaceClassifierNode
from mesa_vision.nodes.worker import queue_length


class GatedCounter(DensityCounterNode):
    """Loads and counts only while the test lets it."""

    def __init__(self, **options):
        self.may_load, self.may_count = threading.Event(), threading.Event()
        self.loading, self.counting = threading.Event(), threading.Event()
        self.may_load.set()
        self.may_count.set()
        super().__init__(**options)

    def load(self, path):
        self.loading.set()
        assert self.may_load.wait(60)
        return super().load(path)

    def process(self, *arguments):
        self.counting.set()
        assert self.may_count.wait(60)
        super().process(*arguments)


@pytest.fixture
def gated(rig, counter):
    node = GatedCounter(**rig.options({'model': counter, 'stereo': False}))
    rig.spin(node)
    return node


def test_counts_flow_while_a_new_model_loads(rig, gated, counter, trained, frames):
    other = trained('count', '--video')
    old, new = (
        DensityModel.load(path).stream().update(frames[0]).total for path in (counter, other)
    )
    assert old != new
    counts, left = rig.listen(Count, 'count'), rig.camera('left')
    gated.may_load.clear()
    gated.loading.clear()
    change = rig.set('density_counter', 'model', str(other))
    until(gated.loading.is_set)
    left.send(frames[0], 1)
    assert counts.next().count == old
    gated.may_load.set()
    assert until(change.result).results[0].successful
    left.send(frames[0], 2)
    assert counts.next().count == new


def test_counting_goes_on_after_the_same_or_a_retrained_model_is_set(
    rig, trained, frames, tmp_path
):
    mask = tmp_path / 'mask.npy'
    np.save(mask, np.tile(np.arange(160) > 20, (120, 1)))
    first, second = (trained('count', '--roi', str(mask), '--seed', seed) for seed in '01')
    counts, left = rig.counter(first), rig.camera('left')
    for stamp, path in enumerate([first, first, second], 1):
        assert rig.outcome('density_counter', 'model', str(path)).successful
        left.send(frames[0], stamp)
        assert counts.next().count == DensityModel.load(path).stream().update(frames[0]).total


def test_a_bad_model_is_refused_and_the_old_one_stays(rig, counter, places, frames, tmp_path):
    counts, left = rig.counter(counter), rig.camera('left')
    (tmp_path / 'cut.model').write_bytes(counter.read_bytes()[:200])
    for bad in tmp_path / 'cut.model', tmp_path / 'absent.model', places:
        result = rig.outcome('density_counter', 'model', str(bad))
        assert not result.successful
        assert bad.name in result.reason
    left.send(frames[0], 1)
    assert counts.next().count == DensityModel.load(counter).stream().update(frames[0]).total
    assert rig.status('density_counter')['model'] == str(counter)


def test_a_node_without_a_model_says_so_and_takes_one_later(rig, counter, frames):
    counts = rig.counter('')
    rig.status('density_counter', lambda status: 'no model' in status['message'])
    assert rig.outcome('density_counter', 'model', str(counter)).successful
    rig.camera('left').send(frames[0], 1)
    assert seconds(counts.next()) == 1


def test_a_busy_node_takes_the_newest_frame_and_counts_the_rest(rig, gated, frames):
    counts, left = rig.listen(Count, 'count'), rig.camera('left')
    missed = rig.missed()
    gated.may_count.clear()
    left.send(frames[0], 1)
    until(gated.counting.is_set)
    for stamp in 2, 3, 4:
        left.send(frames[0], stamp)
    rig.status('density_counter', lambda status: status['dropped'] == '2')
    gated.may_count.set()
    assert [seconds(counts.next()), seconds(counts.next())] == [1, 4]
    told = [(seconds(each), each.status) for each in (missed.next(), missed.next())]
    assert told == [(2, FrameStatus.DROPPED), (3, FrameStatus.DROPPED)]


def test_a_burst_waits_only_for_a_worker_that_will_catch_up():
    steady = [index / 10 for index in range(20)]
    burst = [*steady, *[2.5] * 6]
    assert queue_length(burst, [0.05] * 10) >= 6
    assert queue_length(burst, [0.12] * 10) == 1
    assert queue_length([time / 3 for time in steady], [0.05] * 10) == 1


def test_a_paused_node_unsubscribes_and_then_goes_on(rig, counter, frames):
    counts, left = rig.counter(counter), rig.camera('left')
    rig.enable('density_counter', False)
    topics = 'left/image_raw', 'left/camera_info', 'right/image_raw', 'depth/image_raw'
    until(lambda: not any(map(rig.node.count_subscribers, topics)))
    left.send(frames[0], 1)
    status = rig.status('density_counter', lambda status: status['message'] == 'paused')
    assert status['level'] == DiagnosticStatus.OK
    rig.enable('density_counter', True)
    until(lambda: left.images.get_subscription_count() and left.info.get_subscription_count())
    left.send(frames[0], 2)
    assert seconds(counts.next()) == 2


def test_one_node_of_a_process_pauses_without_the_other(rig, places, counter, frames):
    first = PlaceClassifierNode(**rig.options({'model': places, 'enabled': False}))
    rig.spin(first, DensityCounterNode(first, **rig.options({'model': counter})))
    answers, counts = rig.listen(Place, 'place'), rig.listen(Count, 'count')
    left = rig.camera('left')
    left.send(frames[0], 1)
    assert seconds(counts.next()) == 1
    rig.enable('place_classifier', True)
    rig.enable('density_counter', False)
    left.send(frames[0], 2)
    assert seconds(answers.next()) == 2
    assert counts.empty()
    rig.enable('place_classifier', False)
    until(lambda: not left.images.get_subscription_count())


def test_of_two_swaps_close_together_the_last_wins(rig, gated, counter, trained):
    other = trained('count', '--video')
    for first, last in [(counter, other), (other, counter)] * 5:
        swaps = [rig.set('density_counter', 'model', str(path)) for path in (first, last)]
        assert all(until(swap.result).results[0].successful for swap in swaps)
        assert gated.get_parameter('model').value == str(last)
        assert gated.model.settings.video == (last == other)


def test_latency_is_by_simulated_time_which_may_stand_still(rig, counter, frames):
    counts = rig.counter(counter, remap=['/clock:=clock'], use_sim_time=True, stereo=False)
    clock = rig.node.create_publisher(Clock, 'clock', 1)
    until(clock.get_subscription_count)
    clock.publish(Clock(clock=header(50.25).stamp))
    left = rig.camera('left')
    time.sleep(0.2)
    for stamp in 50.0, 50.1, 50.2:
        left.send(frames[0], stamp)
        counts.next()
    status = rig.status('density_counter', lambda status: status['processed'] == '3')
    assert status['latency (ms)'] == '150.0'
    assert float(status['rate (Hz)']) > 0


def test_nodes_side_by_side_decode_each_image_once(rig, places, counter, frames, monkeypatch):
    decoded, decode = [], camera_input.decode
    monkeypatch.setattr(camera_input, 'decode', lambda msg: decoded.append(msg) or decode(msg))
    first = PlaceClassifierNode(**rig.options({'model': places}))
    rig.spin(first, DensityCounterNode(first, **rig.options({'model': counter})))
    ears = rig.listen(Place, 'place'), rig.listen(Count, 'count')
    rig.stereo()(frames[0], 1)
    assert [seconds(ear.next()) for ear in ears] == [1, 1]
    assert len(decoded) == 2
    assert rig.node.count_subscribers('left/image_raw') == 1


@pytest.mark.parametrize(
    ('name', 'value'),
    [
        ('image_transport', 'theora'),
        ('sync_tolerance', -1),
        ('sync_tolerance', 2.0),
        ('stereo', 3),
        ('rotate', 45),
    ],
)
def test_a_bad_parameter_is_named(rig, name, value):
    with pytest.raises(InputError, match=name):
        DensityCounterNode(**rig.options({name: value}))


@pytest.mark.parametrize('stop', [signal.SIGINT, signal.SIGTERM])
def test_vision_runs_on_one_model_and_exits_cleanly(rig, counter, frames, stop):
    vision = rig.launch('vision', count_model=counter)
    counts = rig.listen(Count, 'count')
    rig.stereo()(frames[0], 1)
    assert seconds(counts.next()) == 1
    assert rig.status('place_classifier')['level'] == DiagnosticStatus.OK
    vision.send_signal(stop)
    vision.send_signal(signal.SIGINT)
    log, _ = vision.communicate(timeout=20)
    assert vision.returncode == 0, log
    assert 'Traceback' not in log


def test_a_missing_model_ends_the_process_with_one_message(rig, tmp_path):
    process = rig.launch('place_classifier', model=tmp_path / 'absent.model')
    log, _ = process.communicate(timeout=60)
    assert process.returncode == 2
    (line,) = log.splitlines()
    assert 'absent.model' in line
