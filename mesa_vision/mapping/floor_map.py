"""An occupancy map, from the files that Nav2 saves or from its message."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.data.documents import read_yaml, reading
from mesa_vision.data.images import read_channels
from mesa_vision.errors import InputError
from mesa_vision.mapping.grid import Array, Grid

_FREE, _OCCUPIED = 0.25, 0.65
_UNEXPLORED = 205
"""The grey that a saved map gives to unexplored cells. A `free_thresh` of 0.25 would free it."""


@dataclass(frozen=True)
class FloorMap:
    """Cells that are neither free nor occupied are unexplored."""

    grid: Grid
    free: Array
    occupied: Array

    def __post_init__(self) -> None:
        if not (0.001 <= self.grid.resolution <= 1 and np.isfinite(self.grid.origin).all()):
            raise InputError(
                f'the resolution must be from 0.001 to 1 m, and the origin finite: '
                f'{self.grid.resolution}, {list(self.grid.origin)}'
            )
        if not self.free.any():
            raise InputError('the map has no free cell')

    @classmethod
    def from_message(cls, msg: Any) -> FloorMap:
        """From a nav_msgs/OccupancyGrid."""
        info, at, turn = msg.info, msg.info.origin.position, msg.info.origin.orientation
        if len(msg.data) != info.height * info.width:
            raise InputError(f'{len(msg.data)} cells do not fill {info.width}×{info.height}')
        shares = np.asarray(msg.data, np.int8).reshape(info.height, info.width) / np.float32(100)
        origin = at.x, at.y, 2 * math.atan2(turn.z, turn.w)
        grid = Grid((info.height, info.width), round(info.resolution, 7), origin)
        return cls(grid, (shares >= 0) & (shares < _FREE), shares > _OCCUPIED)


def read_floor_map(path: Path) -> FloorMap:
    """Read a map's YAML file and the image that it names."""
    if path.suffix.lower() in ('.pgm', '.png', '.bmp'):
        raise InputError(f"{path}: give the map's YAML file, which holds its scale")
    saved = read_yaml(path)
    with reading(path, 'floor map'):
        if not isinstance(saved, dict):
            raise ValueError('it needs `image`, `resolution` and `origin`')
        image, mode = path.parent / saved['image'], saved.get('mode', 'trinary').lower()
        x, y, yaw = map(float, saved['origin'])
        resolution = float(saved['resolution'])
        below = float(saved.get('free_thresh', _FREE))
        above = float(saved.get('occupied_thresh', _OCCUPIED))
        negate = saved.get('negate', '0').lower() in ('1', 'true', 'yes')
        if mode not in ('trinary', 'scale', 'raw'):
            raise ValueError(f'the mode must be trinary, scale or raw, not {mode!r}')
        pixels = np.atleast_3d(read_channels(image))[::-1]
        levels = pixels * np.float32(255 / np.iinfo(pixels.dtype).max)
    grey = levels[..., :3].mean(axis=2) if levels.shape[2] > 2 else levels[..., 0]
    shares = grey / 100 if mode == 'raw' else grey / 255 if negate else 1 - grey / 255
    known = (shares <= 1) & ((grey != _UNEXPLORED) | (mode != 'trinary'))
    if levels.shape[2] in (2, 4):
        known &= levels[..., -1] > 254
    grid = Grid(grey.shape, resolution, (x, y, yaw))
    try:
        return FloorMap(grid, known & (shares < below), known & (shares > above))
    except InputError as error:
        raise InputError(f'{path}: {error}') from error
