"""The inputs and models of `command_line`. Each is made in the working folder when first named."""

import shutil
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import robot_models
from benchmarks.commands import cost
from benchmarks.measure import DATA
from benchmarks.protocols import dotted
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.images import write_image
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.data.tables import write_table

TILE = 256
TRAINING = {
    'cells.model': 'count train cells_8',
    'mall.model': 'count train mall_5 --features forest',
    'video.model': 'count train mall_5 --features forest --video',
    'dinov2.model': 'count train mall_16 --features dinov2',
    'classes.model': 'count train views_16 --features dinov2',
}


def provided(command):
    """Return a command's arguments, once the inputs that they name exist."""
    for word in command.split():
        name = Path(word).parts[0]
        kind, _, number = Path(name).stem.rpartition('_')
        if Path(name).exists():
            continue
        if name == 'place.model':
            shutil.copy(robot_models.tower(), name)
        elif name in TRAINING:
            cost([*provided(TRAINING[name]), '-o', name])
        elif kind in _MAKERS:
            # Under another name at first, so that an interrupted run leaves no half of it.
            unfinished = Path('unfinished', name)
            shutil.rmtree(unfinished.parent, ignore_errors=True)
            unfinished.parent.mkdir()
            _MAKERS[kind](unfinished, int(number))
            unfinished.rename(name)
    return command.split()


@cache
def _tower():
    return list(read_sequence(DATA / 'tower' / 'test'))


def _link(folder, frames, number):
    """Fill a folder with so many of the frames' files, and return them under their new names."""
    folder.mkdir()
    paths = []
    for index, frame in enumerate(islice(cycle(frames), number)):
        (source,) = frame.left.args
        paths.append(folder / f'{index}{source.suffix}')
        paths[-1].symlink_to(source)
    return paths


def _dotted_folder(name, folder, number):
    images = dotted(name)
    for path, image in zip(_link(folder, [image.frame for image in images], number), cycle(images)):
        write_table(path.with_suffix('.csv'), 'xy', image.dots.tolist())


def _folder_of_classes(folder, number):
    images = read_dotted(DATA / 'robot_views' / 'train')
    for path, image in zip(_link(folder, [image.frame for image in images], number), cycle(images)):
        rows = [(*dot, label) for dot, label in zip(image.dots.tolist(), image.labels)]
        write_table(path.with_suffix('.csv'), ('x', 'y', 'label'), rows)


def _labelled_folder(folder, number):
    paths = _link(folder, [each.frame for each in _tower()], number)
    rows = [(path.name, each.category) for path, each in zip(paths, cycle(_tower()))]
    write_table(folder / 'labels.csv', ('image', 'category'), rows)


def _mosaics(folder, number, rows, columns):
    """Write large dotted images, tiled from the cell images."""
    tiles = cycle((image.frame.left(), image.dots) for image in dotted('vgg_cells'))
    for index in range(number):
        image, dots = np.empty((rows * TILE, columns * TILE, 3), np.uint8), []
        for (row, column), (tile, own) in zip(np.ndindex(rows, columns), tiles):
            image[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE] = tile
            dots += (own + np.multiply((column, row), TILE)).tolist()
        write_image(folder / f'{index}.jpg', image)
        write_table(folder / f'{index}.csv', 'xy', dots)


def _mall_bag(path, number):
    write_bag(path, (replace(image.frame, stamp_ns=None) for image in dotted('mall')[:number]))


def _mall_video(path, number):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*'mp4v'), 10, (640, 480))
    for image in dotted('mall')[:number]:
        video.write(image.frame.left())
    video.release()


_MAKERS = {
    'cells': partial(_dotted_folder, 'vgg_cells'),
    'mall': partial(_dotted_folder, 'mall'),
    'views': _folder_of_classes,
    'mall_bag': _mall_bag,
    'mall_video': _mall_video,
    'tower': _labelled_folder,
    'tower_bag': lambda path, number: write_bag(path, [each.frame for each in _tower()[:number]]),
    'tiles': lambda path, number: _mosaics(path, 8, *{1: (1, 1), 10: (2, 5)}[number]),
    'megapixels': lambda path, number: _mosaics(path, 1, *{10: (12, 13), 100: (40, 39)}[number]),
}
"""By the name before the size, as in `mall_bag_500`."""
