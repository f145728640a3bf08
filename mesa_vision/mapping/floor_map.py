"""An occupancy map, from the files that Nav2 saves or from its message."""

from __future__ import annotations

import math
from dataclasses import dataclass
from os.path import isfile
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_yaml, reading
from mesa_vision.data.images import image_size, read_channels, write_image
from mesa_vision.errors import InputError
from mesa_vision.mapping.grid import Array, Grid

_FREE, _OCCUPIED = 0.25, 0.65
_UNEXPLORED = 205
"""The grey that a saved map gives to unexplored cells. A `free_thresh` of 0.25 would free it."""
_PAINT = 15
"""A grey this close to it is an attempt to match it in a paint program."""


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
        origin = at.x, at.y, float(np.nan_to_num(2 * math.atan2(turn.z, turn.w)))
        grid = Grid((info.height, info.width), round(info.resolution, 7), origin)
        return cls(grid, (shares >= 0) & (shares < _FREE), shares > _OCCUPIED)


def read_floor_map(path: Path) -> FloorMap:
    """Read a map's YAML file and the image that it names."""
    saved, image, grid = _read_description(path)
    with reading(path, 'floor map'):
        mode = saved.get('mode', 'trinary').lower()
        below = float(saved.get('free_thresh', _FREE))
        above = float(saved.get('occupied_thresh', _OCCUPIED))
        negate = saved.get('negate', '0').lower() in ('1', 'true', 'yes')
        if mode not in ('trinary', 'scale', 'raw'):
            raise ValueError(f'the mode must be trinary, scale or raw, not {mode!r}')
        pixels = np.atleast_3d(read_channels(image))[::-1]
        levels = pixels * np.float32(255 / np.iinfo(pixels.dtype).max)
    grey = levels[..., :3].mean(axis=2) if levels.shape[2] > 2 else levels[..., 0]
    if mode == 'raw':
        shares, known = grey / 100, grey <= 100
    else:
        lightness = 255 - grey if negate else grey
        shares = 1 - lightness / 255
        known = (np.abs(lightness - _UNEXPLORED) > _PAINT) & (grey != _UNEXPLORED)
    if levels.shape[2] in (2, 4):
        known &= levels[..., -1] > 254
    try:
        return FloorMap(grid, known & (shares < below), known & (shares > above))
    except InputError as error:
        raise InputError(f'{path}: {error}') from error


def read_grid(path: Path) -> Grid:
    """Where the cells of a map lie, from its YAML file."""
    return _read_description(path)[2]


def write_floor_map(path: Path, floor: FloorMap) -> None:
    """Write a map's YAML file, and its image under the same name."""
    greys = np.select([floor.free, floor.occupied], [254, 0], _UNEXPLORED).astype(np.uint8)
    write_image(path.with_suffix('.png'), greys[::-1])
    write_grid(path, floor.grid, 'trinary')


def write_grid(path: Path, grid: Grid, mode: str) -> None:
    """Write the YAML file for the PNG image of the same name."""
    image = path.with_suffix('.png').name
    with atomic_write(path, 'w') as file:
        file.write(
            f'image: {image}\nmode: {mode}\nresolution: {grid.resolution}\n'
            f'origin: [{", ".join(f"{value:.9f}" for value in grid.origin)}]\n'
            'negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n'
        )


def _read_description(path: Path) -> tuple[dict[str, Any], Path, Grid]:
    if path.suffix.lower() in ('.pgm', '.png', '.bmp'):
        raise InputError(f"{path}: give the map's YAML file, which holds its scale")
    saved = read_yaml(path)
    with reading(path, 'floor map'):
        if not isinstance(saved, dict):
            raise ValueError('it needs `image`, `resolution` and `origin`')
        x, y, yaw = (float(value.lower().replace('.nan', 'nan')) for value in saved['origin'])
        resolution = float(saved['resolution'])
        # A map that was copied from another machine may still name its image's path there.
        named, beside = saved['image'], PureWindowsPath(saved['image']).name
        images = [path.parent / name for name in (named, beside) if isfile(path.parent / name)]
    if not images:
        raise InputError(f'{path}: its image {named} is missing: put {beside} beside this file')
    # Map savers write NaN for the yaw of a quaternion that is all zeros, which means no turn.
    origin = x, y, 0.0 if math.isnan(yaw) else yaw
    return saved, images[0], Grid(image_size(images[0])[::-1], resolution, origin)
