"""Labels that the pages of commit 8aac34e saved are read as that release read them."""

from pathlib import Path

from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.sequences.sequence import read_sequence

SAVED = Path(__file__).parent / 'version2'
DOTS = [[8.25, 7.5], [20, 24], [39.5, 10]]


def listed(dots):
    return None if dots is None else dots.tolist()


def test_dots_keep_their_positions_and_their_notes():
    found = {
        Path(each.frame.name).stem: (
            listed(each.dots),
            listed(each.draft),
            each.part,
            each.suggested_by,
        )
        for each in read_dotted(SAVED / 'dots')
    }
    assert found == {
        'corrected': (DOTS, None, None, ''),
        'draft': (None, DOTS[:2], None, ''),
        'empty': ([], None, None, ''),
        'finished': (DOTS, None, None, ''),
        'foreign': (DOTS, None, None, ''),
        'part': (DOTS[:2], DOTS[2:], (0, 0, 30, 31), ''),
        'suggested': (DOTS, None, None, 'a detector'),
        'untouched': (None, None, None, ''),
    }


def test_rooms_keep_their_names():
    frames = read_sequence(SAVED / 'rooms', labels=SAVED / 'rooms_labels.csv')
    names = ['Corridor', 'Corridor', 'Küche, alt', '=Office', None]
    assert [frame.category for frame in frames] == names
