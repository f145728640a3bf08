"""The nodes under a stereo or an RGB-D camera: rate, latency, overload and a long bad day.

python -m benchmarks.topics [--rows ROW...] [--seconds S] [--counter C] [--pairs N] [--plain-driver]
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import rclpy
from mesa_vision.msg import Count, Place, Sighting
from sensor_msgs.msg import Image, PointCloud2
from std_srvs.srv import SetBool
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import Marker

from benchmarks import robot_models
from benchmarks.measure import DATA, print_table, seconds
from benchmarks.robot_camera import RobotCamera
from mesa_vision.camera.frame import Frame
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.settings import FEATURES
from mesa_vision.data.images import read_image
from mesa_vision.demo.private_ros import keep_ros_private, node_command, running
from mesa_vision.nodes.process import spinning, use_large_image_profile
from mesa_vision.nodes.running_nodes import NODES, call
from mesa_vision.places.model import PlaceModel

RESULTS = {'place': Place, 'count': Count}
RVIZ = {
    'detections': Detection2DArray,
    'density': Image,
    'density/overlay': Image,
    'density/points': PointCloud2,
    'count/marker': Marker,
    'place/marker': Marker,
}
SOAK_RATE = 100
LEAD_IN = 40
"""Frames that are not timed. The nodes judge the camera's rate by this many."""
QUIET = '--log-level', 'error'


@contextmanager
def robot(processes, frames, topics, poses=()):
    """The nodes, and a camera that they have all answered once."""
    with ExitStack() as stack:
        started = [stack.enter_context(running(node_command(*p, *QUIET))) for p in processes]
        camera = RobotCamera(frames, topics, poses)
        stack.enter_context(spinning(camera))
        camera.warm_up()
        yield camera, [psutil.Process(process.pid) for process in started]


def vision(counter):
    return [('vision', {'place_model': robot_models.tower(), 'count_model': counter})]


def apart():
    return [
        ('place_classifier', {'model': robot_models.tower()}),
        ('density_counter', {'model': robot_models.mall()}),
    ]


def stream(processes, rate, duration, topics=RESULTS, stereo=True, walk=None):
    frames, poses = walk or (robot_models.mall_pairs(), ())
    frames = [frame if stereo else replace(frame, right=None) for frame in frames]
    with robot(processes, frames, topics, poses) as (camera, nodes):
        for _ in paced(LEAD_IN, rate):
            camera.send()
        before = cpu_seconds(nodes)
        stamps = [camera.send() for _ in paced(round(rate * duration), rate)]
        cores = (cpu_seconds(nodes) - before) / duration
        time.sleep(4)  # DDS may resend the last pair after 3 s.
        megabytes = sum(node.memory_info().rss for node in nodes) / 2**20
        return rate, *delivery(camera, stamps), f'{cores:.2f}', f'{megabytes:.0f}'


def mapping(counter, rate, duration):
    """Both nodes see an RGB-D walk, and room_mapper fuses the counts.

    `counter` is an encoder, which is trained once on the walk's discs, or else a model file.
    """
    model = robot_models.kitchen(counter) if counter in FEATURES else Path(counter).resolve()
    with tempfile.TemporaryDirectory() as folder:
        processes = [*vision(model), ('room_mapper', {'output': folder})]
        topics = RESULTS | {'density/sighting': Sighting}
        row = stream(processes, rate, duration, topics, walk=robot_models.kitchen_walk())
        rooms = json.loads(Path(folder, 'rooms.json').read_text())['rooms']
    if not any(room['count'] and not room['lower_bound'] for room in rooms):
        print('room_mapper fused no counts, so the next row flatters it', file=sys.stderr)
    return counter, *row


def delivery(camera, stamps):
    """For places, then for the counter's worst topic: the share dropped, and the latencies."""
    for topics in ['place'], set(camera.topics) - {'place', 'place/marker'}:
        latencies = [camera.latencies(topic, stamps) for topic in topics]
        worst = np.max([np.percentile(each, [50, 95, 100]) for each in latencies], axis=0)
        yield f'{1 - min(map(len, latencies)) / len(stamps):.1%}'
        yield ', '.join(f'{1000 * value:.0f}' for value in worst)


def paced(count, rate):
    start = time.monotonic()
    for index in range(count):
        time.sleep(max(0, start + index / rate - time.monotonic()))
        yield index


def cpu_seconds(nodes):
    return sum(sum(node.cpu_times()[:2]) for node in nodes)


def forest(rate, duration, **options):
    return stream(vision(robot_models.mall()), rate, duration, **options)


def every_output(duration):
    return stream(vision(robot_models.mall(stereo=True)), 5, duration, RESULTS | RVIZ)


STREAMS = {
    'forest-10': ('Forest', partial(forest, 10)),
    'forest-20': ('Forest', partial(forest, 20)),
    'one-camera': ('Forest, one camera', partial(forest, 20, stereo=False)),
    'two-processes': ('Forest, two processes', lambda duration: stream(apart(), 10, duration)),
    'rviz': ('Forest, depth and every rviz output', every_output),
    'dinov2': (
        '`dinov2`',
        lambda duration: stream(vision(robot_models.mall('dinov2')), 10, duration),
    ),
}
RGBD_RATES = {'rgbd-15': 15, 'rgbd-30': 30}


def paused(duration):
    """The CPU that both nodes take after `~/enable` false, while the camera goes on."""
    with robot(vision(robot_models.mall()), robot_models.mall_pairs(), RESULTS) as (camera, nodes):
        for name in NODES.values():
            assert call(camera, SetBool, f'{name}/enable', SetBool.Request(data=False)).success
        before = cpu_seconds(nodes)
        for _ in paced(round(10 * duration), 10):
            camera.send()
        return f'{(cpu_seconds(nodes) - before) / duration:.3f}'


def small():
    """One image at a time: the time through topics beside the model's own."""
    cells = Frame.of(read_image(DATA / 'vgg_cells/101cell.png'))
    room = Frame.of(read_image(next((DATA / 'tower/test').rglob('*.jpg'))))
    counter, places = robot_models.cells(), robot_models.tower()
    for name, topic, frame, path, work in [
        ('density_counter', 'count', cells, counter, DensityModel.load(counter).stream().update),
        ('place_classifier', 'place', room, places, PlaceModel.load(places).stream().update),
    ]:
        own = seconds(lambda work=work, frame=frame: work(frame), repeats=30)
        with robot([(name, {'model': path})], [frame], {topic: RESULTS[topic]}) as (camera, _):
            stamps = [camera.send() for _ in paced(60, 10)]
            time.sleep(0.5)
            latencies = np.percentile(camera.latencies(topic, stamps), [50, 95])
        size = '{1}×{0}'.format(*frame.left().shape)
        yield name, size, *(f'{1000 * value:.1f}' for value in (own, *latencies))


def soak(pairs):
    """Each 1000 pairs hold 20 malformed ones, a restart of the driver and a jump back in time."""
    with robot(vision(robot_models.mall()), robot_models.mall_pairs(), RESULTS) as (camera, nodes):
        (node,), megabytes, start = nodes, [], time.monotonic()
        for thousand in range(0, pairs, 1000):
            for index in paced(min(1000, pairs - thousand), SOAK_RATE):
                camera.offset_ns -= 60 * 10**9 * (index == 500)
                camera.send(damaged=index % 50 == 25)
                if index % 20 == 0:
                    megabytes.append(node.memory_info().rss / 2**20)
            camera.restart()
        end = time.monotonic()
        camera.warm_up()
        arrivals = [sorted(camera.arrivals[topic].values()) for topic in RESULTS]
        times = [[start, *(t for t in each if start < t < end), end] for each in arrivals]
        tenths = np.array_split(megabytes, 10)
        growth = np.median(tenths[-1]) / np.median(tenths[1]) - 1
        return (
            pairs,
            ' and '.join(str(len(each) - 2) for each in times),
            f'{max(np.diff(each).max() for each in times):.2f}',
            f'{max(megabytes):.0f}',
            f'{growth:+.1%}',
        )


def main():
    rows = ['small', *STREAMS, *RGBD_RATES, 'paused', 'soak']
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--rows', nargs='+', choices=rows, default=rows)
    parser.add_argument('--seconds', type=float, default=20, help='of each stream')
    parser.add_argument('--counter', default='cnn', help='of the RGB-D rows: an encoder or a file')
    parser.add_argument('--pairs', type=int, default=20_000, help='of the soak')
    parser.add_argument(
        '--plain-driver', action='store_true', help="leave the camera on Fast DDS's defaults"
    )
    args = parser.parse_args()
    keep_ros_private()
    if not args.plain_driver:
        use_large_image_profile()
    rclpy.init(args=['--ros-args', *QUIET])
    if 'small' in args.rows:
        print_table(['Node', 'Image', 'Model alone (ms)', 'Median (ms)', '95% (ms)'], small())
    latency = 'Median, 95%, worst (ms)'
    columns = ['Hz', 'Places dropped', latency, 'Counts dropped', latency, 'Cores', 'MB']
    if streams := [STREAMS[row] for row in args.rows if row in STREAMS]:
        measured = ((name, *measure(args.seconds)) for name, measure in streams)
        print_table(['1360×1024 Bayer stereo', *columns], measured)
    if rates := [RGBD_RATES[row] for row in args.rows if row in RGBD_RATES]:
        measured = (mapping(args.counter, rate, args.seconds) for rate in rates)
        print_table(['640×480 RGB-D and `room_mapper`', *columns], measured)
    if 'paused' in args.rows:
        print_table(['Cores while paused'], [[paused(args.seconds)]])
    if 'soak' in args.rows:
        sent = f'Pairs, at {SOAK_RATE} a second'
        header = [sent, 'Places and counts', 'Longest gap (s)', 'Peak MB', 'Growth after warm-up']
        print_table(header, [soak(args.pairs)])
    rclpy.shutdown()


if __name__ == '__main__':
    main()
