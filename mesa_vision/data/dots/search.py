"""Find the files that hold a folder's dots, and the picture that each is about."""

from __future__ import annotations

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mesa_vision.data.dots import painted
from mesa_vision.data.dots.formats import ANNOTATION_SUFFIXES, read_marks
from mesa_vision.data.dots.marks import Marks, NotDotsError
from mesa_vision.data.images import (
    IMAGE_SUFFIXES,
    PICTURE_FOLDERS,
    find_dot_images,
    is_image,
    is_jpeg,
)
from mesa_vision.data.names import (
    annotated_stems,
    fold,
    list_folder,
    name_pattern,
    picture_stems,
    says_annotation,
    some_names,
)
from mesa_vision.errors import InputError
from mesa_vision.progress import progress

logger = logging.getLogger(__name__)

Sources = dict[Path, list[tuple[Path, Marks]]]
"""For each picture, the files that speak of it and what they say."""


def find_marks(data: Path, pictures: list[Path], required: bool) -> Sources:
    """Look in DATA and its annotation folders, and if they hold no dots, next to DATA."""
    search = _Search(_Index(pictures))
    home = pictures[0].parent
    for folder in dict.fromkeys([home, data, *_annotation_folders(home, data)]):
        search.look_in(folder)
    if not search.sources and not any(map(search.matters, search.failures)):
        for folder in _folders_next_to(Path(os.path.abspath(data))):
            search.look_in(folder)
        for folder in {path.parent for found in search.sources.values() for path, _ in found}:
            logger.info('%s: taking the dots from %s', data, folder)
    search.report(data, required)
    return search.sources


def _annotation_folders(*parents: Path) -> Iterator[Path]:
    for parent in parents:
        yield from (p for p in list_folder(parent) if says_annotation(p.name) and p.is_dir())


def _folders_next_to(data: Path) -> Iterator[Path]:
    if fold(data.name) in PICTURE_FOLDERS:
        yield data.parent
    if os.access(data.parent, os.R_OK):
        for folder in _annotation_folders(data.parent):  # dots, or for Train also TrainDotted
            if folder != data and annotated_stems(folder.name) & {'', *picture_stems(data.name)}:
                yield folder
    if fold(data.parent.name) in PICTURE_FOLDERS:  # images/train has labels/train
        for folder in _annotation_folders(data.parent.parent):
            yield folder / data.name if (folder / data.name).is_dir() else folder


class _Index:
    """Pictures by name, by stem, by the words of the stem, and by frame number."""

    def __init__(self, pictures: list[Path]) -> None:
        self.pictures = pictures
        self._by: dict[tuple[str, str | int], list[Path]] = defaultdict(list)
        for picture in pictures:
            keys: list[tuple[str, str | int]] = [('exact', picture.name), ('exact', picture.stem)]
            keys += [('name', fold(picture.name)), ('name', fold(picture.stem))]
            keys += [('words', stem) for stem in picture_stems(picture.stem)]
            keys += [('frame', int(n)) for n in re.findall('[0-9]+', picture.stem)[-1:]]
            for key in keys:
                self._by[key].append(picture)
        self._patterns = {name_pattern(picture.stem) for picture in pictures}

    def named_like(self, file: Path, loosely: bool = True) -> Path | None:
        """The picture after which a file is named."""
        keys = [('exact', file.stem), ('name', fold(file.stem))]
        stems = annotated_stems(file.stem) if loosely else set()
        if '' in stems and len(self.pictures) == 1:  # Results.csv
            return self.pictures[0]
        return self._one(file, keys + [('words', s) for s in sorted(stems, key=len, reverse=True)])

    def named_in(self, file: Path, marks: Marks) -> Path | None:
        """The picture that a file names or numbers."""
        if marks.frame is not None:
            clip = fold(marks.clip)
            found = self._by.get(('frame', marks.frame), [])
            if any(p.startswith(name_pattern(clip)) for p in self._patterns):
                found = [picture for picture in found if fold(picture.stem).startswith(clip)]
            return _only(file, found)
        if marks.image is None:
            return None
        name = PurePosixPath(marks.image.replace('\\', '/'))
        stem = name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name
        # Label Studio puts a hash before an upload's name, and underscores for its spaces.
        upload = picture_stems(re.sub('^[0-9a-f]{8}-', '', stem)) if marks.relative else set()
        keys = [('exact', name.name), ('name', fold(name.name)), ('name', fold(stem))]
        return self._one(file, [*keys, ('words', max(upload, key=len))] if upload else keys)

    def _one(self, file: Path, keys: Iterable[tuple[str, str]]) -> Path | None:
        return _only(file, next(filter(None, map(self._by.get, keys)), []))


def _only(file: Path, pictures: list[Path]) -> Path | None:
    if len(pictures) > 1:
        raise InputError(f'{file}: may be about {pictures[0].name} or {pictures[1].name}')
    return pictures[0] if pictures else None


@dataclass
class _Search:
    index: _Index
    sources: Sources = field(default_factory=dict)
    failures: list[tuple[Path, InputError]] = field(default_factory=list)
    unmatched: list[Path] = field(default_factory=list)

    def look_in(self, folder: Path) -> None:
        entries = list_folder(folder)
        files = [p for p in entries if p.suffix.lower() in ANNOTATION_SUFFIXES and p.is_file()]
        for file in progress(files, 'Reading dots'):
            try:
                self._add(file, read_marks(file))
            except InputError as error:
                self.failures.append((file, error))
        images = [path for path in entries if is_image(path)]
        if folder == self.index.pictures[0].parent:
            images = find_dot_images(images)
        elif not says_annotation(folder.name) and not says_annotation(folder.parent.name):
            images = []
        for file in progress(images, 'Reading dot images'):
            picture = self.index.named_like(file)
            # Beside a table, a dot image is only a drawing of it.
            if picture and all(is_image(path) for path, _ in self.sources.get(picture, ())):
                self.sources.setdefault(picture, []).append((file, painted.read(file, picture)))

    def _add(self, file: Path, found: list[Marks]) -> None:
        index = self.index
        owner = index.named_like(file, loosely=False)
        if owner and found and all(marks.frame is not None and not marks.clip for marks in found):
            # The frames of one picture are slices of a stack.
            found = [Marks([m._replace(slice=(m.slice, f.frame)) for f in found for m in f.marks])]
        if len(found) == 1 and found[0].frame is None:
            # Pictures get renamed along with their files, while the name inside stays.
            pictures = [owner or index.named_in(file, found[0]) or index.named_like(file)]
        else:
            pictures = [index.named_in(file, marks) for marks in found]
        for picture, marks in zip(pictures, found):
            if picture:
                self.sources.setdefault(picture, []).append((file, marks))
        if not any(pictures) and any(marks.marks for marks in found):
            self.unmatched.append(file)
        elif lost := [m.image for m, p in zip(found, pictures) if m.image and m.marks and not p]:
            names = some_names([Path(name) for name in lost])
            logger.warning('%s: has dots for images that are not here: %s', file, names)

    def matters(self, failure: tuple[Path, InputError]) -> bool:
        """Whether a file that could not be read may hold dots that are missing."""
        file, error = failure
        picture = self.index.named_like(file)
        if picture and (annotated_stems(file.stem) != {''} or not isinstance(error, NotDotsError)):
            return picture not in self.sources
        return not isinstance(error, NotDotsError) and len(self.sources) < len(self.index.pictures)

    def report(self, data: Path, required: bool) -> None:
        for failure in self.failures:
            if self.matters(failure):
                raise failure[1]
            if not isinstance(failure[1], NotDotsError):
                logger.warning('%s (ignored, as other files hold the dots)', failure[1])
        orphans = f'the dots in {some_names(self.unmatched)} belong to no image here'
        if required and not self.sources:
            causes = [orphans] if self.unmatched else [str(e) for _, e in self.failures[:3]]
            example = self.index.pictures[0]
            advice = f'put {example.stem}.csv, with the header x,y, beside {example.name}'
            raise InputError(f'{data}: no image has dots: {"; ".join([*causes, advice])}')
        files = {file for found in self.sources.values() for file, _ in found if is_image(file)}
        if lossy := sorted(filter(is_jpeg, files)):
            advice = 'JPEG can hide or add dots, so check them with `count inspect`'
            logger.warning('%s: %s: %s', data, some_names(lossy), advice)
        if self.unmatched:
            logger.warning('%s: %s', data, orphans)
