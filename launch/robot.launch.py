"""Classify rooms and count objects from a live camera, or from `ros2 bag play`."""

from pathlib import Path

from launch.launch_description_sources.python_launch_file_utilities import (
    load_python_launch_file_as_module,
)

shared = load_python_launch_file_as_module(str(Path(__file__).resolve().with_name('processes.py')))

ARGUMENTS = {
    **shared.CAMERA_ARGUMENTS,
    'camera': (str, 'Namespace that holds left/image_raw, right/image_raw and depth/image_raw.'),
    'left': (str, 'The left, or only, image topic.'),
    'right': (str, 'The right image topic.'),
    'depth': (str, 'The topic of depth that is registered to the left image.'),
    'image_transport': (str, 'raw (the default) or compressed.'),
    'use_sim_time': (bool, 'Follow /clock, as `ros2 bag play --clock` publishes it.'),
    **shared.MAPPING_ARGUMENTS,
    'rviz': (bool, 'Show the results in rviz2.'),
    'frame': (str, "rviz's fixed frame: the frame_id of the left image (default camera)."),
}


def start(processes):
    given = processes.given
    remappings = [
        (
            f'{stream}/image_raw',
            given.get(stream) or str(Path(given['camera'], stream, 'image_raw')),
        )
        for stream in ('left', 'right', 'depth')
        if stream in given or 'camera' in given
    ]
    parameters = processes.pick(*shared.CAMERA_ARGUMENTS, 'image_transport', 'use_sim_time')
    return [
        processes.node('vision', parameters, remappings=remappings, restart=True),
        *processes.mapper(restart=True, required=False),
        *processes.rviz(given.get('frame')),
    ]


def generate_launch_description():
    return shared.describe(ARGUMENTS, 'vision.yaml', start)
