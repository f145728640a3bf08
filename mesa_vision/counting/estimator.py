"""The counter as a scikit-learn estimator."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import asdict, fields
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.pixels import as_frame, as_frames
from mesa_vision.counting.count import Count
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.prepare.geometry import size_of
from mesa_vision.counting.prepare.preparation import left_image, naming
from mesa_vision.counting.progress import OnRound
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted, check_dots
from mesa_vision.data.regions import polygon
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs

Images = Iterable[Any]
Dots = Iterable[Any]
Labels = Iterable[Sequence[str] | None]


class DensityCounter(BaseEstimator):
    """Learns to count from dots, as a density whose sum over any region is the count in it.

    An image is an array as OpenCV reads it (BGR), a Pillow image, a tuple (left, right), or a
    `Frame`. Stereo needs a `Frame`, for its calibrations or its depth.

    Parameters
    ----------
    features : 'auto', 'dinov2', 'forest', 'cnn' or 'sift'; 'auto' chooses by cross-validation
    solver : 'dense' or 'osqp', for the quadratic program
    object_size : the usual width of an object in pixels; None estimates it
    sigma : the spread of each dot in pixels; None takes it from the object size
    video : the images are consecutive frames of a fixed camera; dots may be None for some
    stereo : weight each point by its squared depth, from each frame's pair of images
    validate_by : 'mesa' or 'count', the error by which λ is chosen
    leak : let a dot near the border count less than 1
    seed : for every random choice
    roi : a mask; only its non-zero pixels are counted
    perspective, depth_map : a map of weights, or of depths to be squared
    regions : names with a box [left, top, right, bottom] or a polygon [[x, y], ...] each

    Attributes
    ----------
    classes_ : the names of the classes, which is ['object'] for dots without labels
    model_ : the trained `DensityModel`
    validation_ : the errors on the validation images, or by cross-validation
    """

    def __init__(
        self,
        features: str = Settings.features,
        *,
        solver: str = Settings.solver,
        object_size: float | None = None,
        sigma: float | None = None,
        video: bool = False,
        stereo: bool = False,
        validate_by: str = Settings.validate_by,
        leak: bool = False,
        seed: int = Settings.seed,
        roi: NDArray[Any] | None = None,
        perspective: NDArray[Any] | None = None,
        depth_map: NDArray[Any] | None = None,
        regions: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.features = features
        self.solver = solver
        self.object_size = object_size
        self.sigma = sigma
        self.video = video
        self.stereo = stereo
        self.validate_by = validate_by
        self.leak = leak
        self.seed = seed
        self.roi = roi
        self.perspective = perspective
        self.depth_map = depth_map
        self.regions = regions

    def fit(
        self,
        images: Images,
        dots: Dots,
        labels: Labels | None = None,
        validation: tuple[Images, Dots] | tuple[Images, Dots, Labels] | None = None,
        on_round: OnRound | None = None,
        unlabelled: Images = (),
    ) -> DensityCounter:
        """Learn from images, an (n, 2) array of x, y for each, and perhaps n names of classes.

        `cnn` also learns from `unlabelled` images, and from those whose dots are None.
        """
        frames = _dotted(images, dots, labels)
        undotted = (each.frame for each in frames if each.dots is None)
        self.model_ = train_counter(
            [frames],
            None if validation is None else [_dotted(*validation)],
            Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)}),
            roi=self.roi,
            perspective=self.perspective,
            depth_map=self.depth_map,
            regions={
                name: polygon('regions', name, shape)
                for name, shape in (self.regions or {}).items()
            },
            on_round=on_round,
            unlabelled=chain(undotted, as_frames(unlabelled)),
        )
        self.validation_, self.classes_ = self.model_.validation, list(self.model_.classes)
        return self

    def predict(self, images: Images) -> NDArray[np.float64]:
        """Return each image's count, or NaN where it has no view. Video is one sequence."""
        stream = self._fitted().stream()

        def total(frame: Frame) -> float:
            with naming(frame):
                return stream.update(frame).total

        serial = self.model_.needs_order or (isinstance(images, Sized) and len(images) == 1)
        return np.fromiter(Jobs(1 if serial else None).map(total, as_frames(images)), float)

    def count(self, image: ArrayLike | Frame) -> Count:
        """Return one image's total with its interval and status, its regions and its density."""
        return self._fitted().stream().update(as_frame(image))

    def density(self, image: ArrayLike | Frame) -> NDArray[np.float32]:
        """Return a map of the image's size that sums to its count."""
        return self.count(image).density()

    def score(self, images: Images, dots: Dots) -> float:
        """Return minus the mean absolute error of the totals, so that more is better.

        This is scikit-learn's `neg_mean_absolute_error`, not the R² of its regressors, which is
        undefined where the counts do not vary. An image with no view is scored as a count of 0.
        """
        frames = _dotted(images, dots)
        errors = [
            abs(
                np.nan_to_num(count)
                - self.model_.truth(each.dots, size_of(left_image(each.frame)))[1]
            )
            for each, count in zip(frames, self.predict(each.frame for each in frames))
            if each.dots is not None
        ]
        return -float(np.mean(errors))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        self._fitted().save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> DensityCounter:
        """Open a saved model."""
        model = DensityModel.load(path)
        counter = cls(**asdict(model.settings), roi=model.preparation.geometry.mask)
        weights = model.preparation.geometry.perspective
        if weights is not None and not np.isin(weights, (0, 1)).all():
            counter.perspective = weights
        counter.regions = model.regions or None
        counter.model_, counter.validation_ = model, model.validation
        counter.classes_ = list(model.classes)
        return counter

    def _fitted(self) -> DensityModel:
        if not hasattr(self, 'model_'):  # The check itself would be a thirtieth of a small count.
            check_is_fitted(self)
        return self.model_


def _dotted(images: Images, dots: Dots, labels: Labels | None = None) -> list[Dotted]:
    frames, dots = list(as_frames(images)), list(dots)
    if len(frames) != len(dots):
        raise InputError(f'there are {len(frames)} images but {len(dots)} arrays of dots')
    names = [None] * len(frames) if labels is None else list(labels)
    if len(names) != len(frames):
        raise InputError(
            f'there are {len(frames)} images but {len(names)} lists of labels (give validation '
            'images by keyword: validation=(images, dots))'
        )
    return [_checked(*each) for each in zip(frames, dots, names)]


def _checked(frame: Frame, dots: Any, labels: Sequence[str] | None) -> Dotted:
    if dots is None:
        return Dotted(frame, None)
    dots = check_dots(dots, size_of(left_image(frame)), frame.name)
    if labels is None:
        return Dotted(frame, dots)
    if isinstance(labels, str) or len(labels) != len(dots) or np.ndim(labels) != 1:
        raise InputError(f'{frame.name}: expected a list with a label for each of {len(dots)} dots')
    return Dotted(frame, dots, labels=tuple(str(label).strip() for label in labels))
