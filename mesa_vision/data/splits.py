"""An annotation tool's export: a folder or a zip, with pictures in folders such as train/."""

from __future__ import annotations

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from mesa_vision.data.documents import read_yaml, reading
from mesa_vision.data.images import PICTURE_FOLDERS, list_images, picture_folder
from mesa_vision.data.names import Split, fold, is_image, list_folder, says_annotation, split_of
from mesa_vision.errors import InputError


def export_folder(path: Path) -> Path:
    """The folder that DATA stands for: itself, a zip's content, or what a data.yaml describes."""
    if path.is_dir():
        return path
    if not path.exists():
        raise InputError(f'{path}: no such folder')
    if path.suffix.lower() == '.zip':
        return _unpacked(path)
    if path.suffix.lower() in ('.yaml', '.yml'):
        description = read_yaml(path)
        if isinstance(description, dict) and 'names' in description:
            # Ultralytics' `path` often names a folder on the machine that made the file.
            named = path.parent / str(description.get('path', ''))
            return named if not find_splits(path.parent) and named.is_dir() else path.parent
    raise InputError(
        f"{path}: expected a folder of images with dots, or an export's zip or data.yaml"
    )


def _unpacked(path: Path) -> Path:
    """Unpack a zip into a temporary folder of its name, which lasts as long as the process."""
    parent = Path(tempfile.mkdtemp(prefix='mesa_vision_'))
    atexit.register(shutil.rmtree, parent, ignore_errors=True)
    folder = parent / path.name
    folder.mkdir()
    try:
        with reading(path, 'zip'), zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            if size > shutil.disk_usage(parent).free / 2:
                cause = f'its {size / 1e9:.1f} GB would fill {parent.parent}'
                raise InputError(f'{path}: {cause}: unpack it elsewhere, and give the folder')
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f'{path}: cannot be unpacked: {error}') from error
    # A zip that was made from a folder holds just that folder.
    while (
        len(inside := list_folder(folder)) == 1 and inside[0].is_dir() and not find_splits(folder)
    ):
        folder = inside[0]
    return folder


def find_splits(folder: Path) -> dict[Split, list[Path]]:
    """The folders of each split, train first. A folder with pictures of its own has none."""
    if list_images(picture_folder(folder)):
        return {}
    homes = [path for path in _subfolders(folder) if fold(path.name) in PICTURE_FOLDERS]
    splits: dict[Split, list[Path]] = {'train': [], 'valid': [], 'test': []}
    for inner in (path for parent in (folder, *homes) for path in _subfolders(parent)):
        # CVAT puts the images that were given no subset in default/.
        split = 'train' if fold(inner.name) == 'default' else split_of(inner.name)
        if split and not says_annotation(inner.name) and list_images(picture_folder(inner)):
            splits[split].append(inner)
    return {split: folders for split, folders in splits.items() if folders}


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in list_folder(folder) if not is_image(path) and path.is_dir()]
