import html
import re
import time
from dataclasses import replace

import numpy as np
import pytest
from floor_plans import plan

from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.results import Estimate, MappedObject, RoomMap, RoomVisit, Tally
from mesa_vision.mapping.site import Site
from mesa_vision.reports.site import LINE, write_site_report

NOON = 1_700_049_600  # 15 November 2023, UTC.


@pytest.fixture
def utc(monkeypatch):
    monkeypatch.setenv('TZ', 'UTC')
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def tally(chairs, people, **others):
    classes = {'chair': chairs, 'person': people}
    estimates = {label: Estimate(n, max(n - 1, 0), n + 1) for label, n in classes.items()}
    total = chairs + people
    return Tally(total, total - 1, total + 1, estimates, **{'last_seen': NOON} | others)


def patrol(folder, columns=3, rows=1):
    cells = [(1 + 1.8 * x, 1 + 3 * y) for x in range(columns) for y in range(rows)]
    site = Site(folder)
    layout = site.arrange(Layout.of(plan([(x, y, x + 1.6, y + 2.8) for x, y in cells])), 'map')
    rooms = site.rooms({1: ('Office', 0.9)})
    visit = RoomVisit('night', NOON * 10**9, NOON * 10**9, 0, 9, 20, None, None, None, tally(2, 3))
    tallies = {room.number: tally(2, 3) for room in rooms}
    return RoomMap(
        'map', layout, rooms, tallies, 15, visits=[(visit, 1)], visited=frozenset(tallies)
    )


def words(folder, found):
    page = write_site_report(folder, found).read_text()
    text = re.sub(r'<style>.*?</style>|</?(b|a|span)\b[^>]*>', '', page, flags=re.S)
    return ' '.join(html.unescape(re.sub(r'<[^>]*>', ' ', text)).split())


def test_the_page_says_what_was_counted_when_and_what_was_not_visited(tmp_path, utc):
    found = patrol(tmp_path)
    found = replace(
        found,
        rooms=[replace(found.rooms[0], capacity=3), *found.rooms[1:]],
        tallies=found.tallies | {2: tally(1, 1, last_seen=NOON - 3 * 86400), 3: Tally()},
        before={1: tally(2.5, 0), 2: tally(1, 1)},
        visited=frozenset([1]),
        objects=[MappedObject('person', 1.5, 2, 1, 1, 0.8, True, NOON, (0, 0, 0), b'jpeg')],
        start=NOON,
        end=NOON + 600,
        notes=('The depth is in another unit.',),
    )
    text = words(tmp_path, found)
    for sentence in (
        'began on Wed 15 Nov 2023, 12:00 UTC and took 10 minutes. It counted these things: chair, ',
        'The depth is in another unit.',
        '1 of 3 rooms visited',
        'Office 1: 5 (4 to 6), where the capacity is 3',
        'the patrol before Office 1: person up from 0 to 3 Differences',
        'did not enter Room 1, Room 2.',
        'Sun 12 Nov 2023, 12:00 UTC, 3 days before this patrol',
        'looks like Office (90% sure)',
        'Room 2 not counted not visited',
        'person 80% sure, moving',
    ):
        assert sentence in text
    assert 'data:image/jpeg' in (tmp_path / 'index.html').read_text()


def test_a_lower_bound_is_no_fall_and_a_simulators_stamp_is_no_date(tmp_path):
    found = patrol(tmp_path)
    bound = Tally(1, 1, lower_bound=True, last_seen=12)
    text = words(tmp_path, replace(found, tallies={1: bound}, before=found.tallies, start=3, end=9))
    assert "No room's count changed" in text
    assert 'at least 1' in text
    unplaced = replace(found, tallies={1: replace(bound, count=4, low=0)})
    assert 'Office 1 looks like Office (90% sure) 4 in view at once' in words(tmp_path, unplaced)
    assert "began at 3 s on the recording's clock" in text
    assert '1970' not in text


def test_a_users_name_stays_text(tmp_path):
    found = patrol(tmp_path)
    rooms = [replace(room, name='<script>"', category='<u>') for room in found.rooms]
    page = write_site_report(tmp_path, replace(found, rooms=rooms)).read_text()
    assert '<script>' not in page
    assert '<u>' not in page


def test_there_is_a_page_without_rooms_and_one_without_a_patrol(tmp_path):
    found = patrol(tmp_path)
    assert '5 (4 to 6)' in words(tmp_path, RoomMap(None, visits=[(found.visits[0][0], 0)]))
    assert 'No patrol has counted' in words(tmp_path, RoomMap('map', found.layout, found.rooms))


@pytest.mark.parametrize('width', [350, 700, 1060, 4000])
def test_the_labels_of_sixty_rooms_never_overlap_and_each_row_leads_to_its_room(tmp_path, width):
    page = write_site_report(tmp_path, patrol(tmp_path, 10, 6)).read_text()
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r'id="([^"]+)"', page))
    across, down = map(int, re.search(r'viewBox="0 0 (\d+) (\d+)"', page).groups())
    pattern = r'left: (\S+)%; top: (\S+)%; max-width: (\d+)px">\s*<span class="from-(\d+)"'
    labels = np.array(re.findall(pattern, page), float)
    assert len(labels) == 60
    named = labels[labels[:, 3] <= width]
    centres = named[:, :2] / 100 * (width, width * down / across)
    sizes = np.column_stack([named[:, 2], np.full(len(named), 2 * LINE)])
    overlaps = (np.abs(centres[:, None] - centres) < (sizes[:, None] + sizes) / 2 - 1).all(axis=2)
    assert overlaps.sum() == len(named)
    assert len(named) == 60 or width < 1000
