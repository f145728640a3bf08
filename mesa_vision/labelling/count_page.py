"""The server of `count label`: the dots, the model that learns from them, and the requests."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from flask import Flask, Response, abort, jsonify, request

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.settings import Settings
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.outputs import check_outputs
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotation, Annotations, Change, rounded
from mesa_vision.labelling.frame_folder import FrameFolder, is_image_folder, open_frame_folder
from mesa_vision.labelling.learner import Estimate, Learner
from mesa_vision.labelling.pictures import add_pictures, density_picture
from mesa_vision.labelling.proposals import without_dotted
from mesa_vision.labelling.server import add_changes, frame_index, page_app
from mesa_vision.workflows.count_data import as_mounted
from mesa_vision.workflows.count_train import train_from_files

if TYPE_CHECKING:
    from mesa_vision.counting.progress import Round

log = logging.getLogger(__name__)

MODEL_NAME = 'counter.model'


class _CancelledError(Exception):
    """The program is ending."""


class CountLabelling:
    """The state behind the page. `revision` changes whenever there is something new to show."""

    def __init__(self, folder: FrameFolder, model_file: Path, settings: Settings) -> None:
        self.folder, self.model_file, self.settings = folder, model_file, settings
        self.annotations = Annotations(folder)
        self.learner = Learner(self.annotations, settings, self._announce)
        self.revision, self._revisions = 0, count(1)
        self.saving = 'idle'
        """Or 'running', 'saved' or 'failed'."""
        self.saving_note = ''
        """The stage of training, the saved model's summary, or the cause of the failure."""
        self._saver: threading.Thread | None = None
        self._lock, self._closing = threading.Lock(), False

    def change(self, index: int, change: Change) -> None:
        """Save an edit, and have the model learn from it if the frame is finished."""
        self.annotations.change(index, change)
        self.learner.notice()
        self._announce()

    def save_model(self) -> None:
        """Start `count train` on the folder, unless it is running."""
        with self._lock:
            if self.saving != 'running':
                self._report('running', 'reading')
                self._saver = threading.Thread(target=self._train, name='saver', daemon=True)
                self._saver.start()

    def close(self) -> None:
        """End the work in the background. A model that is still training is not saved."""
        self._closing = True
        self.learner.stop()
        if self._saver:
            self._saver.join()

    def _train(self) -> None:
        try:
            model = train_from_files(
                [self.folder.path],
                self.model_file,
                self.settings,
                label=self.folder.label,
                on_round=self._on_round,
            )
        except _CancelledError:
            log.warning('%s: not saved, because training was interrupted', self.model_file)
        except Exception as error:  # The page must not wait for ever.
            expected = isinstance(error, InputError | OSError | MemoryError)
            log.error('%s: not saved: %s', self.model_file, error, exc_info=not expected)
            self._report('failed', str(error) or repr(error))
        else:
            log.info('%s: %s', self.model_file, model.summary())
            self._report('saved', model.summary())

    def _on_round(self, done: Round) -> None:
        if self._closing:
            raise _CancelledError
        if done.stage != self.saving_note:
            self._report('running', done.stage)

    def _report(self, saving: str, note: str) -> None:
        self.saving, self.saving_note = saving, note
        self._announce()

    def _announce(self) -> None:
        self.revision = next(self._revisions)


@contextmanager
def label_counts(
    source: Path,
    output: Path | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    settings: Settings | None = None,
    *,
    model_file: Path | None = None,
    label: str | None = None,
) -> Iterator[CountLabelling]:
    """Open a folder, a video or a bag for labelling, and learn while the block lasts."""
    with open_frame_folder(source, output, options, label) as folder:
        if model_file:
            check_outputs([(model_file, 'counter')])
        model_file = model_file or folder.path / MODEL_NAME
        labelling = CountLabelling(folder, model_file, settings or Settings())
        if is_image_folder(source) and source.resolve() != folder.path.resolve():
            dotted = read_dotted(source, label=label, required=False)
            labelling.annotations.copy_from(as_mounted(dotted, options))
        labelling.learner.start()
        try:
            yield labelling
        finally:
            labelling.close()


def count_app(labelling: CountLabelling, title: str, key: str) -> Flask:
    """The page, and the requests that it makes."""
    app, frames, learner = page_app('count.html', key), labelling.folder.frames, labelling.learner
    pictures = add_pictures(app, frames)

    def apply(tab: str, change: dict[str, Any]) -> None:
        labelling.change(frame_index(change['frame'], len(frames)), _change(change))

    add_changes(app, apply)

    @app.get('/data')
    def data() -> Response:
        paths = {'folder': str(labelling.folder.path), 'modelFile': str(labelling.model_file)}
        return jsonify(key=key, title=title, length=len(frames), pictures=pictures, **paths)

    @app.get('/state')
    def state() -> Response:
        index = frame_index(request.args.get('frame', type=int), len(frames))
        revision = f'{pictures}{labelling.revision}'
        estimate, annotation = learner.estimate(index), labelling.annotations[index]
        if request.args.get('since') == revision:
            return Response(status=204)
        started = labelling.annotations.started()
        return jsonify(
            revision=revision,
            frame={'index': index, 'name': frames[index].name, **_annotation(annotation)},
            estimate=estimate and _estimate(estimate, annotation),
            started=[_summary(k, frames[k].name, each) for k, each in started.items()],
            fits=[{k: _finite(v) for k, v in asdict(fit).items()} for fit in learner.fits[-100:]],
            learning=learner.learning,
            problem=learner.problem,
            saving=labelling.saving,
            savingNote=labelling.saving_note,
        )

    @app.get('/density/<int:index>')
    def density(index: int) -> Response:
        estimate = learner.estimates.get(index)
        return density_picture(estimate.count) if estimate and estimate.count else abort(404)

    @app.get('/next')
    def next_frame() -> Response:
        return jsonify(frame=learner.next_frame(set(request.args.getlist('skip', type=int))))

    @app.post('/model')
    def save_model() -> Response:
        labelling.save_model()
        return jsonify({})

    return app


def _change(change: dict[str, Any]) -> Change:
    part, finished, model = map(change.get, ('part', 'finished', 'suggestedBy'))
    if not isinstance(finished, bool | None) or not isinstance(model, str | None):
        raise TypeError('finished is true or false, and suggestedBy a text')
    if part:
        left, top, right, bottom = (round(float(edge), 2) for edge in part)
        part = left, top, right, bottom
    add, remove = rounded(change.get('add', ())), rounded(change.get('remove', ()))
    return Change(add, remove, finished, part, model, bool(change.get('ifBlank')))


def _annotation(annotation: Annotation) -> dict[str, Any]:
    return {
        'dots': annotation.dots,
        'finished': annotation.finished,
        'part': annotation.part or [],
        'suggestedBy': annotation.suggested_by,
    }


def _summary(index: int, name: str, annotation: Annotation) -> dict[str, Any]:
    state = 'done' if annotation.confirmed else 'suggested' if annotation.finished else 'started'
    return {'index': index, 'name': name, 'count': len(annotation.counted_dots), 'state': state}


def _estimate(estimate: Estimate, annotation: Annotation) -> dict[str, Any]:
    if estimate.count is None or estimate.dots is None:
        return {'fits': estimate.fits, 'note': estimate.problem, 'proposals': [], 'total': None}
    count = estimate.count
    return {
        'fits': estimate.fits,
        'note': count.reason,
        'proposals': rounded(without_dotted(estimate.dots, np.reshape(annotation.dots, (-1, 2)))),
        **{name: _finite(getattr(count, name)) for name in ('total', 'low', 'high')},
    }


def _finite(number: float | None) -> float | None:
    """JSON has no NaN."""
    return float(number) if number is not None and math.isfinite(number) else None
