"""What a counter or a detector found in one frame, with the depth that places it in space."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.spatial import cKDTree

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth import frame_depth, has_depth
from mesa_vision.camera.detections import Box
from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.mounting import turn, turned_points
from mesa_vision.camera.rectification import rays
from mesa_vision.compiled import compiled
from mesa_vision.counting.count import OK, SIGMA, Count
from mesa_vision.counting.points import REACH, find_objects
from mesa_vision.counting.prepare.truth import rescale_dots
from mesa_vision.errors import InputError
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.results import Estimate

LONG_SIDE = 128
"""Cells along the longer side of a depth view."""
WIDEST = 2.0
"""The tangent of the widest angle from the axis that is kept of a fisheye's view."""
FAINTEST = 0.25
"""A peak of the density with less mass than this is no object."""
LARGEST = 0.1
"""The pieces of one object's density lie at most this share of the picture's side apart."""
NEAR_SURFACE = 0.4
"""An object's depth is this quantile of the depths around its dot. The farther ones are mostly
background that shows past its edge or through its gaps."""
PICTURE_SIDE, MOST_PICTURES = 64, 24

DETECTION = np.dtype(
    [
        ('label', np.int32),  # An index into the sighting's classes.
        ('ray', np.float32, 2),  # x and y in the optical frame, at a depth of 1.
        ('depth', np.float32),  # NaN if it was not measured.
        ('mass', np.float32),  # How many objects it adds to the frame's count.
        ('confidence', np.float32),
        ('colour', np.float32, 3),  # The mean of its middle, from 0 to 1, or NaN.
    ]
)


@dataclass(frozen=True)
class DepthView:
    """Depth as an ideal pinhole camera in the optical frame would see it."""

    depth: Array
    """Metres along the optical axis. NaN where nothing was measured, or the counter is masked."""
    pinhole: tuple[float, float, float, float]
    """fx, fy, cx and cy, in cells."""

    def points(self) -> Array:
        """The (rows, columns, 3) points in the optical frame."""
        fx, fy, cx, cy = self.pinhole
        depth = self.depth
        rows, columns = np.indices(depth.shape)
        return np.dstack([(columns - cx) / fx * depth, (rows - cy) / fy * depth, depth])


@dataclass(frozen=True)
class Sighting:
    """Only a familiar frame is used. Detections need a calibration, and a view needs depth too."""

    classes: Mapping[str, Estimate]
    """The frame's count of each class that was looked for."""
    familiar: bool = True
    counter: str = ''
    """The name of the counter that made it."""
    advice: str = ''
    """A warning about the counter, if its training found it no better than a guess."""
    any_class: bool = False
    """Whether it is from a detector whose classes are not known, so it names only those found."""
    detections: Array = field(default_factory=lambda: np.zeros(0, DETECTION))
    pictures: Sequence[bytes] = ()
    """A small JPEG of each of the first detections."""
    view: DepthView | None = None
    why_no_depth: str = ''
    """The cause, if the frame should have given depth and did not."""

    @property
    def count(self) -> float:
        """The frame's count of all classes."""
        return sum(each.count or 0.0 for each in self.classes.values())


def sight(
    frame: Frame, count: Count, *, classes: Collection[str] = (), with_depth: bool = True
) -> Sighting:
    """Turn each peak of a counter's densities into a detection, for `classes` if any are given."""
    wanted = {name.casefold() for name in classes}
    counts = {n: each for n, each in count.classes.items() if n.casefold() in wanted or not wanted}
    estimates = {
        label: Estimate(*(None if math.isnan(n) else n for n in (each.total, each.low, each.high)))
        for label, each in counts.items()
    }
    sighting = Sighting(estimates, count.status == OK)
    if not sighting.familiar:
        return sighting
    rows = []
    for label, each in enumerate(counts.values()):
        peaks, cells = _peaks(each.grid, count.spread), each.grid.shape[::-1]
        width = count.spread / SIGMA * count.size[0] / cells[0]
        places = rescale_dots(peaks[:, :2], cells, count.size).tolist()
        rows += [
            (label, x, y, width, width, mass, min(mass, 1.0))
            for (x, y), mass in zip(places, peaks[:, 2].tolist())
        ]
    return _placed(sighting, frame, rows, count.size, count.mask, with_depth)


def sight_boxes(
    frame: Frame, boxes: Sequence[Box], classes: Collection[str] = (), *, with_depth: bool = True
) -> Sighting:
    """Turn a detector's boxes into detections, keeping only `classes` if any are given."""
    wanted = {name.casefold(): name for name in classes}
    if wanted:
        boxes = [
            box._replace(label=wanted[box.label.casefold()])
            for box in boxes
            if box.label.casefold() in wanted
        ]
    labels = list(dict.fromkeys([*wanted.values(), *(box.label for box in boxes)]))
    counts = {}
    for label in labels:
        scores = [box.score for box in boxes if box.label == label]
        counts[label] = Estimate(float(len(scores)), float(sum(score >= 0.5 for score in scores)))
    sighting = Sighting(counts, any_class=not wanted)
    if not frame.left:
        return sighting

    # The boxes are in pixels of the image as it was published, before it was turned upright.
    height, width = frame.left().shape[:2]
    sideways = frame.rotation % 180 != 0
    published = (height, width) if sideways else (width, height)
    rows = []
    for box in boxes:
        if not (-1 <= box.x <= published[0] and -1 <= box.y <= published[1]):
            raise InputError(
                f'a detection lies outside the image of {published[0]}x{published[1]} pixels: '
                "the detector must report boxes in pixels of the camera's own image"
            )
        x, y = turned_points(np.array([box.x, box.y]), published, frame.rotation).tolist()
        sides = (box.height, box.width) if sideways else (box.width, box.height)
        rows.append((labels.index(box.label), x, y, *sides, 1.0, box.score))
    return _placed(sighting, frame, rows, (width, height), None, with_depth)


def _peaks(density: Array, spread: float) -> Array:
    """Rows of x, y and mass, one for each object that the density holds."""
    peaks = find_objects(density, spread)
    peaks = peaks[np.argsort(-peaks[:, 2], kind='stable')]
    peaks = _put_together(peaks, REACH * spread, LARGEST * max(density.shape))
    return np.asarray(peaks[peaks[:, 2] >= FAINTEST])


@compiled()
def _put_together(peaks: Array, near: float, far: float) -> Array:
    """Add each faint peak to the nearest stronger one that is `near`, or `far` and not yet whole.

    A thing that is much larger than the counter's other classes has its density in pieces.
    """
    kept = 0
    for index in range(len(peaks)):
        x, y, mass = peaks[index]
        host, least = -1, math.inf
        for other in range(kept if mass < 0.5 else 0):
            distance = math.hypot(peaks[other, 0] - x, peaks[other, 1] - y)
            if distance < least and distance <= (max(near, far) if peaks[other, 2] < 0.9 else near):
                host, least = other, distance
        if host >= 0:
            peaks[host, 2] += mass
            peaks[host, 0] += (x - peaks[host, 0]) * mass / peaks[host, 2]
            peaks[host, 1] += (y - peaks[host, 1]) * mass / peaks[host, 2]
        elif mass >= FAINTEST / 5:
            peaks[kept, 0], peaks[kept, 1], peaks[kept, 2] = x, y, mass
            kept += 1
    return peaks[:kept]


def _placed(
    sighting: Sighting,
    frame: Frame,
    rows: Sequence[tuple[float, ...]],
    size: tuple[int, int],
    mask: Array | None,
    with_depth: bool,
) -> Sighting:
    """Add rays, depth and pictures. A row is a label, x, y, width, height, mass and confidence."""
    if not frame.left_calibration:
        return sighting
    width, height = (max(2, round(side * LONG_SIDE / max(size))) for side in size)
    camera = frame.left_calibration.resized((width, height))
    tangents, sources, pinhole = _to_pinhole(camera, frame.rotation)

    table = np.array(rows, float).reshape(-1, 7)
    table = table[np.argsort(-table[:, 6], kind='stable')]
    cells = rescale_dots(table[:, 1:3], size, (width, height)).clip(0, (width - 1, height - 1))
    detections = np.zeros(len(table), DETECTION)
    detections['label'], detections['mass'], detections['confidence'] = table[:, [0, 5, 6]].T
    detections['depth'] = detections['colour'] = np.nan
    if len(table):
        where = cells.astype(np.float32)[None]
        detections['ray'] = cv2.remap(tangents, where, None, cv2.INTER_LINEAR)[0]

    view, why, pictures = None, frame.why_no_depth, []
    if with_depth and has_depth(frame):
        try:
            depth = _without_specks(frame_depth(frame, (width, height), fill=False))
        except InputError as error:  # An unreadable right view or depth image costs only the depth.
            why = str(error)
        else:
            halves = table[:, 3:5] * width / size[0] / 2
            detections['depth'] = _near_surfaces(depth, cells, halves, camera.focal)
            if mask is not None:
                depth[cv2.resize(mask.astype(np.float32), (width, height)) < 0.5] = np.nan
            view = DepthView(np.append(depth, np.float32(np.nan))[sources], pinhole)
    if view and frame.left and len(table):
        with suppress(InputError):
            image = frame.left()
            for detection, row in zip(detections[:MOST_PICTURES], table):
                least = 0.4 * camera.focal * size[0] / width / np.fmax(detection['depth'], 0.5)
                picture = _crop(image, row[1], row[2], max(*1.3 * row[3:5], least))
                pictures.append(cv2.imencode('.jpg', picture, [cv2.IMWRITE_JPEG_QUALITY, 70])[1])
                detection['colour'] = _colour(image, row[1], row[2], 0.15 * min(row[3:5]))
    usable = (np.abs(detections['ray']) <= WIDEST).all(axis=1)
    jpegs = [picture.tobytes() for picture, kept in zip(pictures, usable) if kept]
    return replace(
        sighting, detections=detections[usable], pictures=jpegs, view=view, why_no_depth=why
    )


def _without_specks(depth: Array) -> Array:
    """Close holes of a cell or two. Larger ones stay NaN, since a guess is no measurement."""
    measured = np.where(np.isfinite(depth) & (depth > 0), depth, 0).astype(np.float32)
    closed = cv2.morphologyEx(measured, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return np.where(measured > 0, measured, np.where(closed > 0, closed, np.float32(np.nan)))


@compiled()
def _near_surfaces(depth: Array, cells: Array, halves: Array, focal: float) -> Array:
    """The depth of the object at each cell, whose box reaches `halves` cells to each side."""
    found = np.full(len(cells), np.nan)
    for index in range(len(cells)):
        column, row = round(cells[index, 0]), round(cells[index, 1])
        # The middle of the box, but no more than 0.1 m to each side of the dot.
        most = 0.1 * focal / depth[row, column] if depth[row, column] > 0 else math.inf
        across = max(1, round(min(0.4 * halves[index, 0], most)))
        down = max(1, round(min(0.4 * halves[index, 1], most)))
        window = depth[
            max(row - down, 0) : row + down + 1, max(column - across, 0) : column + across + 1
        ].flatten()
        measured = np.sort(window[window > 0])
        if 4 * len(measured) >= len(window):
            found[index] = measured[int(NEAR_SURFACE * len(measured))]
    return found


def _colour(image: Image, x: float, y: float, half: float) -> Array:
    """The mean blue, green and red within `half` pixels of a point, or NaN if it has no colour."""
    if image.ndim == 2 or image.dtype != np.uint8:
        return np.full(3, np.nan)
    (left, top), (right, bottom) = np.rint([(x - half, y - half), (x + half, y + half)]).clip(0)
    patch = image[int(top) : int(bottom) + 1, int(left) : int(right) + 1]
    return np.divide(cv2.mean(patch)[:3], 255) if patch.size else np.full(3, np.nan)


def _crop(image: Image, x: float, y: float, side: float) -> Image:
    """A square around a point, at PICTURE_SIDE pixels and 8 bits."""
    side = round(min(max(side, 8), *image.shape[:2]))
    corner = np.clip(np.subtract((y, x), side / 2), 0, np.subtract(image.shape[:2], side))
    top, left = corner.round().astype(int)
    step = max(1, side // (2 * PICTURE_SIDE))
    square = image[top : top + side : step, left : left + side : step]
    picture = cv2.resize(square, (PICTURE_SIDE, PICTURE_SIDE), interpolation=cv2.INTER_LINEAR)
    if picture.dtype != np.uint8:
        picture = cv2.normalize(picture, picture, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    return picture


@lru_cache(maxsize=8)
def _to_pinhole(
    camera: Calibration, rotation: int
) -> tuple[Array, Array, tuple[float, float, float, float]]:
    """Each raw cell's ray, each pinhole cell's raw cell (or one past the last), and the pinhole."""
    grid = (rays(camera) @ turn(rotation))[..., :2].astype(np.float32)
    tangents = grid.reshape(-1, 2).astype(float)
    kept = np.abs(tangents).max(axis=1) <= WIDEST
    centre = -camera.focal * tangents[kept].min(axis=0)
    places = camera.focal * tangents + centre
    width, height = np.rint(places[kept].max(axis=0)).astype(int) + 1
    cells = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
    distances, sources = cKDTree(np.nan_to_num(places)).query(cells)
    # Away from the axis, a wide lens's cells lie farther apart than the pinhole's.
    spacing = 1 + np.square((cells - centre) / camera.focal).sum(axis=2)
    sources[distances > 0.8 * spacing] = len(places)
    return grid, sources, (camera.focal, camera.focal, float(centre[0]), float(centre[1]))
