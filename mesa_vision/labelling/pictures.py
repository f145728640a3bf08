"""Frames and densities as pictures that a browser can show."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from flask import Flask, Response, abort, request

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized
from mesa_vision.labelling.pick import left_image
from mesa_vision.reports.overlay import heat_map
from mesa_vision.reports.pictures import stretched

SIDES = {'thumbnail': 240, 'preview': 2048, 'full': 16384}
"""The longest side of each kind of picture. A browser draws none larger than the last."""
LOSSLESS_PIXELS = 300_000
"""A picture this small is enlarged on the screen, where JPEG's blocks would show."""


def add_pictures(app: Flask, frames: Sequence[Frame]) -> str:
    """Serve the frames. Return the address, to which a page adds KIND/INDEX."""
    base = f'pictures/{os.urandom(8).hex()}/'  # New in each run, so a browser may keep them.

    @lru_cache(maxsize=2)
    def shown(index: int) -> Image:
        return stretched(left_image(frames[index]))

    @app.get('/pictures/<run>/<any(thumbnail, preview, full):kind>/<int:index>')
    def picture(run: str, kind: str, index: int) -> Response:
        if index >= len(frames):
            abort(404, f'there is no frame {index}')
        decode = shown.__wrapped__ if kind == 'thumbnail' else shown
        image = decode(index)
        size = np.array(image.shape[1::-1])
        width, height = np.ceil(size * min(1, SIDES[kind] / size.max())).astype(int).tolist()
        lossless = kind != 'thumbnail' and width * height <= LOSSLESS_PIXELS
        response = _encoded(resized(image, (width, height)), 'png' if lossless else 'jpeg')
        response.headers['X-Frame-Size'] = f'{size[0]} {size[1]}'
        if request.path.startswith(f'/{base}'):
            response.headers['Cache-Control'] = 'private, max-age=86400'
        return response

    return base


def density_picture(grid: Image) -> Response:
    """A heat map that is transparent where there is no density."""
    heat = heat_map(grid)
    colours = cv2.applyColorMap(heat, cv2.COLORMAP_COOL)  # Few scenes have these colours.
    return _encoded(np.dstack([colours, (heat / 255) ** 0.7 * 255]).astype(np.uint8), 'png')


def _encoded(image: Image, kind: str) -> Response:
    return Response(cv2.imencode(f'.{kind}', image)[1].tobytes(), mimetype=f'image/{kind}')
