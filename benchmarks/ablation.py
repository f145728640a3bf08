"""What the MESA learner adds: a forest's own leaves, then the same forest with its weights."""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

from benchmarks.measure import print_table, remembered
from benchmarks.protocols import DRAWS, VGG_SIZES, mbm_indices, pick, vgg_indices
from mesa_vision import DensityCounter
from mesa_vision.counting import fitting

MANY_DRAWS = 20
"""For up to 8 images, where one draw differs much from the next."""


def errors(name, splits, seed):
    """Return the test error with the encoder's own weights, and with the learner's."""
    fit, validation, test = (pick(name, indices) for indices in splits)
    with mock.patch.object(fitting, 'learner_examples', wraps=fitting.learner_examples) as spy:
        counter = DensityCounter('forest', seed=seed).fit(*fit, validation=validation)
    learnt, model = -counter.score(*test), counter.model_
    own = model.regressor._replace(weights=spy.call_args_list[0].args[2])
    counter.model_ = replace(model, regressor=own, variants={})
    return -counter.score(*test), learnt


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
    print_table(['Data', 'Draws', "The trees' own leaves", 'With MESA'], rows())
