from dataclasses import replace

import pytest
from hall import lap, mapped, sure_of

from mesa_vision.errors import InputError
from mesa_vision.mapping.rooms_file import read_rooms, write_rooms


def relabelled(changes):
    said = (max(f.probabilities, key=f.probabilities.get) for f in lap())
    return [
        replace(frame, probabilities=sure_of(changes.get(category, category)), sighting=None)
        for frame, category in zip(lap(), said)
    ]


def by_side(found):
    """The names of the rooms to the right of the corridor, of the corridor and to its left."""
    return [room.name for room in sorted(found.rooms, key=lambda room: room.goal[1])]


@pytest.mark.parametrize('floor', [True, False])
def test_a_name_stays_when_another_room_of_its_kind_is_found(floor):
    frames = relabelled({'Kitchen': 'Office'})
    first = mapped(frames[: len(frames) // 2], floor=floor)
    assert by_side(mapped(frames, floor=floor, earlier=first.rooms)) == [
        'Office 2',
        'Corridor 1',
        'Office 1',
    ]


@pytest.mark.parametrize('floor', [True, False])
def test_a_users_name_outlasts_a_patrol_that_misses_the_room(tmp_path, floor):
    write_rooms(tmp_path, mapped(relabelled({}), floor=floor))
    path = tmp_path / 'rooms.json'
    path.write_text(path.read_text().replace('"name": "Kitchen 1"', '"name": "Café"'))
    write_rooms(tmp_path, mapped(relabelled({})[:3], floor=floor, earlier=read_rooms(tmp_path)))
    found = mapped(relabelled({'Kitchen': 'Office'}), floor=floor, earlier=read_rooms(tmp_path))
    assert by_side(found) == ['Café', 'Corridor 1', 'Office 1']
    assert found.find('café ').category == 'Office'
    assert found.find('office', near=(0, 5)).name == 'Office 1'
    assert found.find('office', near=(6, -5)).name == 'Café'


def test_an_automatic_name_follows_a_change_of_category():
    found = mapped(relabelled({'Kitchen': 'Office'}), earlier=mapped(relabelled({})).rooms)
    assert by_side(found) == ['Office 2', 'Corridor 1', 'Office 1']
    with pytest.raises(InputError, match=r"'Kitchen'.*Office 2"):
        found.find('Kitchen')


@pytest.mark.parametrize(
    ('name', 'cause'), [('"office 1"', 'two rooms'), ('""', 'not empty'), ('214', 'in quotes')]
)
def test_a_bad_name_is_refused(tmp_path, name, cause):
    write_rooms(tmp_path, mapped(relabelled({})))
    path = tmp_path / 'rooms.json'
    path.write_text(path.read_text().replace('"name": "Kitchen 1"', f'"name": {name}'))
    with pytest.raises(InputError, match=rf'rooms\.json.*{cause}'):
        read_rooms(tmp_path)
