"""Replay through running nodes gives what the command line gives."""

import csv
import json
import shutil
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from blobs import write_two_classes
from rig import points_of
from sensor_msgs.msg import PointCloud2

from mesa_vision.camera.frame import Frame
from mesa_vision.cli.main import main
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.errors import InputError
from mesa_vision.nodes import running_nodes
from mesa_vision.nodes.density_counter import DensityCounterNode
from mesa_vision.nodes.replay import Replay


def command(*words):
    assert main([str(word) for word in words]) == 0


def rows(path, *columns):
    with open(path) as file:
        return [[row[column] for column in columns] for row in csv.DictReader(file)]


def numbers(path, column):
    return [float(cell) for (cell,) in rows(path, column)]


def replay_in_processes(rig, vision, **parameters):
    rig.launch('vision', **vision)
    process = rig.launch('replay', **parameters)
    log, _ = process.communicate(timeout=300)
    assert process.returncode == 0, log
    return log


@pytest.fixture
def replay(rig, monkeypatch, tmp_path):
    """Replay in this process, to nodes that run already. Its output is tmp_path/out."""
    monkeypatch.setattr(running_nodes, 'GRACE', 0)

    def play(**parameters):
        node = Replay(**rig.options({'output': tmp_path / 'out', **parameters}))
        rig.spin(node)
        return node.play()

    return play


def test_from_a_bag_to_dots_to_a_model_and_back(rig, world, places, tmp_path):
    export, model, out = tmp_path / 'export', tmp_path / 'own.model', tmp_path / 'out'
    command('export', world.bag, '-o', export, '--frames', 6)
    for image in (export / 'left').iterdir():
        shutil.copy(world.dots / f'{image.stem}.csv', export / 'left')
    command('count', 'train', export, '--stereo', '--features', 'forest', '-o', model)

    models = {'place_model': places, 'count_model': model, 'temporal': True}
    truth = {'labels': world.labels, 'dots': export}
    log = replay_in_processes(rig, models, source=world.bag, output=out, **truth)

    command('count', 'evaluate', model, world.bag, '--dots', export, '--json', tmp_path / 'c')
    command(
        'place', 'evaluate', places, world.bag, '--labels', world.labels, '--json', tmp_path / 'p'
    )
    scores, counting, rooms = (
        json.loads(path.read_text())
        for path in (out / 'scores.json', tmp_path / 'c', tmp_path / 'p')
    )
    assert (scores['frames'], scores['missing'], scores['images']) == (12, 0, 6)
    for key in 'mae', 'rmse', 'bias', 'mesa', 'precision', 'recall':
        assert scores[key] == pytest.approx(counting[key])
    assert scores['task2'] == rooms['task2']
    assert f'mae {counting["mae"]:.2f}' in log
    assert 'Replay through the nodes' in (out / 'index.html').read_text()


def test_real_frames_get_the_command_lines_counts_and_labels(rig, public_data, tmp_path):
    cells, rooms, mixed = (tmp_path / name for name in ('cells', 'rooms', 'mixed'))
    scenes = sorted(path for path in (public_data / 'scene15/train').iterdir() if path.is_dir())[:3]
    for scene in scenes:
        (rooms / scene.name).mkdir(parents=True)
        for image in sorted(scene.iterdir())[:6]:
            shutil.copy(image, rooms / scene.name)
    cells.mkdir()
    for file in (public_data / 'vgg_cells').glob('00[1-3]*.png'):
        shutil.copy(file, cells)
    mixed.mkdir()
    unseen = [sorted(scene.iterdir())[-1] for scene in scenes]
    for image in *unseen, *(public_data / 'vgg_cells').glob('10[1-3]cell.png'):
        shutil.copy(image, mixed / f'{image.parent.name}_{image.name}')
    counter, places = tmp_path / 'cells.model', tmp_path / 'rooms.model'
    command('count', 'train', cells, '--features', 'forest', '-o', counter)
    command('place', 'train', rooms, '-o', places)
    command('count', 'predict', counter, mixed, '--csv', tmp_path / 'counts.csv')
    command('place', 'predict', places, mixed, '--csv', tmp_path / 'labels.csv')

    models = {'place_model': places, 'count_model': counter}
    replay_in_processes(rig, models, source=mixed, output=tmp_path / 'out')

    table = tmp_path / 'out/frames.csv'
    assert rows(table, 'image', 'label') == rows(tmp_path / 'labels.csv', 'image', 'label')
    assert {scene.name for scene in scenes} & {label for (label,) in rows(table, 'label')}
    for column, file in ('confidence', 'labels.csv'), ('count', 'counts.csv'):
        assert numbers(table, column) == pytest.approx(numbers(tmp_path / file, column), abs=1e-3)
    assert max(numbers(table, 'count')) > 70


def test_a_slow_model_misses_none_of_50_frames(rig, replay, counter, frames, tmp_path):
    class Slow(DensityCounterNode):
        def process(self, *arguments):
            time.sleep(0.03)
            super().process(*arguments)

    bag = tmp_path / 'bag'
    write_bag(bag, (replace(frames[i % 12], stamp_ns=i * 1_000_000) for i in range(50)))
    rig.spin(Slow(**rig.options({'model': counter})))
    replay(source=bag)
    command('count', 'predict', counter, bag, '--csv', tmp_path / 'counts.csv')
    columns = 'image', 'stamp', 'count'
    assert len(rows(tmp_path / 'out/frames.csv')) == 50
    assert rows(tmp_path / 'out/frames.csv', *columns) == rows(tmp_path / 'counts.csv', *columns)


def test_frames_without_a_result_keep_their_rows(rig, replay, counter, frames, tmp_path):
    class Picky(DensityCounterNode):
        def process(self, stream, shot):
            if shot.frame.stamp == 2:
                raise InputError('not this one')
            if shot.frame.stamp != 3:
                super().process(stream, shot)

    write_bag(tmp_path / 'bag', (replace(frames[0], stamp_ns=i * 10**9) for i in range(1, 5)))
    rig.spin(Picky(**rig.options({'model': counter})))
    assert replay(source=tmp_path / 'bag', timeout=3).missing == 2
    table = rows(tmp_path / 'out/frames.csv', 'count', 'problem')
    assert table[1:3] == [['', 'not this one'], ['', 'no answer within 3 s']]
    assert table[0] == table[3] != ['', '']


def test_a_relative_model_and_a_turned_camera(rig, replay, counter, frames, tmp_path, monkeypatch):
    write_bag(tmp_path / 'bag', [Frame.of(np.rot90(frames[0].left()), stamp_ns=10**9)])
    command('export', tmp_path / 'bag', '-o', tmp_path / 'dots', '--rotate', 90)
    for image in (tmp_path / 'dots').rglob('*.png'):
        image.with_suffix('.csv').write_text('x,y\n150,10\n')
    monkeypatch.chdir(counter.parent)
    rig.counter(counter.name, rotate=90)
    monkeypatch.chdir(tmp_path)
    replay(source='bag', dots='dots')
    command('count', 'predict', counter, 'bag', '--rotate', 90, '--csv', 'counts.csv')
    columns = 'count', 'low', 'high', 'status'
    assert rows('out/frames.csv', *columns) == rows('counts.csv', *columns)
    assert numbers('out/frames.csv', 'true_count') == [1]


@pytest.mark.parametrize('camera', ['rgbd', 'side_by_side'])
def test_other_cameras_reach_the_nodes(rig, replay, counter, frames, tmp_path, camera):
    frame, joined = frames[0], camera == 'side_by_side'
    if joined:
        recorded = replace(frame, left=lambda: np.hstack([frame.left(), frame.right()]), right=None)
    else:
        recorded = replace(frame, right=None, depth=lambda: np.full((120, 160), 2, np.float32))
    write_bag(tmp_path / 'bag', [recorded])
    rig.counter(counter, side_by_side=joined)
    clouds = rig.listen(PointCloud2, 'density/points')
    replay(source=tmp_path / 'bag')
    alone = DensityModel.load(counter).stream().update(frame).total
    assert numbers(tmp_path / 'out/frames.csv', 'count') == pytest.approx([alone], abs=1e-3)
    assert joined or points_of(clouds.next())['z'] == pytest.approx(2)


def test_a_frame_that_shows_nothing_is_no_failure(rig, trained, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(running_nodes, 'GRACE', 0)
    black = Frame.of(np.zeros_like(frames[0].left())).left
    write_bag(tmp_path / 'bag', [replace(frames[0], left=black, right=black)])
    node = Replay(**rig.options({'source': tmp_path / 'bag', 'output': tmp_path / 'out'}))
    rig.counter(trained('count', '--stereo'))
    rig.spin(node)
    assert (node.play().missing, node.failed) == (1, 0)
    assert rows(tmp_path / 'out/frames.csv', 'count', 'status') == [['', 'no_view']]


def test_a_second_replay_starts_with_a_fresh_filter(rig, replay, places, frames, tmp_path):
    answers, left = rig.classifier(places, temporal=True), rig.camera('left')
    left.send(frames[3], frames[0].stamp - 0.2)
    answers.next()
    write_bag(tmp_path / 'bag', [replace(frames[6], stamp_ns=frames[0].stamp_ns)])
    replay(source=tmp_path / 'bag')
    command('place', 'predict', places, tmp_path / 'bag', '--csv', tmp_path / 'alone.csv')
    alone = numbers(tmp_path / 'alone.csv', 'confidence')
    assert numbers(tmp_path / 'out/frames.csv', 'confidence') == pytest.approx(alone, abs=1e-3)


def test_ground_truth_needs_its_node(rig, replay, world, counter):
    rig.counter(counter)
    with pytest.raises(InputError, match='no place_classifier'):
        replay(source=world.bag, labels=world.labels, startup_timeout=1)


def test_replay_will_not_play_to_nodes_that_serve_a_live_camera(
    rig, replay, world, counter, frames
):
    rig.counter(counter)
    left, stop = rig.camera('left'), threading.Event()

    def drive():
        while not stop.wait(0.1):
            left.send(frames[0], time.time())

    driver = threading.Thread(target=drive)
    driver.start()
    rig.stack.callback(driver.join)
    rig.stack.callback(stop.set)
    with pytest.raises(InputError, match='a camera is publishing'):
        replay(source=world.bag)


def test_classes_come_through_the_topics_as_through_the_commands(rig, replay, tmp_path):
    data, model = write_two_classes(tmp_path / 'data', [(3, 9), (10, 2), (6, 6)]), tmp_path / 'm'
    command('count', 'train', data, '--features=forest', '-o', model)
    command('count', 'predict', model, data, '--csv', tmp_path / 'counts.csv')
    command('count', 'evaluate', model, data, '--json', tmp_path / 'scores.json')
    rig.counter(model)
    played = replay(source=data, dots=data).scores()['classes']
    for name, scores in json.loads((tmp_path / 'scores.json').read_text())['classes'].items():
        assert played[name] == pytest.approx(scores | {'mesa': None})
    columns = 'count', 'count_red', 'low_red', 'high_green'
    assert rows(tmp_path / 'out/frames.csv', *columns) == rows(tmp_path / 'counts.csv', *columns)
