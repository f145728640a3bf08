"""What the page of `place label` asks of the server."""

from __future__ import annotations

from typing import Any

from flask import Flask, Response, jsonify, request

from mesa_vision.data.sequences.categories import category_key
from mesa_vision.labelling.pictures import add_pictures
from mesa_vision.labelling.server import add_changes, frame_index, page_app
from mesa_vision.workflows.label_place_file import with_ends
from mesa_vision.workflows.label_places import PlaceLabelling


def place_app(labelling: PlaceLabelling, title: str, key: str) -> Flask:
    """The page, and the requests that it makes."""
    app, scan, length = page_app('place.html', key), labelling.scan, labelling.length
    frames = [each.frame for each in labelling.file.frames]
    pictures = add_pictures(app, frames)

    def apply(tab: str, change: dict[str, Any]) -> None:
        match change:
            case {'action': 'cut' | 'join' as action, 'frame': frame}:
                getattr(labelling, action)(tab, frame_index(frame, length))
            case {'action': 'move', 'frame': frame, 'to': int(to)}:
                labelling.move(tab, frame_index(frame, length), to)
            case {'action': 'name', 'frame': frame, 'category': str(category)}:
                continued = bool(change.get('continued'))
                labelling.name(tab, frame_index(frame, length), category, continued)
            case {'action': 'undo' | 'redo' | 'accept_names' | 'propose_cuts' as action}:
                getattr(labelling, action)(tab)
            case _:
                raise ValueError('an unknown action')

    add_changes(app, apply)

    @app.get('/data')
    def data() -> Response:
        stamps = [frame.stamp_ns for frame in frames if frame.stamp_ns is not None]
        seconds = [round((stamp - stamps[0]) / 1e9, 2) for stamp in stamps]
        return jsonify(
            key=key,
            title=title,
            length=length,
            pictures=pictures,
            file=str(labelling.file.path),
            names=[each.name for each in labelling.file.frames],
            seconds=seconds if len(seconds) == length else None,
        )

    @app.get('/state')
    def state() -> Response:
        revision = f'{pictures}{labelling.revision}'
        if request.args.get('since') == revision:
            return Response(status=204)
        spans = with_ends(labelling.visits, length)
        taught = scan.model.categories if scan.model else []
        named = [*taught, *(room.category for _, _, room in spans if room.category)]
        categories = {category_key(category): category for category in named}
        visits = []
        for start, end, room in spans:
            suggestion = '' if room.category else scan.name(start, end)
            visits.append(
                {
                    'start': start,
                    'end': end,
                    'category': room.category,
                    'suggestion': suggestion,
                    'kind': category_key(room.category or suggestion),
                }
            )
        can_undo, can_redo = labelling.can_undo_and_redo(request.args.get('tab', ''))
        return jsonify(
            revision=revision,
            visits=visits,
            categories=sorted(categories.values()),
            scanned=scan.progress,
            canUndo=can_undo,
            canRedo=can_redo,
        )

    return app
