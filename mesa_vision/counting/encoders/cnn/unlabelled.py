"""Choose which frames without dots to learn from, by how alike their thumbnails are."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized
from mesa_vision.counting.prepare.preparation import left_image, naming
from mesa_vision.counting.progress import OnRound, Round, ignore
from mesa_vision.counting.sample import Sample, Taught
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)
FRAMES, PIXELS = (24, 200), 160e6
"""The range of the sample's size. Within it, the frames hold this many pixels between them."""
THUMBNAIL = 32, 24
SAME_MOMENT = 0.2
"""Once the sample is full, frames within this many seconds of the last are not even decoded."""


def varied(frames: Iterable[Frame], on_round: OnRound = ignore) -> list[Frame]:
    """Keep the frames that are least like each other, so that a long stop counts as one view.

    When the sample is full, a new frame joins it, and one of the closest pair leaves.
    """
    kept: list[Frame] = []
    thumbnails = np.zeros((FRAMES[1] + 1, THUMBNAIL[0] * THUMBNAIL[1]), np.float32)
    distances = np.full((len(thumbnails),) * 2, np.inf)
    most, last, problems = FRAMES[1], None, 0
    for index, frame in enumerate(frames):
        on_round(Round('choosing frames', index))
        if len(kept) >= most and last and frame.stamp and 0 < frame.stamp - last < SAME_MOMENT:
            continue
        try:
            with naming(frame):
                image = left_image(frame)
        except InputError as error:
            problems += 1
            if problems == 1:
                logger.warning('Skipping frames without dots that cannot be read: %s', error)
            continue
        most = min(most, max(FRAMES[0], int(PIXELS / image.shape[0] / image.shape[1])))
        last = frame.stamp

        new = len(kept)
        thumbnails[new] = _thumbnail(image)
        apart = np.linalg.norm(thumbnails[:new] - thumbnails[new], axis=1)
        if not apart.all():
            continue
        distances[new, :new] = distances[:new, new] = apart
        kept.append(frame)
        while len(kept) > most:
            # Of the closest pair, the one that is also closer to a third frame leaves.
            end = len(kept) - 1
            nearest = np.sort(distances[: end + 1, : end + 1], axis=1)
            gone = np.lexsort((nearest[:, 1], nearest[:, 0]))[0]
            kept[gone], thumbnails[gone] = kept[end], thumbnails[end]
            distances[gone] = distances[:, gone] = distances[end].copy()
            distances[gone, gone] = np.inf
            kept.pop()
    return kept


def outside_fold(
    taught: Sequence[Taught], dotted: Sequence[Sample], fold: int | None
) -> Sequence[Taught]:
    """Hold out of each taught frame what the fold holds out of the dotted image most like it.

    The teacher has learnt from every dot. Through the frames next to a held-out image, it would
    hand that image's dots on to the network, whose error there would then look far too small.
    """
    if fold is None or not taught:
        return taught
    thumbnails = np.array([_thumbnail(each.planes[0].astype(np.float32)) for each in dotted])
    kept = []
    for frame, density in taught:
        own = _thumbnail(frame.planes[0].astype(np.float32))
        nearest = dotted[int(np.argmax(thumbnails @ own))]
        folds = cv2.resize(nearest.folds, frame.folds.shape[::-1], interpolation=cv2.INTER_NEAREST)
        rest = replace(frame, folds=np.asarray(folds, np.uint8)).without_fold(fold)
        if rest.perspective.any():
            kept.append((rest, density * (folds != fold)))
    return kept


def _thumbnail(image: Image) -> NDArray[np.float32]:
    """Return a few grey values, with the exposure taken out."""
    small = np.atleast_3d(resized(image, THUMBNAIL, rough=True)).mean(axis=2).ravel()
    return np.asarray(np.nan_to_num((small - small.mean()) / (small.std() + 1e-6)), np.float32)
