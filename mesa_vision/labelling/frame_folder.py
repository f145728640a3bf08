"""The folder that labelling fills, and the frames that may go into it."""

from __future__ import annotations

import filecmp
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.atomic import atomic_write, clear_drafts
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.dots.marks import Marks
from mesa_vision.data.dots.native import holds_only_dots
from mesa_vision.data.dots.search import find_marks
from mesa_vision.data.dotted import UNNAMED, Dotted, read_dotted
from mesa_vision.data.export import frame_stem, look_different, write_frame
from mesa_vision.data.images import list_images, picture_folder, read_image
from mesa_vision.data.names import fold
from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sources import open_frames
from mesa_vision.data.splits import find_splits
from mesa_vision.errors import InputError


class FrameFolder:
    """A source's frames, then any others that the folder holds. `store` copies one into it.

    `originals` is where the source keeps the picture files, if they can be copied as they are.
    `labels` are the classes to label. Without any, they are all that the folder has.
    """

    def __init__(
        self, path: Path, frames: Sequence[Frame], originals: Path | None, labels: Sequence[str]
    ) -> None:
        self.path, self.originals = path, originals
        self._spellings = {category_key(label): ' '.join(label.split()) for label in labels}
        self.labels = tuple(self._spellings.values())
        self.hidden_classes: frozenset[str] = frozenset()
        """The folder's classes that are not among `labels`. Saving keeps their dots."""
        self.usual_classes: frozenset[str] = frozenset()
        """The classes for which a file is finished if it does not say for which."""
        self.plain_class: str | None = UNNAMED
        """The class that is saved without its name, as long as no file names any class."""
        self.versions: dict[Path, int] = {}
        """When each file of dots had last been saved as the folder was opened, in nanoseconds."""
        self.frames, self.source_length = list(frames), len(frames)
        self.dotted: dict[int, Dotted] = {}
        """What the folder's files said when it was opened."""
        self.has_foreign_dots = False
        self._pictures: dict[int, Path] = {}
        self._claims = Counter(key for frame in frames for key in _file_stems(frame.name))
        self._stereo = any(frame.right or frame.depth for frame in frames)
        self._home = path / 'left' if self._stereo else path
        if path.is_dir() and (pictures := list_images(picture_folder(path))):
            self._open(pictures)

    def class_called(self, name: str = '') -> str:
        """The one spelling of a class. Without a name, the class of dots that were given none."""
        name = ' '.join(name.split()) or self.plain_class or UNNAMED
        return self._spellings.setdefault(category_key(name), name)

    def store(self, index: int) -> None:
        """Put a frame's pictures into the folder, unless they are there."""
        if index in self._pictures:
            return
        frame = self.frames[index]
        if self.originals and not self._stereo:
            picture = self._home / frame.name
            with (
                open(self.originals / frame.name, 'rb') as original,
                atomic_write(picture) as copy,
            ):
                shutil.copyfileobj(original, copy)
        elif self._stereo:
            picture = write_frame(frame, self.path, True)
        else:
            picture = write_frame(frame, self._home, False)
        self._pictures[index] = picture
        self.frames[index] = replace(frame, left=partial(read_image, picture))

    def dots_file(self, index: int) -> Path:
        """a.csv for a.png, or a.png.csv where a.csv is another tool's or could be a.jpg's."""
        name = self._pictures[index].name if index in self._pictures else self.frames[index].name
        usual, spare = self._home / f'{frame_stem(name)}.csv', self._home / f'{name}.csv'
        shared = self._claims[fold(frame_stem(name))] > 1
        taken = shared or (usual.exists() and not holds_only_dots(usual))
        if spare.exists() and not holds_only_dots(spare):
            raise InputError(f"{spare}: is another tool's file: give -o a new folder for the dots")
        return spare if taken or spare.exists() else usual

    def _open(self, pictures: list[Path]) -> None:
        """Read the dots of the pictures that the folder holds already."""
        self._home = pictures[0].parent
        self._stereo = self._home == self.path / 'left'
        clear_drafts(self._home)
        self._match(read_dotted(self.path, label=self.labels, required=False))
        sources = find_marks(self.path, pictures, False)
        pairs = [pair for found in sources.values() for pair in found]
        self._find_classes([image for _, image in pairs])
        self.versions = {file: file.stat().st_mtime_ns for file, _ in pairs}
        self.has_foreign_dots = any(
            file.parent != picture.parent
            or file.name not in (f'{picture.stem}.csv', f'{picture.name}.csv')
            or not holds_only_dots(file)
            for picture, found in sources.items()
            for file, _ in found
        )

    def _match(self, images: list[Dotted]) -> None:
        """Find each picture's frame. A copy has its name, and an exported frame its stem."""
        copied = self.originals and not self._stereo
        key = str if copied else frame_stem
        indices = {key(frame.name): index for index, frame in enumerate(self.frames)}
        checked = False
        for image in images:
            picture, index = self._home / image.frame.name, indices.get(key(image.frame.name))
            if index is None or index in self._pictures:
                index = len(self.frames)
                self.frames.append(image.frame)
                self._claims.update(_file_stems(picture.name))
            elif not checked or (copied and not self._is_copy(picture)):
                checked = True
                if look_different(self.frames[index], image.frame):
                    raise InputError(
                        f'{picture}: is not the frame of that name in the input, so this folder '
                        'belongs to another recording or camera: give -o a new folder'
                    )
            self._pictures[index] = picture
            self.frames[index] = replace(self.frames[index], left=image.frame.left)
            if image.dots is not None or image.draft is not None:
                self.dotted[index] = image

    def _is_copy(self, picture: Path) -> bool:
        return self.originals is not None and filecmp.cmp(self.originals / picture.name, picture)

    def _find_classes(self, images: list[Marks]) -> None:
        usual, noted = set[str](), set[str]()
        for image in images:
            noted.update(map(self.class_called, image.notes.classes or ()))
            for names in {mark.classes for mark in image.marks if mark.classes}:
                spelt = list(map(self.class_called, names))
                name = next((name for name in spelt if name in self.labels), spelt[0])
                (usual if image.notes.classes is None else noted).add(name)
        has_plain_dots = any(not mark.classes for image in images for mark in image.marks)
        if usual or noted:
            self.plain_class = None
        elif has_plain_dots and len(self.labels) == 1:
            self.plain_class = self.labels[0]
        shown_as_label = len(self.labels) == 1 and UNNAMED not in usual | noted
        if has_plain_dots and not usual and not shown_as_label:
            usual.add(UNNAMED)
        self.usual_classes = frozenset(usual)
        if self.labels:
            self.hidden_classes = frozenset((usual | noted) - {*self.labels})


@contextmanager
def open_frame_folder(
    source: Path,
    output: Path | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    labels: Sequence[str] = (),
) -> Iterator[FrameFolder]:
    """Without `output`, a folder gets its dots in place, and a recording's go to NAME_frames."""
    as_stored = is_image_folder(source) and not options.rotate and not options.side_by_side
    output = output or (source if as_stored else Path(f'{source.resolve().stem}_frames'))
    if output.resolve() == source.resolve() and not as_stored:
        raise InputError(f'{output}: is also the input; give the frames a folder of their own')
    for folder in filter(Path.is_dir, {source, output}):
        if splits := find_splits(folder):
            first = next(iter(splits.values()))[0]
            raise InputError(f'{folder}: holds a data set in splits: name one, such as {first}')
    with open_frames(source, options) as frames:
        if not frames:
            raise InputError(f'{source}: there are no frames')
        check_outputs(folders=[output])
        yield FrameFolder(output, frames, picture_folder(source) if as_stored else None, labels)


def _file_stems(name: str) -> set[str]:
    """What a picture's file of dots may be called, without its .csv."""
    return {fold(frame_stem(name)), fold(name)}


def is_image_folder(path: Path) -> bool:
    """Whether a path is a folder, and not that of a bag."""
    return path.is_dir() and not is_bag(path)
