"""The counters behind the page: a quick one that learns as frames are dotted, and the saved one."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.dinov2 import fetch_weights
from mesa_vision.counting.count import Count, Point
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.progress import Round
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import QuickLearner
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotation, Annotations
from mesa_vision.labelling.pick import CANDIDATES, Impression, appearance, best_next, spread_order
from mesa_vision.workflows.count_train import TrainingClock, train_from_files

log = logging.getLogger(__name__)

MAX_FRAMES = 48
"""The most frames that the quick model learns from. The saved model learns from all."""
KEPT_PROPOSALS = 8


class Worker:
    """A thread that repeats `step` while it finds work, and then sleeps until it is woken.

    It keeps what the page says of it: its `activity` ('' at rest), its progress, and the cause of
    its last failure.
    """

    def __init__(self, step: Callable[[], bool]) -> None:
        self.activity = self.problem = ''
        self.thread = threading.Thread(target=self._run, args=[step], daemon=True)
        self._clock, self._since = TrainingClock(), time.monotonic()
        self._progress: tuple[str, float | None] = '', None
        self._awake, self._stopping = threading.Event(), False

    def wake(self) -> None:
        self._awake.set()

    def stop(self) -> None:
        """Have the thread end, at its next report of progress if it is training."""
        self._stopping = True
        self.wake()

    def begin(self, activity: str) -> None:
        self._clock, self._since, self._progress = TrainingClock(), time.monotonic(), ('', None)
        self.activity, self.problem = activity, ''

    def on_round(self, done: Round) -> None:
        if self._stopping:
            raise CancelledError
        self._progress = self._clock.describe(done), done.index / done.total if done.total else None

    def status(self) -> dict[str, Any]:
        (stage, share), activity = self._progress, self.activity
        return {
            'activity': activity,
            'problem': self.problem,
            'seconds': int(time.monotonic() - self._since) if activity else 0,
            'stage': stage,
            'share': share,
        }

    def _run(self, step: Callable[[], bool]) -> None:
        while not self._stopping:
            self._awake.clear()
            try:
                busy = step()
            except CancelledError:
                return
            except Exception as error:  # Labelling goes on, and the page gives the cause.
                expected = isinstance(error, InputError | OSError | MemoryError)
                self.problem, busy = str(error) if expected else repr(error), False
                log.error('%s', self.problem, exc_info=not expected)
            self.activity = ''
            if not busy:
                self._awake.wait()


@dataclass(frozen=True)
class QuickModel:
    """A quick model, and the number of frames that it learnt from."""

    model: DensityModel
    frames: int


class Relearner:
    """Learns again whenever the finished frames have changed. `fit` is the latest result."""

    def __init__(
        self, annotations: Annotations, settings: Settings, on_fit: Callable[[], None]
    ) -> None:
        self.fit: QuickModel | None = None
        self.errors: list[dict[str, Any]] = []
        """The cross-validated errors of each class, after each fit."""
        self.download_problem = ''
        self.worker = Worker(self._step)
        self._annotations, self._settings, self._on_fit = annotations, settings, on_fit
        self._trainer: QuickLearner | None = None
        self._learnt: dict[int, Annotation] = {}
        self._starting = True

    def retry(self) -> None:
        """Start afresh after a failure."""
        self._starting = True
        self.worker.wake()

    def lessons(self) -> dict[int, Annotation]:
        """The frames to learn from: a person's before a model's, spread over the source."""
        classes = self._annotations.classes()
        started = self._annotations.started().items()
        finished = [(k, each) for k, each in started if each.finished.intersection(classes)]
        spread = [finished[k] for k in spread_order(len(finished))]
        spread.sort(key=lambda pair: bool(pair[1].suggested_by))
        return {k: a.only(a.finished.intersection(classes)) for k, a in sorted(spread[:MAX_FRAMES])}

    def _step(self) -> bool:
        if self._starting:
            self._starting, self._learnt, self._trainer = False, {}, None
            self._trainer = QuickLearner(self.worker.on_round, self._usable_settings())
        lessons = self.lessons()
        if lessons == self._learnt or not self._trainer:
            return False
        self._learnt = lessons
        if any(each.inside for each in lessons.values()):
            self.worker.begin('learning')
            frames = self._annotations.folder.frames
            model = self._trainer.learn([each.dotted(frames[k]) for k, each in lessons.items()])
            self.errors.append(model.validation['classes'])
            self.fit, self.worker.activity = QuickModel(model, len(lessons)), ''
            self._on_fit()
        return True

    def _usable_settings(self) -> Settings:
        """Download DINOv2 while the first frame is being dotted. `auto` can do without it."""
        self.download_problem = ''
        if self._settings.features in ('auto', 'dinov2'):
            self.worker.begin('downloading')
            try:
                fetch_weights()
            except InputError as error:
                if self._settings.features != 'auto':
                    raise
                self.download_problem = str(error)
                return replace(self._settings, features='forest')
        return self._settings


@dataclass(frozen=True)
class Proposal:
    """What a model makes of a frame, or else why it could not count it."""

    fit: QuickModel
    count: Count | None
    points: Sequence[Point] = ()
    problem: str = ''


class Proposer:
    """Counts frames with the latest quick model, even while the next one is learning.

    Frames that a page shows come first. Then it counts others, in order to pick the next one.
    Every method returns at once, with what is known by then.
    """

    def __init__(self, annotations: Annotations, learner: Relearner) -> None:
        self.proposals: dict[int, Proposal] = {}
        self.worker = Worker(self._step)
        self._annotations, self._frames = annotations, annotations.folder.frames
        self._learner = learner
        self._classes: Sequence[str] = annotations.classes()
        self._shown: list[int] = []
        self._looks: dict[int, NDArray[np.float32]] = {}
        self._impressions: dict[int, Impression | None] = {}
        self._judged_after: dict[int, int] = {}

    def proposal(self, index: int, classes: Sequence[str]) -> Proposal | None:
        """The latest proposal of the frame that a page shows. A fresh one follows each fit."""
        self._classes = classes
        if index not in self._shown:
            self._shown = [index, *self._shown][:KEPT_PROPOSALS]
        self.worker.wake()
        return self.proposals.get(index)

    def next_frame(self, classes: Sequence[str], skipped: Collection[int]) -> int | None:
        """The frame to dot next, or None if all are skipped, or finished for these classes."""
        self._classes = classes
        judged = {k: each for k, each in self._impressions.copy().items() if each}
        waiting = {k: c for k, c in judged.items() if self._is_open(k) and k not in skipped}
        if waiting:
            return best_next(waiting, [each for k, each in judged.items() if not self._is_open(k)])
        unseen = filter(self._is_open, spread_order(len(self._frames)))
        return next((index for index in unseen if index not in skipped), None)

    def _is_open(self, index: int) -> bool:
        annotation = self._annotations[index]
        return not (annotation.finished and annotation.confirms(self._classes))

    def _step(self) -> bool:
        fit, fits, shown = self._learner.fit, len(self._learner.errors), self._shown
        stale = (k for k in shown if k not in self.proposals or self.proposals[k].fit is not fit)
        if fit and (index := next(stale, None)) is not None:
            kept = {k: each for k, each in self.proposals.items() if k in shown}
            self.proposals = kept | {index: self._proposal(index, fit)}
            return True
        if self._learner.worker.activity == 'learning':  # Picking can wait for the cores.
            return False
        pool = islice(filter(self._is_open, spread_order(len(self._frames))), CANDIDATES)
        done = islice((k for k in self._annotations.started() if not self._is_open(k)), CANDIDATES)
        oldest = min([*done, *pool], key=lambda k: self._judged_after.get(k, -1), default=None)
        if oldest is None or self._judged_after.get(oldest, -1) >= fits:
            return False
        self._judged_after[oldest] = fits
        self._impressions[oldest] = self._impression(oldest, fit)
        return True

    def _proposal(self, index: int, fit: QuickModel) -> Proposal:
        try:
            count = fit.model.stream().update(self._frames[index])
            return Proposal(fit, count, count.points)
        except Exception as error:  # One frame that cannot be counted must not stop the others.
            return Proposal(fit, None, problem=str(error) or repr(error))

    def _impression(self, index: int, fit: QuickModel | None) -> Impression | None:
        try:
            if index not in self._looks:
                self._looks[index] = appearance(self._frames[index])
        except InputError:
            return None  # The page gives the cause if the user goes there.
        if not fit:
            return Impression(self._looks[index])
        count = self._proposal(index, fit).count
        return Impression.counted(self._looks[index], count) if count else None


class ModelSaver:
    """Runs `count train` on the folder whenever it is asked to."""

    def __init__(self, annotations: Annotations, file: Path, settings: Settings) -> None:
        self.file, self.worker = file, Worker(self._step)
        self._annotations, self._settings = annotations, settings
        self._asked, self._summary = False, ''
        self._trained_at = file.stat().st_mtime if file.exists() else None

    def save(self) -> None:
        """Start to train, unless that is under way."""
        self._asked = True
        self.worker.wake()

    def status(self) -> dict[str, Any]:
        """The worker's status, and whether there is a saved model that knows the present dots."""
        trained_at = self._trained_at
        return self.worker.status() | {
            'activity': 'training' if self._asked else '',
            'saved': trained_at is not None,
            'outOfDate': trained_at is not None and trained_at < self._annotations.changed_at,
            'summary': self._summary,
        }

    def _step(self) -> bool:
        if not self._asked:
            return False
        self.worker.begin('training')
        folder, started = self._annotations.folder, time.time()
        taught = [a.counts.keys() & a.finished for a in self._annotations.started().values()]
        labels = [name for name in self._annotations.classes() if any(name in t for t in taught)]
        try:
            model = train_from_files(
                [folder.path],
                self.file,
                self._settings,
                label=labels if folder.labels else None,
                on_round=self.worker.on_round,
            )
            self._trained_at, self._summary = started, model.summary()
            log.info('%s: %s', self.file, self._summary)
        finally:
            self._asked = False
        return True
