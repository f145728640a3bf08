"""The server of `place label`. The page works out each edit, and says which visits result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from flask import Flask

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.sequences.categories import is_name
from mesa_vision.errors import InputError
from mesa_vision.labelling.cuts import Scan
from mesa_vision.labelling.pictures import add_pictures
from mesa_vision.labelling.place_file import PlaceFile, VisitName, open_place_file
from mesa_vision.labelling.server import FrameIndex, add_sync, decoded, page_app


@dataclass
class _Edit:
    """The visits that replace those up to the frame `last`: first frame, category and area."""

    visits: Annotated[list[tuple[str, str, str]], msgspec.Meta(min_length=1)]
    last: str


@dataclass
class _Query:
    """The start and the end of each visit for which the page wants the model's name."""

    spans: list[tuple[int, int]]


@contextmanager
def label_places(
    sequence: Path,
    output: Path,
    options: FrameOptions = DEFAULT_OPTIONS,
    *,
    model: Path | None = None,
    labels: Path | None = None,
) -> Iterator[Flask]:
    """Yield the page for a sequence, and look for its cuts while the block lasts."""
    with open_place_file(sequence, output, options, labels) as file:
        scan = Scan([each.frame for each in file.frames], model)
        file.start()
        scan.start()
        try:
            yield _place_app(file, scan)
        finally:
            scan.stop()


def _place_app(file: PlaceFile, scan: Scan) -> Flask:
    app, frames = page_app('place.html'), [each.frame for each in file.frames]
    index = FrameIndex([each.name for each in file.frames])

    def save(sent: dict[str, Any]) -> None:
        edit = decoded(sent, _Edit)
        visits = {index[frame]: _checked(VisitName(*name)) for frame, *name in edit.visits}
        if max(visits) > index[edit.last]:
            raise InputError('the frames are no longer in the order in which they were labelled')
        file.replace(visits, index[edit.last] + 1)

    def state(sent: dict[str, Any]) -> dict[str, Any]:
        problem = scan.problem
        try:
            file.refresh()
        except InputError as error:
            problem = str(error)
        spans = [] if scan.cuts is None else decoded(sent, _Query).spans
        return {
            'visits': [{'start': k, **name._asdict()} for k, name in sorted(file.visits.items())],
            'suggestions': {f'{start} {end}': scan.name(start, end) for start, end in spans},
            'cuts': scan.cuts,
            'scanned': round(scan.progress, 2),
            'problem': problem,
        }

    stamps = [frame.stamp_ns for frame in frames if frame.stamp_ns is not None]
    seconds = [round((stamp - stamps[0]) / 1e9, 2) for stamp in stamps]
    data = {
        'title': file.sequence.resolve().name,
        'savedIn': str(file.path),
        'names': index.names,
        'pictures': add_pictures(app, frames),
        'seconds': seconds if len(seconds) == len(frames) else None,
        'taught': list(scan.model.categories) if scan.model else [],
    }
    add_sync(app, data, save, state)
    return app


def _checked(name: VisitName) -> VisitName:
    if name.category and (not is_name(name.category) or '\ufffd' in name.category):
        raise InputError(f'{name.category!r}: a name cannot hold control characters')
    return name
