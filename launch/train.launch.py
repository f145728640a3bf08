"""Train a counter once, or without `data` serve the train_counter action."""

from pathlib import Path

from launch.launch_description_sources.python_launch_file_utilities import (
    load_python_launch_file_as_module,
)

shared = load_python_launch_file_as_module(str(Path(__file__).resolve().with_name('processes.py')))

ARGUMENTS = {
    'data': (str, 'Folders of images with their dots. Commas separate the items of a list.'),
    'output': (str, 'The model file to write.'),
    'force': (bool, 'Write it even over a file that is not a counter.'),
    'validation': (str, 'Folders on which to choose the regularisation.'),
    'unlabelled': (str, 'Folders, videos or bags without dots, from which cnn learns too.'),
    'label': (str, "Which of the annotation tool's classes to count (default all)."),
    'roi': (str, 'Mask of the part of the image that counts.'),
    'regions': (str, 'File of named regions to count separately.'),
    'perspective': (str, 'Map of weights, larger where the scene is far.'),
    'depth_map': (str, 'Map of depths, squared to give weights.'),
    'stereo': (bool, 'Take depth from each stereo pair or depth image.'),
    'video': (bool, 'The images are consecutive frames of a fixed camera.'),
    'rotate': (int, 'Degrees clockwise that turn the images upright: 90, 180 or 270.'),
    'side_by_side': (bool, 'Each image holds both views.'),
    'features': (str, 'auto (the default), dinov2, forest, cnn or sift.'),
    'solver': (str, 'dense (the default) or osqp.'),
    'object_size': (float, "The objects' typical width in pixels (default 0: estimate it)."),
    'seed': (int, 'For every random choice.'),
    'device': (str, 'Where networks run: auto (the default), cpu, cuda, tensorrt or openvino.'),
}


def start(processes):
    parameters = processes.pick(*ARGUMENTS)
    for name in parameters.keys() & {'data', 'validation', 'unlabelled'}:
        parameters[name] = processes.listed(name)
    return [processes.node('trainer', parameters)]


def generate_launch_description():
    return shared.describe(ARGUMENTS, 'trainer.yaml', start)
