"""Figure 3 of Lempitsky and Zisserman (2010): how three distances react to five perturbations."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchmarks.measure import OUT, print_table
from mesa_vision.counting.mesa.distance import worst_boxes
from mesa_vision.counting.prepare.truth import dot_density

SIDE, SIGMA = 128, 3
DISTANCES = ('per-pixel L1', 'count difference', 'MESA')


def densities(seed=0):
    """Return the density of some generated dots, and its perturbations by name."""
    rng = np.random.default_rng(seed)

    def scatter():
        colonies = rng.uniform(0.2 * SIDE, 0.8 * SIDE, (4, 2))
        return np.clip(np.repeat(colonies, 12, axis=0) + rng.normal(0, 11, (48, 2)), 0, SIDE - 1)

    def density(dots, sigma=SIGMA):
        return dot_density(dots, (SIDE, SIDE), sigma)

    dots = scatter()
    original = density(dots)
    return original, {
        'noise added': original + rng.normal(0, 0.1 * original.max(), original.shape),
        'σ increased': density(dots, 2 * SIGMA),
        'dots jittered': density(dots + rng.normal(0, SIGMA, dots.shape)),
        'dots removed': density(rng.permutation(dots)[: len(dots) // 2]),
        'dots reshuffled': density(scatter()),
    }


def worst_box(difference):
    """Return the box whose sum is the MESA distance."""
    return max(worst_boxes(difference), key=lambda box: abs(box.excess))


def distances(difference):
    """Return the three distances, in objects."""
    return np.abs(difference).sum(), abs(difference.sum()), abs(worst_box(difference).excess)


def draw(original, perturbed, table):
    """Densities above, differences with their worst boxes between, and the distances below."""
    figure = Figure(figsize=(12, 6), layout='constrained')
    axes = figure.subplots(3, 1 + len(perturbed))
    top = original.max()
    for axis, (name, density) in zip(axes[0], {'original': original, **perturbed}.items()):
        axis.imshow(density, vmin=0, vmax=top)
        axis.set_title(name)
    for column, (density, shares) in enumerate(zip(perturbed.values(), table / table.max(0)), 1):
        box = worst_box(density - original)
        corner = box.left - 0.5, box.top - 0.5
        frame = Rectangle(corner, box.right - box.left, box.bottom - box.top, fill=False, lw=1.5)
        axes[1, column].imshow(density - original, cmap='RdBu_r', vmin=-top, vmax=top)
        axes[1, column].add_patch(frame)
        bars = axes[2, column].bar(DISTANCES, shares, color=['C0', 'C1', 'C2'])
        axes[2, column].set(ylim=(0, 1.02), xticks=[], yticks=[0, 1] if column == 1 else [])
    for axis in axes[:2].flat:
        axis.set(xticks=[], yticks=[])
    for axis in axes[1:, 0]:
        axis.set_axis_off()
    axes[1, 0].text(0.5, 0.5, 'difference and\nits worst box', ha='center', va='center')
    axes[2, 0].legend(bars, DISTANCES, loc='center', title='share of its largest', frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--out', type=Path, default=OUT / 'figure3.png')
    path = parser.parse_args().out
    original, perturbed = densities()
    table = np.array([distances(density - original) for density in perturbed.values()])
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(original, perturbed, table).savefig(path, dpi=80)
    rows = ([name, *(f'{value:.1f}' for value in row)] for name, row in zip(perturbed, table))
    print_table(['Perturbation', *DISTANCES], rows)
    print(f'\nThe figure is {path}')


if __name__ == '__main__':
    main()
