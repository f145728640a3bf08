"""What every reader returns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mesa_vision.data.limits import MAX_DOTS
from mesa_vision.errors import InputError

CORNER = 0.5
"""Tools that measure from the image's corner put the first pixel's centre here."""
UNNAMED = 'object'
"""The class of dots that have none."""


class NotDotsError(InputError):
    """The file is of another kind, as many in a folder of images are."""


class Mark(NamedTuple):
    """A dot, or the centre of an outline, which only counts where nobody placed dots."""

    x: float
    y: float
    classes: tuple[str, ...] = ()
    slice: object = None
    outline: bool = False
    size: tuple[float, float] | None = None
    """The width and height of the object's box, in the unit of the position."""


@dataclass(frozen=True)
class Notes:
    """How far an image's dots can be trusted."""

    finished: bool = True
    part: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom of the only rectangle in which every object has its dot."""
    suggested_by: str = ''
    """The model that placed the dots, if no person has checked them."""
    overrides: bool = False
    """Whether these dots correct those that other files give for the image."""
    classes: frozenset[str] | None = None
    """The classes that `finished` speaks of, or None for all. Dots of others are drafts."""


@dataclass
class Marks:
    """What one file says of one image. Without `image` or `frame`, the file's name says which."""

    marks: list[Mark] = field(default_factory=list)
    image: str | None = None
    frame: int | None = None
    clip: str = ''
    video: range | None = None
    """If `frame` is a place in the order of the images: the frames that the task held."""
    size: tuple[int, int] | None = None
    """Of the image that was marked, if the file tells."""
    relative: bool = False
    """Whether positions are fractions of the width and height, measured from the corner."""
    calibrated: bool = False
    """Whether positions may be in the unit of the image's scale, as ImageJ's are."""
    notes: Notes = Notes()
    remark: str = ''
    """What to warn of, if the image is used."""


Sources = dict[Path, list[tuple[Path, Marks]]]
"""For each picture, the files that speak of it and what they say."""


def remark_if_empty(images: Iterable[Marks]) -> Iterator[Marks]:
    """Have images without marks warned of: some tools list them whether or not they were seen."""
    for image in images:
        if not image.marks and not image.remark:
            image.remark = 'listed without marks, so taken as empty; remove those not yet dotted'
        yield image


def centre(xs: Any, ys: Any, classes: tuple[str, ...], origin: float = 0) -> Mark:
    """The mark for an outline with these corners."""
    (left, right), (top, bottom) = ((min(map(float, v)), max(map(float, v))) for v in (xs, ys))
    x, y = (left + right) / 2 - origin, (top + bottom) / 2 - origin
    return Mark(x, y, classes, outline=True, size=(right - left, bottom - top))


def check_count(path: Path, dots: int) -> None:
    """Refuse a file with too many dots."""
    if dots > MAX_DOTS:
        raise InputError(f'{path}: holds more than the limit of {MAX_DOTS:,} dots')


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """A size that a file may leave out or set to zero."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if min(size) > 0 else None
