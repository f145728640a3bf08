"""patrol.npz, from which room_mapper goes on after a restart."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_bytes, reading
from mesa_vision.mapping.findings import Findings, Visit
from mesa_vision.mapping.layer import FLOOR, OBJECTS, Layer
from mesa_vision.mapping.tally import Margins, Tally
from mesa_vision.mapping.track import Spot, Track

FINDINGS = 'patrol.npz'
_VERSION = 1
_LAYERS = ('latest', 'counted')


def write_findings(folder: Path, findings: Findings, world_frame: str) -> None:
    """The floor map is not saved: the robot has its own."""
    manifest = {
        'format_version': _VERSION,
        'world_frame': world_frame,
        'track': [vars(spot) for spot in findings.track.spots.values()],
        'margins': asdict(findings.margins),
        'visits': [asdict(visit) for visit in findings.visits],
    }
    arrays = {
        f'{name}.{part}': array
        for name in _LAYERS
        for part, array in vars(getattr(findings, name)).items()
    }
    # It is read back at the start, so it is ours, even if a copy has lost the mark of an output.
    with atomic_write(folder / FINDINGS, overwrite=True) as file:
        np.savez(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)


def read_findings(folder: Path) -> tuple[Findings, str | None]:
    """What was saved in a folder with its world frame, or else nothing."""
    path = folder / FINDINGS
    if not path.exists():
        return Findings(), None
    with reading(path, 'saved patrol'):
        try:
            saved = dict(np.load(io.BytesIO(read_bytes(path, 2 * 10**9))))
        except (zipfile.BadZipFile, EOFError) as error:
            raise ValueError(error) from error
        manifest = json.loads(saved['manifest'].tobytes())
        if manifest['format_version'] != _VERSION:
            raise ValueError(f'its format version is {manifest["format_version"]}')
        latest, counted = (
            Layer(saved[f'{name}.objects'].astype(OBJECTS), saved[f'{name}.floor'].astype(FLOOR))
            for name in _LAYERS
        )
        track = Track(Spot(**spot) for spot in manifest['track'])
        visits = tuple(Visit(**v | {'tally': Tally(**v['tally'])}) for v in manifest['visits'])
        findings = Findings(None, track, latest, counted, Margins(**manifest['margins']), visits)
        return findings, str(manifest['world_frame'])
