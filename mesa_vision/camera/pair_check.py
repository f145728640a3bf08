"""Whether two rectified views are a stereo pair. A dense matcher finds depth in any two."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.errors import NoView

# Lengths are in pixels of the views once halved.
_RADIUS = 5
"""Of the patch around a corner."""
_ROWS, _ROW_LIMIT = 5, 0.6
"""How far above and below its row a corner is searched for, and how far off it may lie."""
_MOST_CORNERS, _FEWEST_CORNERS = 48, 10
_LEAST_CONTRAST = 0.01
"""Of the view's mean brightness. Fainter corners may be noise, or JPEG's blocks."""
_ALIKE = 0.8
"""The correlation from which two patches show the same thing."""
_AS_GOOD = 0.02
"""By how much a better match elsewhere may be chance, as in a repeating pattern."""
_LEAST_AGREEING = 0.4


def check_pair(views: list[Image], seen: list[Image], reach: int, scale: float) -> None:
    """Raise NoView with the cause unless the left view's corners lie on their rows in the right.

    `seen` marks each view's real pixels, `reach` is the largest disparity, and `scale` the
    camera's pixels to one of the views'. Views without corners, as of a plain wall, pass.
    """
    left, right = (cv2.pyrDown(view.astype(np.float32)) for view in views)
    left_corners, right_corners = (
        _corners(view, mask[::2, ::2]) for view, mask in zip((left, right), seen)
    )
    if len(left_corners) < _FEWEST_CORNERS:
        if len(right_corners) >= 3 * _FEWEST_CORNERS:
            raise NoView('the left camera is covered or blinded: only the right one sees anything')
        return
    scores = _correlations(left, right, left_corners, reach // 2)
    found = _row_offsets(scores)
    offset = float(np.median(found)) if len(found) else 0.0
    common = np.sum(np.abs(found - offset) < 1) >= _LEAST_AGREEING * len(scores)
    if common and abs(offset) > _ROW_LIMIT:
        raise NoView(
            f'the rows of the two views are out of line: the right one is about '
            f'{abs(offset) * 2 * scale:.0f} pixels too {"low" if offset > 0 else "high"}. '
            'Calibrate the pair again, and check that both cameras are running'
        )
    in_place, swapped = _shares_on_row(scores)
    if swapped >= _LEAST_AGREEING and swapped > in_place + 0.15:
        raise NoView('left and right are swapped: things lie further right in the right view')
    if in_place >= _LEAST_AGREEING:
        return
    if 3 * len(right_corners) <= len(left_corners):
        raise NoView('the right camera is covered or blinded: only the left one sees anything')
    raise NoView(
        f'the two views do not match ({in_place * len(scores):.0f} of {len(scores)} corners do): '
        'one is frozen or partly covered, the sides are swapped, things are too near, or the '
        'calibration is wrong'
    )


def _corners(view: Image, seen: Image) -> NDArray[np.int_]:
    """The (x, y) of well-spread corners that stand out from the noise."""
    smooth = cv2.GaussianBlur(view, (0, 0), 1)
    noise = float(np.median(np.abs(view - smooth)[::2, ::2]))
    least = max(_LEAST_CONTRAST * abs(float(view.mean())), 1.5 * noise)
    # With 3x3 Sobel filters, OpenCV's measure is the square of twice the weaker gradient.
    strength = np.sqrt(np.maximum(cv2.cornerMinEigenVal(smooth, _RADIUS), 0))
    usable = cv2.erode(seen.astype(np.uint8), np.ones((2 * _RADIUS + 1,) * 2), borderValue=0)
    usable[strength <= least] = 0
    apart = max(view.shape) // 20
    found = cv2.goodFeaturesToTrack(
        smooth, _MOST_CORNERS, 1e-4, apart, mask=usable, blockSize=_RADIUS
    )
    return np.empty((0, 2), int) if found is None else found[:, 0].astype(int)


def _correlations(left: Image, right: Image, corners: NDArray[np.int_], reach: int) -> Image:
    """Each corner's patch against the right view around it, as (corners, rows, columns)."""
    padded = cv2.copyMakeBorder(right, _ROWS, _ROWS, reach, reach, cv2.BORDER_REPLICATE)
    side, scores = 2 * _RADIUS + 1, []
    for x, y in (corners - _RADIUS).tolist():
        band = padded[y : y + side + 2 * _ROWS, x : x + side + 2 * reach]
        patch = left[y : y + side, x : x + side]
        scores.append(cv2.matchTemplate(band, patch, cv2.TM_CCOEFF_NORMED))
    return np.array(scores)


def _shares_on_row(scores: Image) -> tuple[float, float]:
    """The shares of the corners that match on their own row: to the left, and to the right."""
    enough = np.maximum(_ALIKE, scores.max(axis=(1, 2)) - _AS_GOOD)
    matching, middle = scores[:, _ROWS] >= enough[:, None], scores.shape[2] // 2
    return matching[:, : middle + 1].any(axis=1).mean(), matching[:, middle:].any(axis=1).mean()


def _row_offsets(scores: Image) -> Image:
    """How many rows lower its best match lies, for each corner that has one."""
    by_row = scores.max(axis=2)
    rows = by_row.argmax(axis=1)
    found = np.flatnonzero((by_row.max(axis=1) >= _ALIKE) & (rows > 0) & (rows < 2 * _ROWS))
    above, best, below = (by_row[found, rows[found] + step] for step in (-1, 0, 1))
    parabola_top = (below - above) / np.maximum(2 * (2 * best - above - below), 1e-6)
    return np.asarray(rows[found] - _ROWS + parabola_top)
