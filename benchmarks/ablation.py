"""A forest with its own leaves, with the MESA learner's weights, and with its bias undone too."""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

from benchmarks.measure import print_table, remembered
from benchmarks.protocols import DRAWS, VGG_SIZES, mbm_indices, pick, vgg_indices
from mesa_vision import DensityCounter
from mesa_vision.counting import train
from mesa_vision.counting.encoders.base import Regressor
from mesa_vision.counting.encoders.forest import training

MANY_DRAWS = 20
"""For up to 8 images, where one draw differs much from the next."""


def errors(name, splits, seed):
    """Return the test error at each of the three steps."""
    fit, validation, test = (pick(name, indices) for indices in splits)
    with (
        mock.patch.object(training, 'mesa_weights', wraps=training.mesa_weights) as fits,
        mock.patch.object(train, 'without_bias', wraps=train.without_bias) as unbiasing,
    ):
        counter = DensityCounter('forest', seed=seed).fit(*fit, validation=validation)
    model, learnt = counter.model_, unbiasing.call_args.args[0].regressor
    given = (call.args[1:3] for call in fits.call_args_list)
    colours = model.preparation.colours
    leaves = next(w for w, data in given if not data.burnt_out and data.colours == colours)
    found = []
    for regressor in Regressor(learnt.encoder, leaves), learnt, model.regressor:
        counter.model_ = replace(model, regressor=regressor)
        found.append(-counter.score(*test))
    return found


def rows():
    sets = {
        f'VGG, N = {n}': [
            ('vgg_cells', vgg_indices(n, d), d) for d in range(MANY_DRAWS if n <= 8 else DRAWS)
        ]
        for n in VGG_SIZES
    }
    sets['MBM'] = [('mbm', mbm_indices(draw), draw) for draw in range(DRAWS)]
    for title, runs in sets.items():
        found = [remembered('ablation', f'{title}-{run[2]}', partial(errors, *run)) for run in runs]
        yield title, len(runs), *(f'{np.mean(e):.2f} ± {np.std(e):.2f}' for e in zip(*found))


if __name__ == '__main__':
    print_table(['Data', 'Draws', "The trees' own leaves", 'With MESA', 'And the gain'], rows())
