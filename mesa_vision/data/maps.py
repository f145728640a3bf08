"""Region masks, and maps of weights or depths, from images, .npy and .mat files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.data.documents import reading
from mesa_vision.data.images import is_jpeg, read_channels
from mesa_vision.data.limits import MAX_PIXELS
from mesa_vision.data.matlab import read_mat
from mesa_vision.errors import InputError


def read_mask(path: str | Path) -> NDArray[np.bool_]:
    """True where objects count: where the file is not zero, black or transparent."""
    path = Path(path)
    values = _read_array(path, ('mask', 'roi'))
    if values.ndim == 3:
        colour, alpha = values[..., :3].max(axis=2), values[..., 3:]
        if alpha.size and alpha.min() < alpha.max():
            painted = alpha[..., 0] > alpha.max() / 2
            values = colour * painted if colour[painted].any() else painted
        else:
            values = colour
    values = np.nan_to_num(values)
    # JPEG and soft brushes leave faint values around the region.
    soft = is_jpeg(path) or _has_soft_edges(values)
    mask: NDArray[np.bool_] = values > (values.max() / 2 if soft else 0)
    if not mask.any():
        raise InputError(f'{path}: the mask is empty: paint the region to count in white')
    return mask


def read_map(path: str | Path) -> NDArray[np.float32]:
    """One weight or depth a pixel, in the file's own units."""
    path = Path(path)
    values = _read_array(path, ('pmapn', 'pmapxy', 'pmap', 'perspective', 'depth'))
    if values.ndim == 3:
        if not all(np.array_equal(values[..., 0], values[..., c], equal_nan=True) for c in (1, 2)):
            raise InputError(f'{path}: a map has one value a pixel, but this is a colour picture')
        values = values[..., 0]
    with np.errstate(over='ignore'):
        result = np.array(values, np.float32, order='C')
    if not np.isfinite(result).all() or result.min() < 0:
        raise InputError(f'{path}: the map has values that are negative or not finite')
    if not result.any():
        raise InputError(f'{path}: the map is zero everywhere')
    return result


def _has_soft_edges(values: NDArray[Any]) -> bool:
    """Whether there are many grey levels. Small ones alone are the numbers of regions."""
    if values.dtype != np.uint8 or values.max() < 64:
        return False
    return bool(np.count_nonzero(np.bincount(values.ravel())) > 8)


def _read_array(path: Path, names: tuple[str, ...]) -> NDArray[Any]:
    """An array of (h, w), or of (h, w, 3 or 4) for colours."""
    suffix = path.suffix.lower()
    if suffix == '.mat':
        return _pick_variable(path, names)
    if suffix != '.npy':
        return read_channels(path)
    with reading(path, '.npy file'):
        try:
            values = np.asarray(np.lib.format.open_memmap(path, mode='r'))
        except TokenError as error:
            raise ValueError('its header cannot be parsed') from error
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim != 2 or not values.size or values.dtype.kind not in 'biuf':
        found = f'{values.dtype}{values.shape}'
        raise InputError(f'{path}: expected a 2D array of numbers, not {found}')
    if values.size > MAX_PIXELS:
        raise InputError(f'{path}: over the limit of {MAX_PIXELS:,} pixels')
    return np.array(values)


def _pick_variable(path: Path, names: tuple[str, ...]) -> NDArray[Any]:
    """The 2D array that has one of the names, even inside a struct, or else the only one."""
    arrays = dict(_arrays(read_mat(path)))
    for name in names:
        if name in arrays:
            return arrays[name]
    if len(arrays) != 1:
        raise InputError(
            f'{path}: expected one 2D array, or one named {" or ".join(names)}, '
            f'but found {", ".join(arrays) or "none"}'
        )
    return next(iter(arrays.values()))


def _arrays(struct: dict[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _arrays(value)
        elif isinstance(value, np.ndarray) and value.dtype.kind in 'biuf' and value.ndim == 2:
            yield name.lower(), value
