"""A counter that learns in the background while frames are labelled."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.count import Count
from mesa_vision.counting.quick import QuickTrainer
from mesa_vision.counting.settings import Settings
from mesa_vision.data.dotted import Dots
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotation, Annotations
from mesa_vision.labelling.pick import CANDIDATES, Impression, appearance, best_next, spread_order
from mesa_vision.labelling.proposals import propose_dots

log = logging.getLogger(__name__)

MAX_FRAMES = 48
"""That the quick model learns from. The saved model learns from all."""
KEPT_ESTIMATES = 8


@dataclass(frozen=True)
class Fit:
    """How one round of learning went. The errors are cross-validated, or None if unknown."""

    frames: int
    mae: float | None
    constant_mae: float | None


@dataclass(frozen=True)
class Estimate:
    """What the model after so many fits makes of a frame, or else why it could not count it."""

    fits: int
    count: Count | None = None
    dots: Dots | None = None
    problem: str = ''


class Learner:
    """Works in a thread of its own. Every method returns at once, with what is known by then."""

    def __init__(
        self, annotations: Annotations, settings: Settings, on_news: Callable[[], None]
    ) -> None:
        self.fits: list[Fit] = []
        self.estimates: dict[int, Estimate] = {}
        self.learning = False
        self.problem = ''
        """Why the last fit failed."""
        self._annotations, self._frames = annotations, annotations.folder.frames
        self._trainer, self._on_news = QuickTrainer(settings), on_news
        self._learnt: dict[int, Annotation] = {}
        self._shown: dict[int, None] = {}
        self._looks: dict[int, NDArray[np.float32]] = {}
        self._candidates: dict[int, Impression | None] = {}
        self._judged_after: dict[int, int] = {}
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._work, name='learner', daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the thread once its present step is done."""
        self._stopping = True
        self._wake.set()
        self._thread.join()

    def notice(self) -> None:
        """Say that the annotations have changed."""
        self._wake.set()

    def estimate(self, index: int) -> Estimate | None:
        """The latest estimate of a frame that a page shows. A fresh one follows each fit."""
        if index not in self._shown:
            self._shown = dict.fromkeys([index, *self._shown][:KEPT_ESTIMATES])
            self._wake.set()
        return self.estimates.get(index)

    def next_frame(self, skipped: Collection[int]) -> int | None:
        """The frame to dot next, or None if all are confirmed or skipped."""
        judged = {k: each for k, each in self._candidates.copy().items() if each}
        waiting = {k: c for k, c in judged.items() if self._is_open(k) and k not in skipped}
        dotted = [candidate for k, candidate in judged.items() if not self._is_open(k)]
        if waiting:
            return best_next(waiting, dotted)
        unseen = (k for k in spread_order(len(self._frames)) if self._is_open(k))
        return next((index for index in unseen if index not in skipped), None)

    def _next_step(self) -> Callable[[], None] | None:
        """The most urgent work: what the user is looking at, then learning, then picking."""
        fits, shown = len(self.fits), list(self._shown)
        if fits and shown and shown[0] not in self.estimates:
            return partial(self._estimate, shown[0])
        if (lessons := self._finished()) != self._learnt:
            return partial(self._learn, lessons)
        for index in shown if fits else []:
            if index not in self.estimates or self.estimates[index].fits < fits:
                return partial(self._estimate, index)
        pool = islice(filter(self._is_open, spread_order(len(self._frames))), CANDIDATES)
        stalest = min([*lessons, *pool], key=lambda k: self._judged_after.get(k, -1), default=None)
        if stalest is not None and self._judged_after.get(stalest, -1) < fits:
            return partial(self._judge, stalest)
        return None

    def _work(self) -> None:
        while not self._stopping:
            self._wake.clear()
            if not (step := self._next_step()):
                self._wake.wait()
                continue
            try:
                step()
            except Exception as error:  # Labelling goes on without the model.
                log.exception('learning has stopped: %r', error)
                self.learning, self.problem = False, f'learning has stopped: {error!r}'
                self._on_news()
                return

    def _is_open(self, index: int) -> bool:
        return not self._annotations[index].confirmed

    def _finished(self) -> dict[int, Annotation]:
        """The frames to learn from: a person's before a model's, spread over the source."""
        finished = [pair for pair in self._annotations.started().items() if pair[1].finished]
        spread = [finished[k] for k in spread_order(len(finished))]
        spread.sort(key=lambda pair: bool(pair[1].suggested_by))
        return dict(sorted(spread[:MAX_FRAMES]))

    def _learn(self, finished: dict[int, Annotation]) -> None:
        self._learnt, self.problem = finished, ''
        frames = [annotation.dotted(self._frames[k]) for k, annotation in finished.items()]
        if any(frame.dots is not None and len(frame.dots) for frame in frames):
            self.learning = True
            self._on_news()
            try:
                errors = self._trainer.fit(frames).validation
                self.fits.append(Fit(len(frames), errors['mae'], errors['constant_mae']))
            except InputError as error:
                self.problem = str(error)
            self.learning = False
        self._on_news()

    def _estimate(self, index: int) -> None:
        try:
            count = self._trainer.count(self._frames[index])
            estimate = Estimate(len(self.fits), count, propose_dots(count))
        except InputError as error:
            estimate = Estimate(len(self.fits), problem=str(error))
        kept = {k: each for k, each in self.estimates.items() if k in self._shown}
        self.estimates = kept | {index: estimate}
        self._on_news()

    def _judge(self, index: int) -> None:
        self._judged_after[index], frame = len(self.fits), self._frames[index]
        try:
            if index not in self._looks:
                self._looks[index] = appearance(frame)
            look = self._looks[index]
            self._candidates[index] = (
                Impression.counted(look, self._trainer.count(frame))
                if self.fits
                else Impression(look)
            )
        except InputError:
            self._candidates[index] = None  # The page gives the cause if the user goes there.
