import cv2
import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

from benchmarks import figure3
from benchmarks.baselines import density, detection, morphology, regression


def scene(rng, count):
    spots = rng.permutation(25)[:count]
    dots = np.column_stack(np.divmod(spots, 5)) * 14 + 8 + rng.integers(0, 2, (count, 2))
    image = np.zeros((72, 72), np.uint8)
    for dot in dots:
        cv2.circle(image, dot.tolist(), 3, 200, -1)
    return cv2.GaussianBlur(image, (0, 0), 1), dots.astype(float)


@pytest.mark.parametrize('baseline', [regression, detection, morphology, density])
def test_each_baseline_counts_easy_scenes(baseline):
    rng = np.random.default_rng(0)
    images, dots = zip(*(scene(rng, n) for n in (5, 10, 15, 22, 7, 12, 20, 8, 18)))
    results = baseline.evaluate(images, dots, [np.split(np.arange(9), [4, 7])])
    assert tuple(results) == baseline.ROWS
    assert np.max(list(results.values())) < 2.5  # The mean count would be off by 5.


def test_the_papers_program_keeps_weights_from_going_negative():
    # With w = (2, -1), both boxes would be counted exactly.
    rows, counts = np.array([[1.0, 0], [2, 2]]), np.array([2.0, 2])
    program = density.NonNegativeProgram(2, 3)
    program.add(np.vstack([rows, -rows]), np.append(counts, -counts), np.array([0, 1, 0, 1]))
    assert program.solve(100)[0] == pytest.approx([1, 0], abs=1e-3)


def test_one_matching_serves_every_threshold():
    points, dots = np.random.default_rng(0).uniform(0, 30, (2, 40, 2))
    above = np.array([40, 25, 10, 1])
    near = cdist(points, dots) <= detection.MATCH_RADIUS
    matches = [(maximum_bipartite_matching(csr_matrix(near[:n])) >= 0).sum() for n in above]
    expected = above + len(dots) - 2 * np.array(matches)
    np.testing.assert_array_equal(detection.unmatched(points, above, dots), expected)


def test_mesa_alone_tells_local_changes_from_real_ones():
    original, perturbed = figure3.densities()
    table = np.array([figure3.distances(density - original) for density in perturbed.values()])
    assert (table[:3].max(axis=0) < table[3:].min(axis=0)).tolist() == [False, False, True]
