"""The figures by which a counter is judged, in validation and in evaluation alike."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def count_errors(
    counts: Sequence[float], truths: Sequence[float], distances: Sequence[float]
) -> dict[str, float]:
    """Return the mean absolute, root-mean-square and mean errors, and the mean MESA distance."""
    errors = np.subtract(counts, truths)
    return {
        'images': len(errors),
        'mae': float(np.abs(errors).mean()),
        'rmse': float(np.sqrt(np.square(errors).mean())),
        'bias': float(errors.mean()),
        'mesa': float(np.mean(distances)),
    }
