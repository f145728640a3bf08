import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from floor_plans import plan

from mesa_vision.data.outputs import adopt_outputs
from mesa_vision.errors import InputError
from mesa_vision.mapping.floor_map import read_floor_map
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.site import Site, find_room

WEST, MIDDLE, EAST, CORRIDOR = (3, 5), (7, 5), (11, 5), (7, 1.7)


def offices(lefts=(1, 5, 9), more=(), walls=(), **grid):
    """Offices with their left walls at these x, along a corridor."""
    rooms = [(x, 2.6, x + 3.8, 7) for x in lefts]
    doors = [(x + 1, 2.4, x + 1.9, 2.6) for x in lefts]
    return Layout.of(plan([(1, 1, 17, 2.4), *rooms, *doors, *more], walls, **grid))


def run(folder, divided=None, categories=(), frame='map', site=None, figures=None):
    """Save a site, and return a function from a point to the entry of its room."""
    site = site or Site(folder)
    site.refresh()
    layout = site.arrange(divided or offices(), frame)

    def number_at(point):
        return int(layout.rooms_at(np.array([point], float))[0])

    rooms = site.rooms({number_at(at): (kind, 0.9) for at, kind in dict(categories).items()})
    site.save(rooms, dict.fromkeys(layout.goals, figures or {}))
    entries = {entry['number']: entry for entry in saved(folder)['rooms']}
    assert sorted(entries) == sorted(layout.goals)
    return lambda point: entries.get(number_at(point))


def saved(folder):
    return json.loads((folder / 'rooms.json').read_text())


def edit(folder, changes=(), add=(), **keys):
    """Change the entries of these names. None deletes one."""
    document, changes = saved(folder) | keys, dict(changes)
    document['rooms'] = [
        entry | change
        for entry in document['rooms']
        if (change := changes.get(entry['name'], {})) is not None
    ] + list(add)
    (folder / 'rooms.json').write_text(json.dumps(document))


def box(left, bottom, right, top):
    return [[left, bottom], [right, bottom], [right, top], [left, top]]


def later_runs(folder):
    """A restart, frames in odom, a partial map, and two new versions of the floor map."""
    yield run(folder)
    run(folder, offices((3,)), frame='odom')
    yield run(folder, categories={WEST: 'Office', MIDDLE: 'Office'})
    run(folder, offices((9,)))
    yield run(folder, offices((1, 5, 9, 13), resolution=0.1, origin=(0.04, -0.03, 0.0)))
    yield run(folder, offices(walls=[(1, 6.4, 2, 7)]))


def test_every_edit_stays(tmp_path):
    name = run(tmp_path)(WEST)['name']
    edits = {'name': 'Café', 'category': 'Lab', 'goal': [2.00001, 4, 1], 'capacity': 4, 'a': [{}]}
    edit(tmp_path, {name: edits}, wifi='notes')
    for at in later_runs(tmp_path):
        assert {key: at(WEST)[key] for key in edits} == edits
        assert saved(tmp_path)['wifi'] == 'notes'


def test_a_category_stays_the_owners_after_the_robot_has_agreed_with_it(tmp_path):
    edit(tmp_path, {run(tmp_path)(WEST)['name']: {'category': 'Lab'}})
    run(tmp_path, categories={WEST: 'Lab'})
    room = run(tmp_path, categories={WEST: 'Office'})(WEST)
    assert room['category'] == 'Lab'
    edit(tmp_path, {room['name']: {'edited': []}})
    assert run(tmp_path, categories={WEST: 'Office'})(WEST)['category'] == 'Office'


def test_rooms_with_one_name_are_joined_and_can_be_parted_again(tmp_path):
    at = run(tmp_path)
    west, east = at(WEST)['name'], at(EAST)['name']
    both = (
        {'name': 'Sales', 'capacity': 3, 'phone': 1},
        {'name': 'sales ', 'capacity': 4, 'phone': 2},
    )
    edit(tmp_path, dict(zip((west, east), both)))
    for at in later_runs(tmp_path):
        assert at(WEST) == at(EAST) != at(MIDDLE)
        assert [at(WEST)[key] for key in ('name', 'capacity', 'phone')] == ['Sales', 7, 1]
        assert at(WEST)['joined'] == [{'phone': 2}]
    edit(tmp_path, {'Sales': None})
    assert run(tmp_path)(EAST) is None
    edit(tmp_path, removed=[])
    assert run(tmp_path)(EAST)['name'] == east


@pytest.mark.parametrize('copy', [True, False])
def test_a_room_is_split_by_a_new_entry(tmp_path, copy):
    west = run(tmp_path)(WEST)
    edit(
        tmp_path, add=[(west if copy else {}) | {'name': 'Nook', 'polygon': box(1.1, 5, 4.7, 6.9)}]
    )
    for at in later_runs(tmp_path):
        assert (at((3, 6))['name'], at((3, 6))['polygon']) == ('Nook', box(1.1, 5, 4.7, 6.9))
        assert at((3, 3.5))['number'] == west['number']
        assert at((3, 3.5))['goal'][1] < 5 < at((3, 6))['goal'][1]
        assert at((3, 7.05))['name'] == 'Nook'


def test_what_lies_outside_a_drawn_outline_or_in_a_removed_room_is_in_no_room(tmp_path):
    at = run(tmp_path)
    edit(tmp_path, {at(WEST)['name']: {'polygon': box(1, 2.6, 4.8, 5)}, at(MIDDLE)['name']: None})
    for at in later_runs(tmp_path):
        assert at((3, 4))['polygon'] == box(1, 2.6, 4.8, 5)
        assert at((3, 5.4)) is at(MIDDLE) is at((8.6, 5)) is None
        assert len(saved(tmp_path)['removed']) == 1


def test_named_rooms_stay_apart_when_a_new_map_loses_their_wall(tmp_path):
    at = run(tmp_path)
    edit(tmp_path, {at(WEST)['name']: {'name': 'Café'}})
    merged = offices(more=[(4, 2.6, 6, 7)])
    assert len(merged.goals) == 3
    for _ in range(2):
        now = run(tmp_path, merged)
        assert (now((4.5, 5))['name'], now((5.3, 5))['name']) == ('Café', at(MIDDLE)['name'])


@pytest.mark.parametrize('origin', [(4.0, 0.0, 0.0), (-7.0, 12.0, 2.5)])
def test_rooms_follow_a_new_map_whose_frame_starts_elsewhere(tmp_path, origin):
    def there(point):
        moved = complex(*point) * np.exp(1j * origin[2]) + complex(*origin[:2])
        return moved.real, moved.imag

    at = run(tmp_path)
    edit(tmp_path, {at(WEST)['name']: {'name': 'Café', 'goal': [2, 4, 1]}, at(EAST)['name']: None})
    now = run(tmp_path, offices(walls=[(1, 6.4, 2, 7)], origin=origin))
    assert [now(there(p))['name'] for p in (WEST, MIDDLE)] == ['Café', at(MIDDLE)['name']]
    assert now(there(EAST)) is None
    yaw = math.remainder(1 + origin[2], math.tau)
    assert now(there(WEST))['goal'] == pytest.approx([*there((2, 4)), yaw], abs=0.1)


def test_edits_of_a_released_site_are_told_from_its_own_values(tmp_path):
    released = Path(__file__).parents[1] / 'released/version2'
    shutil.copytree(released / 'site', tmp_path, dirs_exist_ok=True)
    adopt_outputs([tmp_path / 'rooms.png', tmp_path / 'rooms.yaml'])
    edits = {'category': 'Pantry', 'goal': [4.5, -3.0, 0]}
    edit(tmp_path, {'Kitchen 1': edits})
    run(tmp_path, Layout.of(read_floor_map(released / 'floor.yaml')))
    rooms = {room['name']: room for room in saved(tmp_path)['rooms']}
    assert {name: room['edited'] for name, room in rooms.items()} == {
        'Büro 12': [],
        'Corridor 1': [],
        'Kitchen 1': list(edits),
    }
    assert {key: rooms['Kitchen 1'][key] for key in edits} == edits


def test_an_automatic_name_never_passes_to_another_room(tmp_path):
    places = {}
    rng = np.random.default_rng(0)
    for _ in range(12):
        lefts = [x for x in (1, 5, 9, 13) if rng.random() < 0.7]
        kinds = {(x + 2, 5): str(rng.choice(['Office', 'Lab', 'unknown'])) for x in lefts}
        at = run(tmp_path, offices(lefts, resolution=0.1), kinds)
        for point, kind in kinds.items():
            assert at(point)['name'].startswith(kind.replace('unknown', 'Room'))
            assert places.setdefault(at(point)['name'], point) == point
    assert len(places) <= 12


def test_a_stale_copy_from_an_editor_changes_only_what_was_typed(tmp_path):
    site = Site(tmp_path)
    name = run(tmp_path, site=site)(WEST)['name']
    stale = (tmp_path / 'rooms.json').read_text()
    run(tmp_path, offices((1, 5, 9, 13)), {EAST: 'Office'}, site=site)
    run(tmp_path, offices((1, 5, 9, 13)), {MIDDLE: 'Office'}, site=site)
    (tmp_path / 'rooms.json').write_text(stale.replace(name, 'Café'))
    at = run(tmp_path, offices((1, 5, 9, 13)), {MIDDLE: 'Office', WEST: 'Lab'}, site=site)
    assert [at(p)['name'] for p in (WEST, MIDDLE, EAST)] == ['Café', 'Office 2', 'Office 1']
    assert not saved(tmp_path)['removed']
    assert not any(entry['edited'] for entry in saved(tmp_path)['rooms'])


def test_an_edit_made_just_before_a_save_is_kept(tmp_path):
    site = Site(tmp_path)
    name = run(tmp_path, site=site)(WEST)['name']
    rooms = site.rooms()
    edit(tmp_path, {name: {'name': 'Café'}})
    site.save(rooms, {})
    assert site.refresh()
    assert run(tmp_path)(WEST)['name'] == 'Café'


def test_a_users_own_file_is_kept(tmp_path):
    own = [{'name': 'Café', 'goal': [3, 5]}, {'name': 'Attic', 'key': 12}]
    (tmp_path / 'rooms.json').write_text(json.dumps({'rooms': own, 'wifi': 'notes'}))
    for at in later_runs(tmp_path):
        assert (at((4.5, 3))['name'], at(WEST)['goal']) == ('Café', [3, 5])
        assert saved(tmp_path)['wifi'] == 'notes'
        assert [e['key'] for e in saved(tmp_path)['absent'] if e['name'] == 'Attic'] == [12]


@pytest.mark.parametrize(
    ('capacity', 'over'), [(4, True), (5, False), ({'Person': 2}, True), ({'person': 3}, False)]
)
def test_a_room_is_over_capacity_when_its_low_is_above_it(tmp_path, capacity, over):
    edit(tmp_path, {run(tmp_path)(WEST)['name']: {'capacity': capacity}})
    figures = {'count': 6.0, 'low': 5.0, 'classes': {'person': {'count': 4.0, 'low': 3.0}}}
    at = run(tmp_path, figures=figures)
    assert (at(WEST)['over_capacity'], at(EAST)['over_capacity']) == (over, False)


@pytest.mark.parametrize(
    ('old', 'new', 'cause'),
    [
        ('"name": "Room 1"', '"name": ""', 'not empty'),
        ('"name": "Room 1"', '"name": 214', 'in quotes'),
        ('"name": "Room 1"', '"name": "A", "category": "Lab"', '"category" is there twice in A'),
        ('"name": "Room 1"', '"name": "A", "capacity": "4"', 'capacity of A'),
        ('"name": "Room 1"', '"name": "A",', 'line'),
        ('"goal": [', '"goal": [NaN, ', 'goal of Room'),
        ('"polygon": [', '"polygon": [7, ', 'polygon of Room'),
    ],
)
def test_a_bad_edit_is_named_and_not_overwritten(tmp_path, old, new, cause):
    site, path = Site(tmp_path), tmp_path / 'rooms.json'
    run(tmp_path, site=site)
    path.write_text(text := path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=rf'rooms\.json.*{cause}'):
        site.refresh()
    assert not site.refresh()
    with pytest.raises(InputError, match=cause):
        site.save(site.rooms(), {})
    assert path.read_text() == text


def test_a_room_is_found_by_its_name_or_as_the_nearest_of_its_category(tmp_path):
    site = Site(tmp_path)
    run(tmp_path, categories={WEST: 'Office', EAST: 'Office'}, site=site)
    rooms = site.rooms()
    assert find_room(rooms, 'office 2 ').goal[0] > 9
    assert find_room(rooms, 'office', near=(0, 0)).name == 'Office 1'
    with pytest.raises(InputError, match=r"'Kitchen'.*Office 2"):
        find_room(rooms, 'Kitchen')
