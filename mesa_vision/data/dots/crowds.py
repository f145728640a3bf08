"""The MATLAB files of crowd data sets. MATLAB calls the first pixel (1, 1)."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.data.dots.marks import Mark, Marks, NotDotsError, check_count
from mesa_vision.data.matlab import read_mat


def read(path: Path) -> list[Marks]:
    """The marks of one image (ShanghaiTech, UCF), of a clip (UCSD) or of all frames (Mall)."""
    variables = read_mat(path)
    frames = variables.get('fgt', variables).get('frame')
    if 'image_info' in variables:
        images: dict[int | None, Any] = {None: variables['image_info']['location']}
    elif 'annPoints' in variables:
        images = {None: variables['annPoints']}
    elif isinstance(frames, dict | list):
        frames = [frames] if isinstance(frames, dict) else frames
        images = {number: frame['loc'] for number, frame in enumerate(frames, 1)}
    else:
        raise NotDotsError(f'{path}: has no dots in image_info, annPoints, frame or fgt.frame')
    check_count(path, sum(len(np.atleast_2d(locations)) for locations in images.values()))
    clip = path.stem.partition('frame_full')[0] if 'frame_full' in path.stem else ''
    return [Marks(_marks(rows), frame=number, clip=clip) for number, rows in images.items()]


def _marks(locations: Any) -> list[Mark]:
    if not np.size(locations):
        return []
    rows = np.atleast_2d(np.asarray(locations, np.float64))
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise ValueError(f'expected a row of x, y for each dot, not an array of {rows.shape}')
    return [Mark(x, y) for x, y in (rows[:, :2] - 1).tolist()]
