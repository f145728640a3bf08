"""The top folder of an export, whose pictures lie in folders such as train/ and valid/."""

from __future__ import annotations

from pathlib import Path

from mesa_vision.data.images import PICTURE_FOLDERS, list_images, picture_folder
from mesa_vision.data.names import Split, fold, is_image, list_folder, says_annotation, split_of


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
