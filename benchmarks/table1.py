"""Table 1 of Lempitsky and Zisserman (2010): mean absolute errors on the VGG cells."""

import argparse
from functools import partial
from itertools import product

import numpy as np

from benchmarks.baselines import density, detection, morphology, regression
from benchmarks.measure import print_table, remembered
from benchmarks.protocols import DRAWS, VGG_SIZES, pick, vgg_draw, vgg_indices
from mesa_vision.counting.mesa.qp import DenseProgram

BASELINES = {
    'regression': regression,
    'detection': detection,
    'morphology': morphology,
    'as-written': density,
}
# Each undoes one choice that the paper leaves open, to show what it is worth.
DEPARTURES = {
    'wide-bins': ('as written, but with bins of 4 pixels', {'bin_sizes': [4]}),
    'signed': ('as written, but with weights of either sign', {'program': DenseProgram}),
}
DENSITY = {
    'density-count': ('`--features sift`, validated by count', 'count'),
    'density-mesa': ('`--features sift`, validated by MESA', 'mesa'),
}
RUNS = list(product(VGG_SIZES, range(DRAWS)))


def baseline_errors(baseline, **options):
    """Return a baseline's rows, each with the error of every run."""
    splits = [vgg_indices(n, draw) for n, draw in RUNS]
    return baseline.evaluate(*pick('vgg_cells', range(200)), splits, **options)


def density_error(validate_by, n, draw):
    """Return the test error of the product's SIFT counter in one run."""
    from mesa_vision import DensityCounter

    fit, validation, (images, dots) = vgg_draw(n, draw)
    counter = DensityCounter(features='sift', validate_by=validate_by)
    counts = counter.fit(*fit, validation=validation).predict(images)
    return float(np.abs(counts - np.array([len(each) for each in dots])).mean())


def rows(methods):
    """Yield each row's name and the error of every run."""
    for method in methods:
        if method in BASELINES:
            compute = partial(baseline_errors, BASELINES[method])
            yield from remembered('table1', method, compute).items()
        elif method in DEPARTURES:
            name, options = DEPARTURES[method]
            compute = partial(baseline_errors, density, **options)
            yield name, remembered('table1', method, compute)[density.ROWS[1]]
        else:
            name, validate_by = DENSITY[method]
            runs = {f'{method}-{n}-{d}': partial(density_error, validate_by, n, d) for n, d in RUNS}
            yield name, [remembered('table1', key, compute) for key, compute in runs.items()]


def cells(errors):
    """Return the mean and standard deviation over the draws of each N."""
    by_size = np.array(errors, float).reshape(len(VGG_SIZES), DRAWS)
    return ['–' if np.isnan(e).any() else f'{e.mean():.1f} ± {e.std():.1f}' for e in by_size]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    methods = [*BASELINES, *DEPARTURES, *DENSITY]
    parser.add_argument('--rows', nargs='+', choices=methods, default=methods)
    table = ([name, *cells(errors)] for name, errors in rows(parser.parse_args().rows))
    print_table(['Method', *(f'N = {n}' for n in VGG_SIZES)], table)


if __name__ == '__main__':
    main()
