"""Train a counter once, or without `data` serve the train_counter action."""

from pathlib import Path

from launch.launch_description_sources.python_launch_file_utilities import (
    load_python_launch_file_as_module,
)

shared = load_python_launch_file_as_module(str(Path(__file__).resolve().with_name('processes.py')))

ARGUMENTS = {
    'data': (str, 'Folder of images with their dots.'),
    'output': (str, 'The model file to write.'),
    'validation': (str, 'Folder on which to choose the regularisation.'),
    'label': (str, "Which of the annotation tool's classes to count."),
    'features': (str, 'auto (the default), dinov2, forest, cnn or sift.'),
    'rotate': (int, 'Degrees clockwise that turn the images upright: 90, 180 or 270.'),
    'side_by_side': (bool, 'Each image holds both views.'),
}


def start(processes):
    return [processes.node('trainer', processes.pick(*ARGUMENTS))]


def generate_launch_description():
    return shared.describe(ARGUMENTS, 'trainer.yaml', start)
