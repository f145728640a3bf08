"""The default counter on pictures from ordinary cameras, and under changes of light and scale."""

import argparse
import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from mesa_vision.workflows.suggest_detector import Detector

from benchmarks.counting import COMMAND, lay_out
from benchmarks.measure import DATA, OUT, print_table, remembered, run
from benchmarks.protocols import dotted
from mesa_vision import load
from mesa_vision.data.images import read_image

MALL_TEST = range(800, 1000)
# Each set's folder and indices for training, and the same for testing. None is all of a folder.
SETS = {
    'crowds': ('crowds/train', range(16), 'crowds/test', None),
    'crowds64': ('crowds/train', range(64), 'crowds/test', None),
    'pears': ('pears/train', range(16), 'pears/test', None),
    'rebar': ('rebar/train', range(16), 'rebar/test', None),
    'mall': ('mall', range(0, 800, 50), 'mall', MALL_TEST),
    'vgg8': ('vgg_cells', range(8), 'vgg_cells', range(100, 200)),
    'vgg': ('vgg_cells', range(16), 'vgg_cells', range(100, 200)),
    'mbm': ('mbm', range(16), 'mbm', range(16, 44)),
}


def exposed(gain):
    return lambda image, dots: (cv2.convertScaleAbs(image, alpha=gain), dots)


def resized(factor):
    return lambda image, dots: (
        cv2.resize(
            image, None, None, factor, factor, cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        ),
        dots,
    )


def zoomed(factor):
    """Zoom about the centre, within a picture of the same size. What lay outside is plain grey."""

    def change(image, dots):
        size = np.array(image.shape[1::-1])
        shift = (1 - factor) * (size - 1) / 2
        source = cv2.GaussianBlur(image, (0, 0), 0.4 / factor) if factor < 1 else image
        matrix, moved = np.column_stack([factor * np.eye(2), shift]), dots * factor + shift
        image = cv2.warpAffine(source, matrix, size.tolist(), borderValue=(128,) * 3)
        return image, moved[((moved >= -0.5) & (moved < size - 0.5)).all(axis=1)]

    return change


MALL_CHANGES = {
    'gain 0.5': exposed(0.5),
    'gain 1.3': exposed(1.3),
    'zoom 0.6': zoomed(0.6),
    'zoom 1.6': zoomed(1.6),
    '9 pixels of sideways blur': lambda image, dots: (cv2.blur(image, (9, 1)), dots),
    'half the resolution': resized(0.5),
    'triple the resolution': resized(3),
}
VGG_CHANGES = {'gain 0.6': exposed(0.6), 'gain 1.25': exposed(1.25)}


@cache
def trained(name):
    """Train with the command line's defaults. Return the counter, the seconds and the megabytes."""
    path = OUT / 'photographs' / f'{name}.model'
    path.parent.mkdir(parents=True, exist_ok=True)

    def train():
        with tempfile.TemporaryDirectory() as scratch:
            folder = lay_out(Path(scratch, 'train'), *SETS[name][:2])
            return run([*COMMAND, 'train', folder, '-o', path])[:2]

    seconds, peak = remembered('photographs', f'{name}-training', train)
    return load(path), seconds, peak


def held_back(name, most=None):
    """Give a set's test images with their dots: all, or so many that are evenly spread."""
    frames, indices = dotted(SETS[name][2]), SETS[name][3]
    indices = range(len(frames)) if indices is None else indices
    for index in indices[:: -(-len(indices) // (most or len(indices)))]:
        yield frames[index].frame.left(), frames[index].dots


def counted(name, title='as they are', change=lambda *pair: pair, most=None):
    """Return each test image's count, interval and status, with the truth."""

    def compute():
        changed = (change(*pair) for pair in held_back(name, most))
        counts = ((trained(name)[0].count(image), len(dots)) for image, dots in changed)
        return [
            {'count': c.total, 'low': c.low, 'high': c.high, 'status': c.status, 'truth': n}
            for c, n in counts
        ]

    return remembered('photographs', f'{name}-{title}', compute)


def error(results):
    return np.mean([abs(np.nan_to_num(each['count']) - each['truth']) for each in results])


def set_rows(names):
    for name in names:
        (counter, seconds, peak), results = trained(name), counted(name)
        training = counter.model_.training
        guess = np.mean([abs(training['mean_count'] - each['truth']) for each in results])
        errors = (f'{e:.2f}' for e in (error(results), guess, counter.validation_['mae']))
        yield name, training['features'], *errors, f'{seconds:.0f}', f'{peak:.0f}'


def change_rows(names):
    for name, changes, most in ('mall', MALL_CHANGES, 40), ('vgg8', VGG_CHANGES, None):
        for title, change in changes.items() if name in names else ():
            yield name, title, f'{error(counted(name, title, change, most)):.2f}'
    if 'mall' in names:
        counts = remembered('photographs', 'mall-nobody', counts_of_nobody)
        figures = f'mean {np.nanmean(counts):.2f}, median {np.nanmedian(counts):.2f}'
        yield 'mall', f'{len(counts)} frames of `tower` that show nobody', figures


def counts_of_nobody():
    """Count those of some frames of another building in which a detector finds no person."""
    detector, frames = Detector('person'), sorted((DATA / 'tower/validation').rglob('*.jpg'))
    empty = (i for i in map(read_image, frames[::5]) if not (detector(i)[:, 4] > 0.5).any())
    return [trained('mall')[0].count(image).total for image in empty]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--sets', nargs='+', choices=SETS, default=list(SETS))
    names = parser.parse_args().sets
    header = ['Training', 'Chosen', 'Error', 'Constant guess', 'Printed', 'Seconds', 'Peak, MB']
    print_table(header, set_rows(names))
    print_table(['Training', 'Test images', 'Error'], change_rows(names))


if __name__ == '__main__':
    main()
