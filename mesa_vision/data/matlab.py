"""MATLAB files, checked before scipy reads them: one wrong size or type can crash it."""

from __future__ import annotations

import io
import math
import struct
import zlib
from pathlib import Path
from typing import Any

from mesa_vision.data.documents import read_bytes
from mesa_vision.data.limits import MAX_ANNOTATION_BYTES, MAX_NESTING
from mesa_vision.errors import InputError

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _SPARSE = 1, 2, 5
_ARRAY_CLASSES = range(4, 16)
_COMPLEX = 0x800


def read_mat(path: Path) -> dict[str, Any]:
    """The variables of a file, with structs as dicts and cell arrays as lists."""
    from scipy.io import loadmat

    content = read_bytes(path)
    if content[124:_HEADER_BYTES] != b'\0\1IM':
        raise InputError(f"{path}: not a MATLAB file of version 5 to 7: use save(..., '-v7')")
    try:
        unpacked = _unpack(path, content)
        for _, matrix in _elements(memoryview(unpacked)[_HEADER_BYTES:]):
            _check_matrix(matrix, 1)
        variables = loadmat(io.BytesIO(unpacked), simplify_cells=True)
    except InputError:
        raise
    except Exception as error:  # scipy has no one class for a file that it cannot read.
        raise InputError(f'{path}: damaged MATLAB file: {str(error)[:200]}') from error
    return {name: value for name, value in variables.items() if not name.startswith('__')}


def _unpack(path: Path, content: bytes) -> bytes:
    parts, offset, room = [content[:_HEADER_BYTES]], _HEADER_BYTES, MAX_ANNOTATION_BYTES
    while offset < len(content):
        kind, size = struct.unpack_from('<II', content, offset)
        part = content[offset : offset + 8 + size]
        offset += 8 + size
        if kind == _COMPRESSED:
            packed = part[8:]
            kind, size = struct.unpack('<II', zlib.decompressobj().decompress(packed, 8))
            part = zlib.decompressobj().decompress(packed, 8 + size) if size < room else b''
        room -= 8 + size
        if room < 0:
            limit = MAX_ANNOTATION_BYTES // 10**6
            raise InputError(f'{path}: unpacks to more than the limit of {limit} MB')
        if kind != _MATRIX or size % 8 or len(part) != 8 + size:
            raise ValueError('a variable is cut short')
        parts.append(part)
    return b''.join(parts)


def _elements(block: memoryview) -> list[tuple[int, memoryview]]:
    """Split a block into its tagged elements. One of up to four bytes shares the tag's word."""
    elements, offset = [], 0
    while offset < len(block):
        kind, size = struct.unpack_from('<II', block, offset)
        start, end = offset + 8, offset + 8 + size + -size % 8
        if kind >> 16:
            kind, size, start, end = kind & 0xFFFF, kind >> 16, offset + 4, offset + 8
        if start + size > min(end, len(block)) or kind not in (_MATRIX, *_PLAIN_TYPES):
            raise ValueError('an element has an impossible type or size')
        elements.append((kind, block[start : start + size]))
        offset = end
    return elements


def _check_matrix(block: memoryview, depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f'nested deeper than the limit of {MAX_NESTING} levels')
    if not block:
        return
    elements = _elements(block)
    plain = [part for kind, part in elements if kind != _MATRIX]
    children = [part for kind, part in elements[len(plain) :] if kind == _MATRIX]
    flags, _ = struct.unpack('<II', plain[0])
    kind, size = flags & 0xFF, math.prod(plain[1].cast('I'))
    # Flags, shape and name come first; then the values, or the fields' names and the members.
    if kind == _CELL:
        expected = 3, size
    elif kind == _STRUCT:
        expected = 5, size * (len(plain[4]) // plain[3].cast('I')[0])
    elif kind in _ARRAY_CLASSES and kind != _SPARSE:
        expected = 4 + bool(flags & _COMPLEX), 0
    else:
        raise ValueError('only numbers, text, structs and cells can be read')
    if (len(plain), len(children)) != expected or len(elements) != sum(expected):
        raise ValueError('an array lacks some of its parts')
    if size > len(block):
        raise ValueError('an array is smaller than it declares')
    for child in children:
        _check_matrix(child, depth + 1)
