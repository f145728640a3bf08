"""The place classifier as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.pixels import as_frame, as_frames
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.places.decision import UNKNOWN, UNKNOWN_PRIOR, Answer, Rewards
from mesa_vision.places.explanation import Explanation
from mesa_vision.places.model import PlaceModel
from mesa_vision.places.stream import PlaceStream
from mesa_vision.places.training import train_places


class PlaceClassifier(ClassifierMixin, BaseEstimator):
    """Names the kind of room in an image, says 'unknown', or gives '' for no answer.

    An image is an array as OpenCV reads it, a tuple (left, right) or a Frame. Labels are text.

    `features` is 'dinov2', 'sift' or an ONNX file. `unknown_prior` is the expected share of frames
    from kinds of room that training lacks. `rewards` (None: the contest's) decides when an answer
    is worth its risk. With `temporal`, the images of one call are a sequence, and each answer also
    uses those before it. All but `features` may be changed after fitting.
    """

    def __init__(
        self,
        features: str | Path = 'dinov2',
        *,
        unknown_prior: float = UNKNOWN_PRIOR,
        rewards: Rewards | None = None,
        temporal: bool = False,
    ) -> None:
        self.features = features
        self.unknown_prior = unknown_prior
        self.rewards = rewards
        self.temporal = temporal

    def fit(
        self,
        images: Iterable[Any],
        labels: Iterable[Any],
        *,
        areas: Sequence[Any] | None = None,
        stamps: Sequence[float] | None = None,
    ) -> PlaceClassifier:
        """Learn from images in the order of recording, with their rooms and seconds if known."""
        frames = _frames(images, stamps)
        names, rooms = _texts(labels, len(frames), 'labels'), _texts(areas, len(frames), 'areas')
        # The cache knows a view by its arguments, which for a user's function need not be pixels.
        decoded = (replace(frame, depth=None).decoded() for frame in frames)
        self.model_ = train_places(
            [map(LabelledFrame, decoded, names, rooms)],
            features=self.features,
            rewards=self.rewards,
            unknown_prior=self.unknown_prior,
        )
        return self

    @property
    def classes_(self) -> NDArray[np.str_]:
        """The columns of `predict_proba`: the categories, then 'unknown'."""
        return np.array([*self.model_.categories, UNKNOWN])

    def predict(
        self, images: Iterable[Any], *, stamps: Sequence[float] | None = None
    ) -> NDArray[np.str_]:
        """A label for each image."""
        return np.array([answer.label for answer in self._answers(images, stamps)], str)

    def predict_proba(
        self, images: Iterable[Any], *, stamps: Sequence[float] | None = None
    ) -> NDArray[np.float64]:
        """A row of probabilities for each image, in the order of `classes_`."""
        rows = [answer.probabilities for answer in self._answers(images, stamps)]
        return np.reshape(rows, (-1, len(self.classes_)))

    def score(
        self,
        images: Iterable[Any],
        labels: Iterable[Any],
        sample_weight: Any = None,
        *,
        stamps: Sequence[float] | None = None,
    ) -> float:
        """The accuracy of `predict`, from 0 to 1, as with any scikit-learn classifier.

        No answer counts as wrong. For a category that was not taught, 'unknown' is right. Images
        without a label are left out.
        """
        answers = np.array(list(map(category_key, self.predict(images, stamps=stamps))), str)
        texts = _texts(labels, len(answers), 'labels')
        keys = np.array([category_key(text or '') for text in texts], str)
        labelled = keys != ''
        if not labelled.any():
            raise InputError('no image has a label, so there is nothing to score')
        truths = np.where(np.isin(keys, list(map(category_key, self.classes_))), keys, UNKNOWN)
        weights = labelled if sample_weight is None else labelled * sample_weight
        return float(np.average(answers == truths, weights=weights))

    def explain(self, image: Any) -> Explanation:
        """One image's answer, the taught views nearest to it, and which parts of it are new."""
        return self._tuned_model().explain(as_frame(image))

    def stream(self) -> PlaceStream:
        """For frames that come one by one: `update(frame)` answers from the frames so far."""
        return self._tuned_model().stream()

    def save(self, path: str | Path) -> None:
        """Write a model file, as `mesa-vision place train` does."""
        self._tuned_model().save(path)

    @classmethod
    def load(cls, path: str | Path) -> PlaceClassifier:
        """Open a model file."""
        model = PlaceModel.load(path)
        rewards = None if model.rewards == Rewards() else model.rewards
        classifier = cls(model.features, unknown_prior=model.unknown_prior, rewards=rewards)
        classifier.model_ = model
        return classifier

    def _tuned_model(self) -> PlaceModel:
        check_is_fitted(self)
        self.model_.unknown_prior = self.unknown_prior
        self.model_.rewards = self.rewards or Rewards()
        return self.model_

    def _answers(self, images: Iterable[Any], stamps: Sequence[float] | None) -> Iterator[Answer]:
        model, frames = self._tuned_model(), _frames(images, stamps)
        stream = model.stream()
        for frame, evidence in zip(frames, Jobs().map(model.evidence, frames)):
            yield stream.advance(evidence, frame.stamp_ns).answer(self.temporal)


def _frames(images: Iterable[Any], stamps: Sequence[float] | None) -> list[Frame]:
    frames = list(as_frames(images))
    if stamps is None:
        return frames
    if len(stamps) != len(frames) or not np.isfinite(stamps).all():
        raise InputError(f'give a finite stamp for each of the {len(frames)} images')
    return [replace(frame, stamp_ns=round(stamp * 1e9)) for frame, stamp in zip(frames, stamps)]


def _texts(values: Iterable[Any] | None, count: int, what: str) -> list[str | None]:
    """Each value as text, or None for None and for NaN, which pandas gives for an empty cell."""
    given = [None] * count if values is None else list(values)
    if len(given) != count:
        raise InputError(f'there are {count} images but {len(given)} {what}')
    return [None if value is None or value != value else str(value) for value in given]
