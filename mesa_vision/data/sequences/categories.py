"""The names of kinds of room, as people and the COLD data sets write them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable

from mesa_vision.data.names import fold

COLD_CATEGORIES = {
    '1PO': 'OnePersonOffice',
    '2PO': 'TwoPersonOffice',
    'AT': 'Anteroom',
    'BA': 'Bathroom',
    'CF': 'ConferenceRoom',
    'CNR': 'ConferenceRoom',
    'CR': 'Corridor',
    'DW': 'Doorway',
    'EV': 'Elevator',
    'KT': 'Kitchen',
    'LAB': 'Laboratory',
    'LMR': 'LargeMeetingRoom',
    'LO': 'LargeOffice',
    'LR': 'LivingRoom',
    'MPO': 'MultiPersonOffice',
    'MR': 'MeetingRoom',
    'PA': 'PrinterArea',
    'PRO': 'ProfessorOffice',
    'PT': 'PrinterArea',
    'RL': 'RobotLab',
    'ST': 'Stairs',
    'TL': 'Bathroom',
    'TR': 'TerminalRoom',
    'WS': 'Workshop',
}
# CR, CR-A and 2PO1-A in Freiburg, Ljubljana and Saarbrücken; 4-2PO-1 in Stockholm.
_COLD_ROOM = re.compile(r'(?:\d+-)?([12]?[A-Z]+)\d*(?:-[A-Z]|-\d+)?')


def category_key(label: str) -> str:
    """What all spellings of one category share: `Kitchen` and `kitchen ` are the same."""
    text = fold(' '.join(unicodedata.normalize('NFKC', label).split()))
    return text.rstrip('.') or text


def near_miss(label: str, categories: Iterable[str]) -> str | None:
    """The category that `label` may be a misspelling of."""
    names = {category_key(name): name for name in categories}
    close = difflib.get_close_matches(category_key(label), names, 1, cutoff=0.8)
    return names[close[0]] if close else None


def is_name(label: str) -> bool:
    """Whether a category can be shown: a control character would steer the terminal."""
    return bool(label) and not any(unicodedata.category(letter) == 'Cc' for letter in label)


def cold_category(room: str) -> str | None:
    """The category of a COLD room code, or None if it is not one."""
    match = _COLD_ROOM.fullmatch(room.strip())
    return COLD_CATEGORIES.get(match[1]) if match else None
