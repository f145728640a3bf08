"""Play a bag or a sequence through the nodes, print their scores, and exit."""

import tempfile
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
    'depth_unit': (float, "Metres in one step of the bag's depth (default: 0.001 for 16 bits)."),
    'force': (bool, 'Replace outputs even if they were edited.'),
    'rate': (float, 'Frames a second at most (default 0: as fast as the nodes answer).'),
    'frame': (str, "The frame_id of the played images, and rviz's fixed frame (default camera)."),
}
ARGUMENTS = {
    **REPLAY_ARGUMENTS,
    **shared.MODEL_ARGUMENTS,
    **shared.CAMERA_ARGUMENTS,
    **shared.MAPPING_ARGUMENTS,
    'rooms': (str, "room_mapper's folder (default: rooms in `output`, or a temporary one)."),
    'rviz': (bool, 'Show the results in rviz2.'),
}
OWN_TOPICS = [*shared.OWN_TF, ('/diagnostics', 'diagnostics')]
"""With these remapped, a replay neither reads nor writes any topic of a running robot."""


def start(processes):
    given = processes.given
    camera = {**processes.pick(*shared.CAMERA_ARGUMENTS), 'image_transport': 'raw'}
    models, played = processes.pick(*shared.MODEL_ARGUMENTS), processes.pick(*REPLAY_ARGUMENTS)
    actions = [
        processes.node('replay', played | processes.pick('mapping'), remappings=OWN_TOPICS),
        processes.node('vision', camera | models, remappings=OWN_TOPICS),
    ]
    if given.get('mapping'):
        # The folder is always named, since a parameter file may name that of the robot's own map.
        if 'rooms' not in given:
            home = given.get('output') or tempfile.mkdtemp(prefix='mesa_vision_replay_')
            given['rooms'] = str(Path(home, 'rooms'))
        actions.append(processes.mapper(camera, remappings=OWN_TOPICS))
    frame = None if given.get('mapping') else given.get('frame')
    return [*actions, *processes.rviz(frame, OWN_TOPICS)]


def generate_launch_description():
    return shared.describe(ARGUMENTS, 'replay.yaml', start, default_namespace='replay')
