"""The demo: learn on one floor of a generated building, and patrol another through the nodes."""

from __future__ import annotations

import logging
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mesa_vision.data.documents import read_json
from mesa_vision.data.provenance import check_replaceable
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.demo.building import TAUGHT, write_building
from mesa_vision.demo.floor import Floor
from mesa_vision.demo.private_ros import keep_ros_private, node_command, running
from mesa_vision.errors import InputError
from mesa_vision.mapping.site import ROOMS
from mesa_vision.mapping.store_file import STORE
from mesa_vision.places.training import train_places

log = logging.getLogger(__name__)

_MARK = '.mesa_vision_demo'
_QUIET = '--log-level', 'warn'


class RoomScore(NamedTuple):
    name: str
    category: str | None
    counts: Mapping[str, float]
    true_category: str
    true_counts: Counter[str]


def run_demo(out: Path) -> None:
    """Draw, train and replay into a folder, and print the scores of the frames and the rooms."""
    if not (find_spec('rclpy') and find_spec('mesa_vision.msg')):
        raise InputError(
            "the demo needs ROS 2 and this package's messages: run `make demo` in the checkout, "
            'or source a colcon workspace that holds the package'
        )
    keep_ros_private()
    counter, places = out / 'counter.model', out / 'places.model'

    log.info('1/4 drawing two floors of a building')
    clear_demo(out)
    building = write_building(out / 'building')
    world = building.world

    log.info('2/4 training the counter on the first floor, in the trainer node')
    training = {'data': world.train, 'output': counter, 'stereo': True, 'features': 'dinov2'}
    with running(node_command('trainer', training, *_QUIET)) as trainer:
        log.info('3/4 training the place classifier on the first floor')
        train_places([read_sequence(world.train)]).save(places)
        _finish('trainer', trainer)

    log.info("4/4 replaying the second floor's bag through the nodes")
    models = {'place_model': places, 'count_model': counter, 'temporal': True}
    truth = {'labels': world.labels, 'dots': world.dots, 'output': out / 'frames', 'mapping': True}
    mapping = {'floor': building.floor_map, 'output': out}
    # Replay is the camera, and keeps quiet until the nodes are ready and after its last frame.
    with (
        running(node_command('room_mapper', mapping, *_QUIET)) as mapper,  # It saves as it ends.
        running(node_command('vision', {**models, 'camera_timeout': 3600}, *_QUIET)),
        running(node_command('replay', {'source': world.bag, **truth}, *_QUIET)) as replay,
    ):
        _finish('replay', replay)
    _finish('room_mapper', mapper)
    print(f'\n{_table(list(room_scores(building.floor, out)))}\n')
    print(f'frames    {out / "frames" / "index.html"}\nreport    {out / "index.html"}')


def room_scores(floor: Floor, out: Path) -> Iterator[RoomScore]:
    """What the mapper saved of each room, beside the truth."""
    if not (out / ROOMS).exists():
        raise InputError('the room_mapper node saved no map; see above')
    for room in read_json(out / ROOMS)['rooms']:
        space = floor.space_at(np.array(room['goal'][:2]))
        counts = {label: each['count'] for label, each in (room['classes'] or {}).items()}
        true = floor.spaces[space].category, floor.truth(space)
        yield RoomScore(room['name'], room['category'], counts, *true)


def _table(scores: Sequence[RoomScore]) -> str:
    labels = sorted({label for score in scores for label in score.true_counts})
    lines = [f'{"room":<12}{"category":<10}{"truth":<22}' + ''.join(f'{n:>12}' for n in labels)]
    for name, category, counts, true_category, true_counts in scores:
        true = true_category + ('' if true_category in TAUGHT else ' (not taught)')
        found = (f'{counts[n]:.0f}' if n in counts else '-' for n in labels)
        cells = (f'{f"{count} of {true_counts[n]}":>12}' for n, count in zip(labels, found))
        lines.append(f'{name:<12}{category or "-":<10}{true:<22}' + ''.join(cells))
    return '\n'.join(lines)


def clear_demo(out: Path) -> None:
    """Remove an earlier demo's building, map and report, and never anything else."""
    if (out / _MARK).exists():
        _remove_building(out / 'building')
        for name in STORE, ROOMS, 'history.csv', 'index.html':
            (out / name).unlink(missing_ok=True)
    elif out.exists() and any(out.iterdir()):
        raise InputError(f'{out}: holds other files: choose a new or empty folder')
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()


def _remove_building(folder: Path) -> None:
    """If the user has added or corrected dots or labels in it, it is only moved aside."""
    try:
        for table in folder.rglob('*.csv'):
            check_replaceable(table, None)
    except InputError:
        kept = folder.rename(tempfile.mkdtemp(prefix='earlier_building_', dir=folder.parent))
        log.warning('%s was edited, so it is kept as %s', folder, kept)
    else:
        shutil.rmtree(folder, ignore_errors=True)


def _finish(name: str, process: subprocess.Popen[Any]) -> None:
    if process.wait():
        raise InputError(f'the {name} node failed with status {process.returncode}; see above')
