"""The server of `place label`: edits to the cuts and the names, and the requests."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from flask import Flask, Response, jsonify, request

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.sequences.categories import category_key, is_name
from mesa_vision.errors import InputError
from mesa_vision.labelling.cuts import Scan
from mesa_vision.labelling.pictures import add_pictures
from mesa_vision.labelling.place_file import (
    PlaceFile,
    Room,
    Visits,
    open_place_file,
    with_ends,
)
from mesa_vision.labelling.server import add_changes, frame_index, page_app

Step = tuple[Visits, Visits]
"""The visits that an edit took out, and those that it put in."""


class PlaceLabelling:
    """Each edit is made to the visits as they are now, so it leaves other tabs' edits alone.

    `tab` says whose edit it is: a tab undoes only its own.
    """

    def __init__(self, file: PlaceFile, model: Path | None) -> None:
        self.file, self.length = file, len(file.frames)
        self.visits, self._seen = file.read(), self._signature()
        self.revision, self._revisions = 0, count(1)
        self.scan = Scan([each.frame for each in file.frames], model, self._on_scan)
        self._lock = threading.RLock()
        self._untouched = self.visits == {0: Room()}
        self._done: dict[str, list[Step]] = defaultdict(list)
        self._undone: dict[str, list[Step]] = defaultdict(list)

    def cut(self, tab: str, frame: int) -> None:
        """Start a new visit at a frame. Both sides keep the name."""
        self._edit(tab, lambda visits: visits | {frame: visits[_start_of(visits, frame)]})

    def join(self, tab: str, frame: int) -> None:
        """Remove a cut. The earlier visit's name holds, if it has one."""

        def joined(visits: Visits) -> Visits:
            if frame and (later := visits.pop(frame, None)) is not None:
                start = _start_of(visits, frame)
                visits[start] = visits[start] if visits[start].category else later
            return visits

        self._edit(tab, joined)

    def move(self, tab: str, frame: int, to: int) -> None:
        """Move a cut, no further than leaves each of its two visits a frame."""

        def moved(visits: Visits) -> Visits:
            if frame and (room := visits.pop(frame, None)) is not None:
                end = min((start for start in visits if start > frame), default=self.length)
                visits[min(max(to, _start_of(visits, frame) + 1), end - 1)] = room
            return visits

        self._edit(tab, moved)

    def name(self, tab: str, frame: int, category: str, continued: bool = False) -> None:
        """Name the visit that holds a frame. An empty name leaves it without a label.

        A name that is `continued` is still being typed, and is undone as a whole.
        """
        category = ' '.join(category.split())
        if category and (not is_name(category) or '\ufffd' in category):
            raise InputError(f'{category!r}: a name cannot hold control characters')

        def named(visits: Visits) -> Visits:
            start = _start_of(visits, frame)
            return visits | {start: visits[start]._replace(category=category)}

        self._edit(tab, named, continued)

    def accept_names(self, tab: str) -> None:
        """Give every unnamed visit the model's name for it."""

        def accepted(visits: Visits) -> Visits:
            return {
                start: room._replace(category=room.category or self.scan.name(start, end))
                for start, end, room in with_ends(visits, self.length)
            }

        self._edit(tab, accepted)

    def propose_cuts(self, tab: str) -> None:
        """Cut the unnamed visits where the view changes."""
        self._edit(tab, self._with_proposed_cuts)

    def undo(self, tab: str) -> None:
        self._revert(self._done[tab], self._undone[tab])

    def redo(self, tab: str) -> None:
        self._revert(self._undone[tab], self._done[tab])

    def can_undo_and_redo(self, tab: str) -> tuple[bool, bool]:
        return bool(self._done.get(tab)), bool(self._undone.get(tab))

    def _edit(self, tab: str, edited: Callable[[Visits], Visits], continued: bool = False) -> None:
        with self._lock:
            before = self._current()
            if (after := edited(dict(before))) != before:
                self._save(after)
                taken, put = before.items() - after.items(), after.items() - before.items()
                done = self._done[tab]
                if continued and done and done[-1][1] == dict(taken):
                    taken = set(done.pop()[0].items())
                if taken != put:
                    done.append((dict(taken), dict(put)))
                self._undone[tab].clear()

    def _revert(self, steps: list[Step], reverted: list[Step]) -> None:
        with self._lock:
            if not steps:
                return
            (taken, put), visits = steps.pop(), self._current()
            rest = dict(visits.items() - put.items())
            if not put.items() <= visits.items() or rest.keys() & taken.keys():
                raise InputError('that cannot be undone: it has since been changed elsewhere')
            self._save(rest | taken)
            reverted.append((put, taken))

    def _current(self) -> Visits:
        if self._signature() not in (self._seen, None):  # Another program has saved the file.
            self.visits, self._seen = self.file.read(), self._signature()
        return self.visits

    def _save(self, visits: Visits) -> None:
        self.file.write(visits)
        self.visits, self._seen, self._untouched = visits, self._signature(), False
        self.revision = next(self._revisions)

    def _signature(self) -> tuple[int, int] | None:
        if not self.file.path.exists():
            return None
        status = self.file.path.stat()
        return status.st_ino, status.st_mtime_ns

    def _with_proposed_cuts(self, visits: Visits) -> Visits:
        rooms = {cut: visits[_start_of(visits, cut)] for cut in self.scan.cuts or []}
        return visits | {cut: room for cut, room in rooms.items() if not room.category}

    def _on_scan(self) -> None:
        with self._lock:
            if self._untouched and self.scan.cuts is not None:
                self.visits = self._with_proposed_cuts(self.visits)
            self.revision = next(self._revisions)


@contextmanager
def label_places(
    sequence: Path,
    output: Path,
    options: FrameOptions = DEFAULT_OPTIONS,
    *,
    model: Path | None = None,
    labels: Path | None = None,
) -> Iterator[PlaceLabelling]:
    """Open a sequence for labelling, and look for its cuts while the block lasts."""
    with open_place_file(sequence, output, options, labels) as file:
        labelling = PlaceLabelling(file, model)
        labelling.scan.start()
        try:
            yield labelling
        finally:
            labelling.scan.stop()


def _start_of(visits: Visits, frame: int) -> int:
    return max(start for start in visits if start <= frame)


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
