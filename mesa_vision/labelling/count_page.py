"""What the page of `count label` asks of the server."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from flask import Flask, Response, abort, jsonify, request

from mesa_vision.labelling.pictures import add_pictures, density_picture
from mesa_vision.labelling.server import add_changes, frame_index, page_app
from mesa_vision.workflows.label_counts import CountLabelling
from mesa_vision.workflows.label_dots import Annotation, Change, rounded
from mesa_vision.workflows.label_learner import Estimate
from mesa_vision.workflows.label_proposals import without_dotted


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
