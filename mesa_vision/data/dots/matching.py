"""Which picture a file of dots is about: the one that it is named after, names or numbers."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from mesa_vision.data.dots.marks import Marks
from mesa_vision.data.images import PICTURE_FOLDERS
from mesa_vision.data.names import (
    IMAGE_SUFFIXES,
    annotated_stems,
    fold,
    name_pattern,
    picture_stems,
    split_of,
)
from mesa_vision.errors import InputError

_STAMP = re.compile(r'_at_-?\d+$')  # After the index, in the name of a frame from a bag.


class Pictures:
    """A folder's pictures by name, by stem, by the words of the stem, and by frame number."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self._by: dict[tuple[str, str | int], list[Path]] = defaultdict(list)
        for path in paths:
            keys: list[tuple[str, str | int]] = [('exact', path.name), ('exact', path.stem)]
            keys += [('name', fold(path.name)), ('name', fold(path.stem))]
            keys += [('words', stem) for stem in picture_stems(path.stem)]
            if numbers := re.findall('[0-9]+', _STAMP.sub('', path.stem)):
                keys.append(('frame', int(numbers[-1])))
            for key in keys:
                self._by[key].append(path)
        self._patterns = {name_pattern(path.stem) for path in paths}
        home = Path(os.path.abspath(paths[0])).parent
        self._folder = fold(home.parent.name if fold(home.name) in PICTURE_FOLDERS else home.name)
        self._split = split_of(self._folder)

    def of_this_split(self, files: list[Path]) -> list[Path]:
        """For pictures in train/, leave out instances_val.json if there is one for train."""
        if self._split is None:
            return files
        splits = [None if self._named_after(file) else split_of(file.stem) for file in files]
        if self._split not in splits:
            return files
        return [file for file, split in zip(files, splits) if split in (None, self._split)]

    def _named_after(self, file: Path) -> bool:
        return any(
            ('words', stem) in self._by
            for stem in {*annotated_stems(file.stem), *picture_stems(file.stem)}
        )

    def named_like(self, file: Path, loosely: bool = True) -> Path | None:
        """The picture after which a file is named."""
        keys = [('exact', file.stem), ('name', fold(file.stem))]
        stems = annotated_stems(file.stem) if loosely else set()
        if '' in stems and len(self.paths) == 1:  # Results.csv
            return self.paths[0]
        return self._one(file, keys + [('words', s) for s in sorted(stems, key=len, reverse=True)])

    def match(self, file: Path, found: list[Marks]) -> list[tuple[Path | None, Marks]]:
        """Each of a file's images with its picture, if that is here."""
        owner = self.named_like(file, loosely=False)
        numbered = [f for f in found if f.frame is not None and not f.clip and f.video is None]
        if owner and found and len(numbered) == len(found):
            # The frames of one picture are slices of a stack.
            marks = [m._replace(slice=(m.slice, f.frame)) for f in found for m in f.marks]
            found = [Marks(marks, calibrated=found[0].calibrated)]
        if len(found) == 1 and found[0].frame is None:
            # Pictures get renamed along with their files, while the name inside stays.
            picture = owner or self._named_in(file, found[0])
            if not picture and not (found[0].image and '' in annotated_stems(file.stem)):
                picture = self.named_like(file)
            return [(picture, found[0])]
        return [(self._named_in(file, marks), marks) for marks in self._of_this_folder(found)]

    def _of_this_folder(self, found: list[Marks]) -> list[Marks]:
        """Leave out what a file says of other folders, as of cam2/0001.png in cam1/."""
        paths = [_path(fold(marks.image or '')) for marks in found]
        here = {path.name for path in paths if self._folder in path.parts[:-1]}

        def elsewhere(path: PurePosixPath) -> bool:
            if not here or self._folder in path.parts[:-1]:
                return False
            other_split = self._split and any(map(split_of, path.parts[:-1]))
            return bool(other_split) or path.name in here

        return [marks for marks, path in zip(found, paths) if not elsewhere(path)]

    def _named_in(self, file: Path, marks: Marks) -> Path | None:
        if marks.frame is not None and marks.video is not None:
            return self._in_order(file, marks.frame, marks.video)
        if marks.frame is not None:
            clip = fold(marks.clip)
            found = self._by.get(('frame', marks.frame), [])
            if any(p.startswith(name_pattern(clip)) for p in self._patterns):
                found = [picture for picture in found if fold(picture.stem).startswith(clip)]
            return _only(file, found)
        if marks.image is None:
            return None
        name = _path(marks.image)
        stem = name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name
        # Label Studio puts a hash before an upload's name, and underscores for its spaces.
        upload = picture_stems(re.sub('^[0-9a-f]{8}-', '', stem)) if marks.relative else set()
        keys = [('exact', name.name), ('name', fold(name.name)), ('name', fold(stem))]
        return self._one(file, [*keys, ('words', max(upload, key=len))] if upload else keys)

    def _in_order(self, file: Path, frame: int, video: range) -> Path:
        """A video frame's picture. The folder holds the task's frames, or the whole video's."""
        if len(video) == len(self.paths) and frame in video:
            return self.paths[video.index(frame)]
        last = max(frame, video[-1] if video else 0)
        if frame < 0 or last >= len(self.paths):
            raise InputError(
                f'{file}: is about a video of {len(video) or last + 1} frames, but there are '
                f'{len(self.paths)} images: frames are matched in order, so keep all of them'
            )
        return self.paths[frame]

    def _one(self, file: Path, keys: Iterable[tuple[str, str]]) -> Path | None:
        return _only(file, next(filter(None, map(self._by.get, keys)), []))


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace('\\', '/'))


def _only(file: Path, pictures: list[Path]) -> Path | None:
    if len(pictures) > 1:
        raise InputError(f'{file}: may be about {pictures[0].name} or {pictures[1].name}')
    return pictures[0] if pictures else None
