"""Counting errors on the public sets, through `mesa-vision count train` and `count predict`."""

import argparse
import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, print_table, remembered, run
from benchmarks.protocols import DRAWS, VGG_SIZES, dotted, mbm_indices, vgg_indices
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.settings import FEATURES
from mesa_vision.data.images import image_size, picture_folder

COMMAND = [sys.executable, '-m', 'mesa_vision', 'count']
MALL_MAPS = DATA / 'mall' / 'perspective_roi.mat'


def lay_out(folder, name, indices):
    """Make a folder of some of a set's images, with their dots."""
    folder.mkdir()
    for index in indices:
        each = dotted(name)[index]
        link = folder / each.frame.name
        link.symlink_to((picture_folder(DATA / name) / each.frame.name).resolve())
        labels = each.labels or [''] * len(each.dots)
        lines = (f'{x:g},{y:g},{label}\n' for (x, y), label in zip(each.dots, labels))
        link.with_suffix('.csv').write_text('x,y,label\n' + ''.join(lines))
    return folder


def trial(name, splits, options):
    """Train on the first split, validate on the second and test on the third."""
    with tempfile.TemporaryDirectory() as scratch:
        parts = ('fit', 'validation', 'test')
        fit, validation, test = (lay_out(Path(scratch, p), name, s) for p, s in zip(parts, splits))
        path = Path(scratch, 'model')
        seconds, peak, _ = run(
            [*COMMAND, 'train', fit, '--validation', validation, '-o', path, *options]
        )
        table = csv.DictReader(run([*COMMAND, 'predict', path, test])[2].splitlines())
        counts, model = (
            {row['image']: float(row['count']) for row in table},
            DensityModel.load(path),
        )
        errors = [
            counts[each.frame.name] - model.truth(each.dots, image_size(test / each.frame.name))[1]
            for each in (dotted(name)[index] for index in splits[2])
        ]
    regularisation = model.training['regularisation']
    return {'mae': np.abs(errors).mean(), 'seconds': seconds, 'peak': peak, 'λ': regularisation}


def experiments(sets, draws):
    """Give each row's title, data set, splits for each draw, and options."""
    for n in VGG_SIZES:
        if 'vgg' in sets or f'vgg{n}' in sets:
            yield f'VGG, N = {n}', 'vgg_cells', [vgg_indices(n, d) for d in range(draws)], []
    if 'mbm' in sets:
        yield 'MBM', 'mbm', [mbm_indices(d) for d in range(draws)], []
    if 'mall' in sets:
        options = ['--video', '--roi', MALL_MAPS, '--perspective', MALL_MAPS]
        yield 'Mall', 'mall', [(range(720), range(720, 800), range(800, 1000))], options


def rows(features, sets, draws):
    for title, name, splits, options in experiments(sets, draws):
        results = []
        for draw, split in enumerate(splits):
            every = [*options, '--features', features, '--seed', draw]
            key = f'{features}-{name}-{len(split[0])}-{draw}'
            results.append(remembered('counting', key, lambda a=(name, split, every): trial(*a)))
        errors, seconds, peaks = ([r[key] for r in results] for key in ('mae', 'seconds', 'peak'))
        error = f'{np.mean(errors):.2f} ± {np.std(errors):.2f}'
        yield features, title, len(errors), error, f'{np.median(seconds):.1f}', f'{max(peaks):.0f}'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--features', choices=FEATURES, default='forest')
    parser.add_argument('--draws', type=int, default=DRAWS)
    parser.add_argument('--sets', nargs='+', default=['vgg', 'mbm', 'mall'], help='vggN for one N')
    args = parser.parse_args()
    header = ['Features', 'Data', 'Draws', 'Error', 'Training, s', 'Peak, MB']
    print_table(header, rows(args.features, args.sets, args.draws))


if __name__ == '__main__':
    main()
