"""patrol.npz, the saved store, from which the next patrol goes on."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_bytes, reading
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.landmarks import LANDMARK, Landmarks
from mesa_vision.mapping.results import RoomVisit
from mesa_vision.mapping.seen_floor import FLOOR_CELL, SeenFloor
from mesa_vision.mapping.store import Margins, PatrolLog, Store
from mesa_vision.mapping.track import Spot, Track

STORE = 'patrol.npz'
VERSION = 2
KEPT_VISITS = 10_000


@dataclass
class _Manifest:
    """The parts of a store that are not arrays. Version 1 has only the first three."""

    world_frame: str | None
    track: list[Spot]
    visits: list[RoomVisit]
    time: float = 0.0
    labels: tuple[str, ...] = ()
    counters: dict[str, list[int]] | None = None
    class_margins: dict[str, Margins] | None = None
    inherited: tuple[RoomVisit, ...] = ()
    log: PatrolLog | None = None


def write_store(folder: Path, store: Store) -> None:
    """Replace the folder's store. It was read at the start, so it is ours."""
    arrays = _arrays(store)
    if store.before:
        arrays |= {f'before.{name}': array for name, array in _arrays(store.before).items()}
    with atomic_write(folder / STORE, overwrite=True) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_store(folder: Path) -> Store:
    """The store that was saved in a folder, or else an empty one."""
    path = folder / STORE
    if not path.exists():
        return Store()
    with reading(path, 'saved patrol'):
        try:
            with zipfile.ZipFile(io.BytesIO(read_bytes(path, 2 * 10**9))) as archive:
                saved = {
                    name.removesuffix('.npy'): np.load(io.BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise ValueError(error) from error
        store = _store(saved)
        if before := {n.removeprefix('before.'): a for n, a in saved.items() if 'before.' in n}:
            store.before = _store(before)
        return store


def _arrays(store: Store) -> dict[str, Array]:
    manifest = _Manifest(
        store.world_frame,
        list(store.track.spots.values()),
        store.visits[-KEPT_VISITS:],
        store.time,
        tuple(store.labels),
        store.counters,
        store.margins,
        tuple(store.inherited),
        store.log,
    )
    text = json.dumps({'format_version': VERSION, **msgspec.to_builtins(manifest)})
    pictures = store.landmarks.pictures
    return {
        'manifest': np.frombuffer(text.encode(), np.uint8),
        'landmarks': store.landmarks.rows,
        'floor': store.floor.cells,
        'picture_ids': np.array(list(pictures), np.int64),
        'picture_sizes': np.array([len(picture) for picture in pictures.values()], np.int64),
        'pictures': np.frombuffer(b''.join(pictures.values()), np.uint8),
    }


def _store(saved: Mapping[str, Array]) -> Store:
    document: dict[str, Any] = json.loads(saved['manifest'].tobytes())
    version = document['format_version']
    if version not in (1, VERSION):
        raise ValueError(f'its format version is {version}, so a newer mesa_vision saved it')
    manifest = msgspec.convert(document, _Manifest)
    store = Store(manifest.world_frame, track=Track(manifest.track), visits=manifest.visits)
    if version == 1:
        # Its voxels name no objects. The rooms' counts are taken over from rooms.json.
        old = saved['latest.floor']
        rows = store.floor.rows_of(old['cell'])
        store.floor.cells['wall'][rows] = old['wall']
        return replace(store, time=max((visit.end for visit in store.visits), default=0.0))
    pieces = np.split(saved['pictures'], np.cumsum(saved['picture_sizes'])[:-1])
    pictures = dict(zip(saved['picture_ids'].tolist(), (piece.tobytes() for piece in pieces)))
    return replace(
        store,
        time=manifest.time,
        labels=list(manifest.labels),
        counters=manifest.counters or {},
        margins=manifest.class_margins or {},
        landmarks=Landmarks(saved['landmarks'].astype(LANDMARK), pictures),
        floor=SeenFloor(saved['floor'].astype(FLOOR_CELL)),
        inherited=list(manifest.inherited),
        log=manifest.log or PatrolLog(),
    )
