"""Find the files that hold a folder's dots."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mesa_vision.data.dots import painted
from mesa_vision.data.dots.formats import ANNOTATION_SUFFIXES, read_marks
from mesa_vision.data.dots.marks import Marks, NotDotsError, Sources
from mesa_vision.data.dots.matching import Pictures
from mesa_vision.data.images import PICTURE_FOLDERS, find_dot_images, is_jpeg
from mesa_vision.data.names import (
    annotated_stems,
    fold,
    is_image,
    list_folder,
    picture_stems,
    says_annotation,
    some_names,
)
from mesa_vision.errors import InputError
from mesa_vision.progress import progress

logger = logging.getLogger(__name__)


class NoDotsError(InputError):
    """No picture in the folder is labelled."""


def find_marks(data: Path, pictures: list[Path], required: bool) -> Sources:
    """Look in DATA and its annotation folders, and if they hold no dots, next to DATA."""
    search = _Search(Pictures(pictures))
    home = pictures[0].parent
    for folder in dict.fromkeys([home, data, *_annotation_folders(home, data)]):
        search.look_in(folder)
    # Corrections and suggestions are saved beside the pictures, wherever the other dots lie.
    notes = [marks.notes for found in search.sources.values() for _, marks in found]
    only_additions = all(note.overrides or note.suggested_by for note in notes)
    if only_additions and not any(map(search.matters, search.failures)):
        for folder in dict.fromkeys(_folders_next_to(Path(os.path.abspath(data)))):
            before = sum(map(len, search.sources.values()))
            search.look_in(folder)
            if sum(map(len, search.sources.values())) > before:
                logger.info('%s: taking the dots from %s', data, folder)
    search.report(data, required)
    return search.sources


def _annotation_folders(*parents: Path) -> Iterator[Path]:
    for parent in parents:
        yield from (p for p in list_folder(parent) if says_annotation(p.name) and p.is_dir())


def _folders_next_to(data: Path) -> Iterator[Path]:
    def own_part(folder: Path) -> Path:  # images/train has labels/train
        return folder / data.name if (folder / data.name).is_dir() else folder

    if fold(data.name) in PICTURE_FOLDERS:
        yield data.parent
    if os.access(data.parent, os.R_OK):
        for folder in _annotation_folders(data.parent):  # dots, or for Train also TrainDotted
            if folder != data and annotated_stems(folder.name) & {'', *picture_stems(data.name)}:
                yield own_part(folder)
    if fold(data.parent.name) in PICTURE_FOLDERS:
        yield from map(own_part, _annotation_folders(data.parent.parent))
        yield data.parent.parent


@dataclass
class _Search:
    pictures: Pictures
    sources: Sources = field(default_factory=dict)
    failures: list[tuple[Path, InputError]] = field(default_factory=list)
    unmatched: list[Path] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)
    """Dot images on which nothing was painted."""

    def look_in(self, folder: Path) -> None:
        entries, at_home = list_folder(folder), folder == self.pictures.paths[0].parent
        files = [p for p in entries if p.suffix.lower() in ANNOTATION_SUFFIXES and p.is_file()]
        for file in progress(self.pictures.of_this_split(files), 'Reading dots'):
            try:
                self._add(file, read_marks(file))
            except InputError as error:
                self.failures.append((file, error))
        images = [path for path in entries if is_image(path)]
        if at_home:
            images = find_dot_images(images)
        elif not says_annotation(folder.name) and not says_annotation(folder.parent.name):
            images = []
        for file in progress(images, 'Reading dot images'):
            self._add_dot_image(file)

    def _add(self, file: Path, found: list[Marks]) -> None:
        pairs = self.pictures.match(file, found)
        matched = [(picture, marks) for picture, marks in pairs if picture]
        if len(dict(matched)) < len(matched):
            _check_one_folder(file, matched)
        for picture, marks in matched:
            self.sources.setdefault(picture, []).append((file, marks))
        lost = [marks for picture, marks in pairs if marks.marks and not picture]
        if lost and not matched:
            self.unmatched.append(file)
        elif lost:
            names = some_names([Path(marks.image or f'frame {marks.frame}') for marks in lost])
            logger.warning('%s: has dots for images that are not here: %s', file, names)
        for remark in dict.fromkeys(marks.remark for _, marks in matched if marks.remark):
            names = some_names([picture for picture, marks in matched if marks.remark == remark])
            logger.warning('%s: %s: %s', file, remark, names)

    def _add_dot_image(self, file: Path) -> None:
        picture = self.pictures.named_like(file)
        if picture is None:
            self.unmatched.append(file)
        # Beside a table, a dot image is only a drawing of it.
        elif all(is_image(f) or m.notes.suggested_by for f, m in self.sources.get(picture, ())):
            if marks := painted.read(file, picture):
                self.sources.setdefault(picture, []).append((file, marks))
            else:
                self.copies.append(file)

    def matters(self, failure: tuple[Path, InputError]) -> bool:
        """Whether a file that could not be read may hold dots that are missing."""
        file, error = failure
        picture = self.pictures.named_like(file)
        if picture and (annotated_stems(file.stem) != {''} or not isinstance(error, NotDotsError)):
            return picture not in self.sources
        return not isinstance(error, NotDotsError) and len(self.sources) < len(self.pictures.paths)

    def report(self, data: Path, required: bool) -> None:
        for failure in self.failures:
            if self.matters(failure):
                raise failure[1]
            if not isinstance(failure[1], NotDotsError):
                logger.warning('%s (ignored, as other files hold the dots)', failure[1])
        causes = []
        if self.unmatched:
            causes.append(f'the dots in {some_names(self.unmatched)} belong to no image here')
        if self.copies:
            names = some_names(self.copies, data)
            causes.append(f'a plain copy of a picture leaves it not labelled: {names}')
        if required and not self.sources:
            causes = causes or [str(error) for _, error in self.failures[:3]]
            example = self.pictures.paths[0]
            advice = f'put {example.stem}.csv, with the header x,y, beside {example.name}'
            raise NoDotsError(f'{data}: no image has dots: {"; ".join([*causes, advice])}')
        files = {file for found in self.sources.values() for file, _ in found if is_image(file)}
        if lossy := sorted(filter(is_jpeg, files)):
            advice = 'JPEG can hide or add dots, so check them with `count inspect`'
            causes.append(f'{some_names(lossy)}: {advice}')
        for cause in causes:
            logger.warning('%s: %s', data, cause)


def _check_one_folder(file: Path, matched: list[tuple[Path, Marks]]) -> None:
    """Refuse a file in which the images of two folders have the name of one picture."""
    names: dict[Path, str] = {}
    for picture, marks in matched:
        name = marks.image or ''
        if Path(names.setdefault(picture, name)).parent != Path(name).parent:
            raise InputError(f'{file}: {picture.name} may be its {names[picture]} or its {name}')
