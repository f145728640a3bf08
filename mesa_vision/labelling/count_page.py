"""The server of `count label`: it saves the page's edits, and tells it what the models say."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, jsonify, request

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.settings import Settings
from mesa_vision.data.dotted import UNNAMED, read_dotted
from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.sequences.categories import is_name
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotation, Annotations, Change
from mesa_vision.labelling.frame_folder import is_image_folder, open_frame_folder
from mesa_vision.labelling.learner import ModelSaver, Proposal, Proposer, Relearner
from mesa_vision.labelling.pictures import add_pictures, density_picture
from mesa_vision.labelling.server import FrameIndex, add_sync, decoded, page_app
from mesa_vision.workflows.count_data import as_mounted

log = logging.getLogger(__name__)

MODEL_NAME = 'counter.model'
STOP_SECONDS = 1.0
"""How long the end of the program waits for training to notice that it is cancelled."""


@dataclass(frozen=True)
class _Edit(Change):
    frame: str = ''


@dataclass(frozen=True)
class _Query:
    """The page's classes, the frame that it shows, and the frames that it has passed over."""

    classes: tuple[str, ...] = ()
    frame: str = ''
    skipped: tuple[str, ...] = ()


@contextmanager
def label_counts(
    source: Path,
    output: Path | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    settings: Settings | None = None,
    *,
    model_file: Path | None = None,
    labels: Sequence[str] = (),
) -> Iterator[tuple[Flask, Path]]:
    """Yield the page for a folder, a video or a bag, and the folder that gets the dots.

    The models learn while the block lasts. One that is still training at its end is not saved.
    """
    with open_frame_folder(source, output, options, labels) as folder:
        if model_file:
            check_outputs([(model_file, 'counter')])
        annotations, settings = Annotations(folder), settings or Settings()
        if is_image_folder(source) and source.resolve() != folder.path.resolve():
            dotted = read_dotted(source, label=folder.labels, required=False)
            annotations.copy_from(as_mounted(dotted, options))
        learner = Relearner(annotations, settings, lambda: proposer.worker.wake())
        proposer = Proposer(annotations, learner)
        saver = ModelSaver(annotations, model_file or folder.path / MODEL_NAME, settings)
        workers = learner.worker, proposer.worker, saver.worker
        for worker in workers:
            worker.thread.start()
        try:
            yield _count_app(source, annotations, learner, proposer, saver), folder.path
        finally:
            if saver.worker.activity:
                log.warning('%s: not saved, because training was interrupted', saver.file)
            for worker in workers:
                worker.stop()
            deadline = time.monotonic() + STOP_SECONDS
            for worker in workers:
                worker.thread.join(max(0, deadline - time.monotonic()))


def _count_app(
    source: Path,
    annotations: Annotations,
    learner: Relearner,
    proposer: Proposer,
    saver: ModelSaver,
) -> Flask:
    app, folder = page_app('count.html'), annotations.folder
    index = FrameIndex([frame.name for frame in folder.frames])

    def save(sent: dict[str, Any]) -> None:
        edit = decoded(sent, _Edit)
        for name in {*edit.finished, *(label for _, _, label in edit.add)}:
            if not is_name(name):
                raise InputError(f'{name!r} cannot be the name of a class')
        annotations.change(index[edit.frame], edit)
        learner.worker.wake()

    def state(sent: dict[str, Any]) -> dict[str, Any]:
        query, fit = decoded(sent, _Query), learner.fit
        shown, frame = index.indices.get(query.frame), None
        if shown is not None:
            proposal = proposer.proposal(shown, query.classes)
            frame = _frame(query.frame, annotations[shown], proposal)
        return {
            'frame': frame,
            'classes': annotations.classes(),
            'started': [_summary(index.names[k], a) for k, a in annotations.started().items()],
            'learner': learner.worker.status()
            | {
                'frames': fit.frames if fit else 0,
                'advice': fit.model.training.get('advice', '') if fit else '',
                'errors': [_errors(classes) for classes in learner.errors[-50:]],
                'downloadProblem': learner.download_problem,
            },
            'saver': saver.status(),
        }

    @app.get('/density/<int:number>')
    def density(number: int) -> Response:
        proposal = proposer.proposals.get(number)
        classes = proposal.count.classes if proposal and proposal.count else {}
        found = classes.get(request.args.get('class', ''))
        return abort(404) if found is None else density_picture(found.grid)

    @app.post('/next')
    def next_frame() -> Response:
        query = decoded(request.get_json(), _Query)
        skipped = {index.indices.get(name, -1) for name in query.skipped}
        picked = proposer.next_frame(query.classes, skipped)
        return jsonify(frame=None if picked is None else index.names[picked])

    @app.post('/<any(save, retry):job>')
    def start(job: str) -> Response:
        {'save': saver.save, 'retry': learner.retry}[job]()
        return jsonify({})

    data = {
        'title': source.resolve().name,
        'savedIn': str(folder.path),
        'names': index.names,
        'pictures': add_pictures(app, folder.frames),
        'modelFile': str(saver.file),
        'unnamed': UNNAMED,
        'hiddenClasses': sorted(folder.hidden_classes),
    }
    add_sync(app, data, save, state)
    return app


def _frame(name: str, annotation: Annotation, proposal: Proposal | None) -> dict[str, Any]:
    return {
        'name': name,
        'dots': [dot[:3] for dot in annotation.dots],
        'finished': sorted(annotation.finished),
        'part': annotation.part or [],
        'suggestedBy': annotation.suggested_by,
        'proposal': proposal and _proposal(proposal),
    }


def _summary(name: str, annotation: Annotation) -> dict[str, Any]:
    return {
        'name': name,
        'counts': list(annotation.counts.items()),
        'finished': sorted(annotation.finished),
        'suggestedBy': annotation.suggested_by,
    }


def _proposal(proposal: Proposal) -> dict[str, Any]:
    """The rings are the counter's own points. Each has its x, y, class and width."""
    count, points = proposal.count, proposal.points
    return {
        'model': id(proposal.fit),
        'note': count.reason if count else proposal.problem,
        'classes': list(count.classes) if count else [],
        'rings': [(round(p.x, 2), round(p.y, 2), p.label, round(p.size, 1)) for p in points],
    }


def _errors(classes: dict[str, Any]) -> list[dict[str, Any]]:
    """The error of each class that has one, beside that of a constant guess."""
    return [
        {'label': label, 'mae': errors['mae'], 'constant': _finite(errors.get('constant_mae'))}
        for label, errors in classes.items()
        if _finite(errors.get('mae')) is not None
    ]


def _finite(number: float | None) -> float | None:
    """JSON has no NaN."""
    return float(number) if number is not None and math.isfinite(number) else None
