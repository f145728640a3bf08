"""Counters of pictures from ordinary cameras, also under changes of light and scale."""

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

from benchmarks.counting import COMMAND, lay_out
from benchmarks.measure import OUT, print_table, remembered, run
from benchmarks.protocols import dotted
from mesa_vision import Frame, load
from mesa_vision.counting.trust.familiarity import Familiarity
from mesa_vision.data.dotted import UNNAMED
from mesa_vision.evaluation.counting import match_points

# Each set's folder and indices for training, and the same for testing. None is all of a folder.
SETS = {
    'robot_views': ('robot_views/train', range(32), 'robot_views/test', None),
    'house': ('house/color', 'ending in 5', 'house/color', 'ending in 0, 2 or 7'),
    'mall_walk': ('mall_walk/train', range(16), 'mall_walk/test', None),
    'crowds': ('crowds/train', range(16), 'crowds/test', None),
    'pears': ('pears/train', range(16), 'pears/test', None),
    'rebar': ('rebar/train', range(16), 'rebar/test', None),
    'mall': ('mall', range(0, 800, 50), 'mall', range(800, 1000)),
    'mbm': ('mbm', range(16), 'mbm', range(16, 44)),
    'vgg': ('vgg_cells', range(16), 'vgg_cells', range(100, 200)),
}


def indices(folder, chosen):
    """Return a set's indices. Those of `house` go by the last digit of a frame's number."""
    frames = dotted(folder)
    if isinstance(chosen, str):
        return [k for k, each in enumerate(frames) if Path(each.frame.name).stem[-1] in chosen]
    return range(len(frames)) if chosen is None else chosen


def exposed(gain):
    return lambda image, dots: (cv2.convertScaleAbs(image, alpha=gain), dots)


def resized(factor):
    return lambda image, dots: (
        cv2.resize(
            image, None, None, factor, factor, cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        ),
        dots * factor,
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


@dataclass(frozen=True)
class Counter:
    """A counter of one set, trained by the command line."""

    name: str
    features: str = ''
    """By default, what `auto` takes without PyTorch."""
    seed: int = 0

    @property
    def key(self):
        features = self.features or ('forest' if self.name == 'vgg' else 'dinov2')
        return f'{self.name}-{features}-{self.seed}'

    @cache  # noqa: B019
    def trained(self):
        """Return the model, and the seconds and megabytes that training took."""
        path, (folder, chosen) = OUT / 'photographs' / f'{self.key}.model', SETS[self.name][:2]
        path.parent.mkdir(parents=True, exist_ok=True)

        def train():
            with tempfile.TemporaryDirectory() as scratch:
                data = lay_out(Path(scratch, 'train'), folder, indices(folder, chosen))
                options = ['--features', self.key.split('-')[1], '--seed', self.seed]
                return run([*COMMAND, 'train', data, '-o', path, *options])[:2]

        seconds, peak = remembered('photographs', f'{self.key}-training', train)
        return load(path).model_, seconds, peak

    def counted(self, title='as they are', change=lambda *pair: pair, most=None, ablated=None):
        """Return each test image's result. `ablated` makes another model of the trained one."""

        def compute():
            model = (ablated or replace)(self.trained()[0])
            return [result(model, each, change) for each in held_back(self.name, most)]

        return remembered('photographs', f'{self.key}-{title}', compute)


def held_back(name, most=None):
    """Return a set's dotted test frames: all, or so many that are evenly spread."""
    chosen = indices(*SETS[name][2:])
    return [dotted(SETS[name][2])[k] for k in chosen[:: -(-len(chosen) // (most or len(chosen)))]]


def result(model, each, change):
    """Count a changed frame. Keep what was said of it, the truth, and its familiarity measures."""
    image, dots = change(each.frame.left(), each.dots)
    with mock.patch.object(
        Familiarity, 'judge', autospec=True, side_effect=Familiarity.judge
    ) as spy:
        count = model.stream().update(Frame.of(image))
    classes = {}
    for label, found in count.classes.items() if len(dots) == len(each.dots) else ():
        own = dots[np.array(each.labels or [UNNAMED] * len(dots), str) == label]
        points = [point for point in count.points if point.label == label]
        classes[label] = {
            **{'count': found.total, 'low': found.low, 'high': found.high, 'truth': len(own)},
            **{'points': len(points), 'matched': match_points(points, own, None)},
        }
    return {
        **{'count': count.total, 'low': count.low, 'high': count.high, 'truth': len(dots)},
        **{'status': count.status, 'classes': classes},
        'measures': spy.call_args.args[1] if spy.called else {},
    }


def error(results):
    return np.mean([abs(np.nan_to_num(each['count']) - each['truth']) for each in results])


def holds(result):
    return result['low'] <= result['truth'] <= result['high']


def set_rows(counters):
    """Give a row for each class of one set's counters, which differ in their seeds."""
    models, seconds, peaks = zip(*(counter.trained() for counter in counters))
    for label in models[0].classes:
        draws = [[each['classes'][label] for each in counter.counted()] for counter in counters]
        errors, results = [error(draw) for draw in draws], [r for draw in draws for r in draw]
        usual = models[0].training['mean_counts'][label]
        matched, points, truth = (
            sum(r[k] for r in results) for k in ('matched', 'points', 'truth')
        )
        yield (
            *(counters[0].name, label, ' '.join(m.training.get('view', '') for m in models)),
            f'{np.mean(errors):.2f} ± {np.std(errors):.2f}',
            f'{np.mean([abs(usual - each["truth"]) for each in results]):.2f}',
            f'{np.mean([m.validation["classes"][label]["mae"] for m in models]):.2f}',
            f'{np.mean([holds(each) for each in results]):.0%}',
            f'{np.mean([each["high"] - each["low"] for each in results]):.1f}',
            share(each['low'] >= 1 for each in results if each['truth']),
            share(each['high'] == 0 for each in results if not each['truth']),
            f'{matched / max(points, 1):.2f}, {matched / truth:.2f}',
            f'{np.median(seconds):.0f} s, {max(peaks):.0f} MB',
        )


def share(flags):
    flags = list(flags)
    return f'{np.mean(flags):.0%}' if flags else ''


def change_rows(names, features):
    for name, changes, most in ('mall', MALL_CHANGES, 40), ('vgg', VGG_CHANGES, None):
        for title, change in changes.items() if name in names else ():
            yield name, title, f'{error(Counter(name, features).counted(title, change, most)):.2f}'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--sets', nargs='+', choices=SETS, default=list(SETS))
    parser.add_argument('--features', default='')
    parser.add_argument('--draws', type=int, default=3, help='the number of seeds')
    args = parser.parse_args()
    header = [
        'Data',
        'Class',
        'View',
        'Error',
        'Constant guess',
        'Printed',
        'Truth inside',
        'Width',
    ]
    header += ['Some: `low` ≥ 1', 'None: `high` = 0', 'Precision, recall', 'Training']
    counters = ([Counter(n, args.features, seed) for seed in range(args.draws)] for n in args.sets)
    print_table(header, (row for each in counters for row in set_rows(each)))
    print_table(['Training', 'Test images', 'Error'], change_rows(args.sets, args.features))


if __name__ == '__main__':
    main()
