"""The `cnn` counter on public data, with and without its teacher and its MESA weights."""

import argparse
import resource
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.measure import DATA, OUT, print_table, remembered
from benchmarks.protocols import dotted, mbm_indices, vgg_indices
from mesa_vision.camera.frame import Frame
from mesa_vision.counting.mesa.distance import worst_signs
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.images import read_image

SETS = 'crowds', 'mall', 'pears', 'rebar', 'mall_walk', 'robot_views', 'vgg', 'mbm'
VARIANTS = 'default', 'untaught', 'mesa-loss'


def parts(name, draw):
    """Return the images to fit on, to validate on, to use without their dots, and to test on."""
    if name in ('vgg', 'mbm'):
        images = dotted('vgg_cells' if name == 'vgg' else name)
        splits = vgg_indices(32, draw) if name == 'vgg' else mbm_indices(draw)
        fit, validation, test = ([images[k] for k in split] for split in splits)
        return fit, validation, [], test
    if name == 'mall':
        images = dotted(name)
        return images[:800:50], [], [images[k] for k in range(800) if k % 50], images[800:1000]
    images, dotted_images = dotted(f'{name}/train'), 32 if name == 'robot_views' else 16
    return images[:dotted_images], [], images[dotted_images:], dotted(f'{name}/test')


def with_mesa_loss(loss):
    """Add each crop's MESA distance to a loss. Its subgradient marks the worst box."""

    def both(density, truth):
        residuals = (density - truth).flatten(0, 1)
        signs = np.array([worst_signs(r, len(r))[0] for r in residuals.detach().cpu().numpy()])
        return loss(density, truth) + (residuals * residuals.new_tensor(signs)).sum()

    return both


def trained(name, variant='default', draw=0):
    """Return a counter, with its CPU seconds and the weights that its MESA learner started from."""
    key = f'{name}-{variant}-{draw}'
    path = OUT / 'fast_counter' / f'{key}.model'

    def train():
        from mesa_vision.counting.encoders.cnn import network, training

        fit, validation, others, _ = parts(name, draw)
        frames = [each.frame for each in others]
        for file in sorted((DATA / name / 'unlabelled').glob('*.jpg')):
            frames.append(Frame(lambda file=file: read_image(file), name=file.name))
        loss = with_mesa_loss(network.poisson_loss) if variant == 'mesa-loss' else None
        start = time.process_time()
        with (
            patch.object(network, 'poisson_loss', loss or network.poisson_loss),
            patch.object(training, 'mesa_weights', wraps=training.mesa_weights) as learner,
        ):
            model = train_counter(
                [fit],
                [validation] if validation else None,
                Settings(features='cnn', seed=draw),
                unlabelled=frames if variant == 'default' else (),
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        model.save(path)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return time.process_time() - start, peak, learner.call_args.args[1].tolist()

    seconds, peak, first_weights = remembered('fast_counter', key, train)
    return DensityModel.load(path), seconds, peak, np.array(first_weights, np.float32)


def row(name, variant, draw, on):
    model, seconds, peak, first_weights = trained(name, variant, draw)
    _, validation, others, test = parts(name, draw)
    images = test if on == 'test' else validation or others[:: 1 + len(others) // 100]
    truths = np.array([len(each.dots) for each in images])

    def counted(weights):
        stream = replace(model, regressor=model.regressor._replace(weights=weights)).stream()
        counts = [stream.update(each.frame) for each in images]
        return counts, np.array([count.total for count in counts]) - truths

    counts, errors = counted(model.regressor.weights)
    before = abs(counted(first_weights)[1]).mean()
    inside = np.mean([count.low <= truth <= count.high for count, truth in zip(counts, truths)])
    familiar = np.mean([count.status == 'ok' for count in counts])
    figures = abs(errors).mean(), errors.mean(), before, model.validation['mae']
    return (
        *(name, variant, draw, model.training['view']),
        *(f'{figure:.2f}' for figure in figures),
        *(f'{inside:.0%}', f'{familiar:.0%}', f'{seconds:.0f}', f'{peak:.0f}'),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--sets', nargs='+', choices=SETS, default=SETS)
    parser.add_argument('--variants', nargs='+', choices=VARIANTS, default=['default'])
    parser.add_argument('--draws', type=int, default=1)
    parser.add_argument(
        '--on',
        choices=('test', 'train'),
        default='test',
        help='train: score the training images whose dots were not used, to choose settings',
    )
    args = parser.parse_args()
    header = ['Data', 'Variant', 'Draw', 'Network', 'Error', 'Bias', 'Before MESA']
    header += ['Printed', 'Inside', 'ok', 'CPU, s', 'Peak so far, MB']
    jobs = ((s, v, d) for s in args.sets for v in args.variants for d in range(args.draws))
    print_table(header, (row(*job, args.on) for job in jobs))


if __name__ == '__main__':
    main()
