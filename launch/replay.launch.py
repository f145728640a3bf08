"""Play a bag or a sequence through the nodes, print their scores, and exit."""

from pathlib import Path

from launch.launch_description_sources.python_launch_file_utilities import (
    load_python_launch_file_as_module,
)

shared = load_python_launch_file_as_module(str(Path(__file__).resolve().with_name('processes.py')))

REPLAY_ARGUMENTS = {
    'source': (str, 'The bag or sequence to play.'),
    'labels': (str, 'Table of true categories for a bag: start,end,category.'),
    'label_topic': (str, "The bag's string topic of true categories, instead of that table."),
    'dots': (str, 'Folder of dotted frames, exported from the bag.'),
    'output': (str, 'Folder for frames.csv, scores.json, picture.png and index.html.'),
    'left': (str, "The bag's left image topic, where the choice is ambiguous."),
    'right': (str, "The bag's right image topic."),
    'depth': (str, "The bag's topic of registered depth."),
    'rate': (float, 'Frames a second at most (default 0: as fast as the nodes answer).'),
    'frame': (str, "The frame_id of the played images, and rviz's fixed frame (default camera)."),
}
ARGUMENTS = {
    **REPLAY_ARGUMENTS,
    **shared.CAMERA_ARGUMENTS,
    **shared.MAPPING_ARGUMENTS,
    'rviz': (bool, 'Show the results in rviz2.'),
}


def start(processes):
    given = processes.given
    cameras = {**processes.pick(*shared.CAMERA_ARGUMENTS), 'image_transport': 'raw'}
    return [
        processes.node('replay', processes.pick(*REPLAY_ARGUMENTS, 'mapping')),
        processes.node('vision', cameras),
        *processes.mapper(restart=False, required=True),
        *processes.rviz(None if given.get('mapping') else given.get('frame')),
    ]


def generate_launch_description():
    return shared.describe(ARGUMENTS, 'replay.yaml', start)
