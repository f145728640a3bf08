"""Classify rooms and count objects from a live camera, or from `ros2 bag play`."""

from itertools import product
from pathlib import Path

from launch.launch_description_sources.python_launch_file_utilities import (
    load_python_launch_file_as_module,
)

shared = load_python_launch_file_as_module(str(Path(__file__).resolve().with_name('processes.py')))

STREAMS = 'left', 'right', 'depth'
ARGUMENTS = {
    **shared.MODEL_ARGUMENTS,
    'count_model': (str, 'Model files for counting, with commas between them.'),
    **shared.CAMERA_ARGUMENTS,
    'camera': (str, 'Namespace of left/image_raw and the rest. Commas separate several cameras.'),
    'left': (str, 'The left, or only, image topic of each camera.'),
    'right': (str, 'The right image topic of each camera.'),
    'depth': (str, 'The topic of depth that is registered to the left image, of each camera.'),
    'depth_unit': (float, 'Metres in one step of the depth (default: 0.001 for 16 bits).'),
    'image_transport': (str, 'raw (the default) or compressed.'),
    'use_sim_time': (bool, 'Follow /clock, as `ros2 bag play --clock` publishes it.'),
    **shared.MAPPING_ARGUMENTS,
    'detections': (str, "The topic of your own detector's results, for room_mapper."),
    'classes': (str, "That detector's classes to map, with commas between them (default all)."),
    'mount': (str, "The left camera on the robot, if TF lacks it: 'x y z roll pitch yaw'."),
    'clock_offset': (float, "Seconds to add to the camera's stamps to get the time of TF."),
    'rviz': (bool, 'Show the results in rviz2.'),
    'frame': (str, "rviz's fixed frame: the frame_id of the left image (default camera)."),
    'global_tf': (bool, "Have rviz read /tf, and not the tf of the robot's namespace."),
}
COUNTER_TOPICS = (
    'count',
    'count/marker',
    'detections',
    'density',
    'density/overlay',
    'density/points',
    'density/plane',
)
"""Each further counter publishes these under its own name. All share density/sighting."""


def cameras(processes):
    """The remappings of each camera's image topics."""
    topics = {
        stream: processes.listed(stream)
        or [str(Path(camera, stream, 'image_raw')) for camera in processes.listed('camera')]
        for stream in STREAMS
    }
    number = max(1, *map(len, topics.values()))
    if any(0 < len(each) < number for each in topics.values()):
        raise ValueError(f'camera, left, right and depth must each name {number} cameras, or none')
    return [
        [
            (f'{stream}/image_raw', each[index])
            for stream, each in topics.items()
            if each and each[index]
        ]
        for index in range(number)
    ]


def start(processes):
    given, counters, views = processes.given, processes.listed('count_model'), cameras(processes)
    camera = processes.pick(
        *shared.CAMERA_ARGUMENTS, 'depth_unit', 'image_transport', 'use_sim_time'
    )
    models = processes.pick(*shared.MODEL_ARGUMENTS)
    if len(views) > 1 and not counters:
        raise ValueError('only counters use several cameras: give count_model')
    if counters:
        models['count_model'] = counters[0]
    actions = []
    if counters or 'place_model' in given or 'detections' not in given:
        # The user's detector may publish on the very topic that the counter would.
        aside = [('detections', '~/detections')] if 'detections' in given else []
        topics = [*views[0], *aside]
        actions.append(processes.node('vision', camera | models, remappings=topics, restart=True))
    for number, (view, model) in enumerate(list(product(views, counters))[1:], 2):
        counter = processes.node(
            'density_counter',
            camera | models | {'model': model},
            name=f'density_counter_{number}',
            remappings=[*view, *((topic, f'~/{topic}') for topic in COUNTER_TOPICS)],
            restart=True,
        )
        actions.append(counter)
    if given.get('mapping'):
        parameters = camera | processes.pick('mount', 'clock_offset')
        if 'classes' in given:
            parameters['classes'] = processes.listed('classes')
        topics = [*views[0], *processes.pick('detections').items()]
        actions.append(
            processes.mapper(parameters, remappings=topics, restart=True, required=False)
        )
    tf = [] if given.get('global_tf') else shared.OWN_TF
    return [*actions, *processes.rviz(given.get('frame'), tf)]


def generate_launch_description():
    return shared.describe(ARGUMENTS, 'vision.yaml', start)
