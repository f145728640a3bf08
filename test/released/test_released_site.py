"""A site's folder that commit 8aac34e saved opens with its names, counts and visits."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from mesa_vision.camera.poses import Poses
from mesa_vision.data.outputs import adopt_outputs
from mesa_vision.mapping.floor_map import read_floor_map
from mesa_vision.workflows.patrol_live import LivePatrol

SAVED = Path(__file__).parent / 'version2'


def rooms_in(folder):
    rooms = json.loads((folder / 'rooms.json').read_text(encoding='utf-8'))['rooms']
    return {room['name']: room for room in rooms}


def visits_in(folder):
    rows = csv.DictReader((folder / 'visits.csv').read_text(encoding='utf-8').splitlines())
    return [(row['start'], row['end'], row['room']) for row in rows]


def test_the_mapper_goes_on_from_it(tmp_path):
    site = shutil.copytree(SAVED / 'site', tmp_path / 'site')
    adopt_outputs(site.iterdir())
    live = LivePatrol(site, Poses(), None, 8.0)
    live.use_floor(read_floor_map(SAVED / 'floor.yaml'), 'map')
    live.save()
    before, after = rooms_in(SAVED / 'site'), rooms_in(site)
    assert set(after) == {'Büro 12', 'Corridor 1', 'Kitchen 1'}
    for name, room in before.items():
        assert after[name]['category'] == room['category']
        assert after[name]['count'] == pytest.approx(room['count'], rel=0.03)
    assert visits_in(site) == visits_in(SAVED / 'site')
