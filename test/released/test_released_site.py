"""A site's folder that commit 8aac34e saved opens with its names, counts and visits."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from hall import FLOOR, ROUTE, lap

from mesa_vision.camera.poses import Poses
from mesa_vision.mapping.floor_map import read_floor_map
from mesa_vision.workflows.patrol_files import redraw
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
    live = LivePatrol(site, Poses(), None, 8.0)
    live.use_floor(read_floor_map(SAVED / 'floor.yaml'), 'map')
    live.save()
    before, after = rooms_in(SAVED / 'site'), rooms_in(site)
    assert set(after) == {'Büro 12', 'Corridor 1', 'Kitchen 1'}
    for name, room in before.items():
        assert after[name]['category'] == room['category']
        assert after[name]['count'] == pytest.approx(room['count'], rel=0.03)
    assert visits_in(site) == visits_in(SAVED / 'site')


@pytest.mark.parametrize('by_the_mapper', [True, False])
def test_its_counts_stay_until_the_rooms_are_seen_again(tmp_path, by_the_mapper):
    site = shutil.copytree(SAVED / 'site', tmp_path / 'site')
    if not by_the_mapper:  # `patrol` saved no store.
        (site / 'patrol.npz').unlink()
    before = {name: room['count'] for name, room in rooms_in(site).items()}
    for _ in range(2):
        redraw(site)
        assert {name: room['count'] for name, room in rooms_in(site).items()} == before

    live = LivePatrol(site, Poses(), None, 8.0)
    live.use_floor(read_floor_map(SAVED / 'floor.yaml'), 'map')
    in_office = [FLOOR.space_at(pose[:2]) == 1 for pose in ROUTE]
    last = len(in_office) - in_office[::-1].index(True)
    for frame in lap()[:last]:
        live.patrol.add(frame)
    live.patrol.end_recording()
    live.save()
    assert rooms_in(site)['Büro 12']['count'] == 14 != before['Büro 12']
    assert rooms_in(site)['Kitchen 1']['count'] == before['Kitchen 1']
