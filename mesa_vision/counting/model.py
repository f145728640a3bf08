"""A trained counter: from a frame to its count, and to and from a file."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.count import Count
from mesa_vision.counting.encoders.kinds import KINDS, Features
from mesa_vision.counting.prepare.motion import MOTION_PLANES, History
from mesa_vision.counting.prepare.truth import dot_density, resample
from mesa_vision.counting.regions import polygon_sums
from mesa_vision.counting.scene import Scene
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.tiles import tiled_density
from mesa_vision.counting.tone import Tone, is_grey
from mesa_vision.counting.viewpoint import Size, Viewpoint
from mesa_vision.data.model_file import open_model, write_model
from mesa_vision.errors import InputError

Regions = dict[str, NDArray[np.float64]]


@dataclass
class DensityModel:
    """All that counting needs. It imports neither scikit-learn nor PyTorch."""

    settings: Settings
    viewpoint: Viewpoint
    tone: Tone
    sigma: float
    """Of the ground truth, in pixels of the training images."""
    features: Features
    grey_features: Features | None = None
    """For grey images, where the model was trained in colour and can do without it."""
    background: NDArray[np.float32] | None = None
    training: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)
    trained_regions: Regions = field(default_factory=dict)
    """In pixels of the training images."""
    given_regions: Regions | None = None
    """In pixels of the images being counted. They replace the trained ones and are not saved."""

    @property
    def image_size(self) -> Size | None:
        return self.viewpoint.size

    @property
    def regions(self) -> Regions:
        return self.trained_regions if self.given_regions is None else self.given_regions

    @regions.setter
    def regions(self, regions: Regions) -> None:
        self.given_regions = regions

    @property
    def needs_order(self) -> bool:
        """Whether a count depends on the frames before. If not, threads may share a stream."""
        return self.settings.video

    def stream(self) -> CountStream:
        """Start counting one sequence of frames."""
        return CountStream(self)

    def summary(self) -> str:
        """Say in a few lines what training learnt, and how good the model is."""
        return (
            'learned from {dots} dots in {images} image(s), as objects about '
            '{object_size:.0f} pixels wide\n'.format(**self.training)
            + 'Validation: mean absolute error {mae:.2f} on a mean count of {mean_count:.1f} '
            '({on}: {images})'.format(**self.validation)
        )

    def history(self) -> History | None:
        """Return the memory that a video model needs for one sequence of frames."""
        return None if self.background is None else History(self.background)

    def count(self, frame: Frame, history: History | None = None) -> Count:
        """Count a frame. Without a history, a video model takes it as the first of a sequence."""
        scene = Scene.of(frame, self.viewpoint, self.tone, history or self.history())
        tone, features = self._for_pixels(scene)
        cells = tiled_density(
            features, lambda t: scene.planes(tone, t), scene.weights, self.viewpoint.stride
        )

        # Clipping each cell at 0 would bias an empty scene upward, so only sums are floored.
        total = float(cells.sum(dtype=np.float64))
        if not np.isfinite(total):
            raise InputError('the density is not finite: the pixels are far outside their range')
        if total <= 0:
            total, cells = 0.0, np.zeros_like(cells)
        drawn_on = (self.image_size if self.given_regions is None else None) or scene.size
        sums = polygon_sums(cells, list(self.regions.values()), drawn_on)
        regions = {name: max(0.0, value) for name, value in zip(self.regions, sums)}
        mask = self.viewpoint.mask_at(scene.size)
        return Count(total, regions, cells, scene.depth, scene.size, mask)

    def truth(self, dots: NDArray[Any], size: Size) -> tuple[NDArray[np.float64], float]:
        """Return the true density and count of an image, inside the mask."""
        mask = self.viewpoint.mask_at(size)
        density = dot_density(dots, size[::-1], self.sigma_at(size), mask=mask)
        return density, float(round(density.sum()))

    def sigma_at(self, size: Size) -> float:
        """Return the ground truth's σ in pixels of an image of this size."""
        return self.sigma * self.viewpoint.scale / self.viewpoint.zoom(Frame(None), size)

    def warm_up(self) -> None:
        """Compile, or load from the cache, all that the first frame would wait for."""
        side = 8 * self.viewpoint.stride
        for tone, features in self._heads().values():
            planes = np.zeros((_planes(tone, self.settings), side, side), np.float32)
            resample(features.density(planes, np.ones((8, 8), np.float32)), (side, side))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically."""
        geometry = vars(self.viewpoint).copy()
        maps = {name: geometry.pop(name) for name in ('mask', 'weights')}
        geometry |= {'masked': maps['mask'] is not None, 'weighted': maps['weights'] is not None}
        arrays = {k: v for k, v in {**maps, 'background': self.background}.items() if v is not None}
        for head, (_, features) in self._heads().items():
            arrays |= {f'{head}.{name}': array for name, array in features.arrays().items()}
        manifest = {
            'settings': asdict(self.settings),
            'training': self.training,
            'validation': self.validation,
            'viewpoint': geometry,
            'tone': asdict(self.tone),
            'sigma': self.sigma,
            'features': {head: features.name for head, (_, features) in self._heads().items()},
            'regions': self.trained_regions,
        }
        write_model(Path(path), 'counter', manifest, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> DensityModel:
        """Open a model file, and refuse one whose parts do not fit together."""
        with open_model(Path(path), 'counter') as (manifest, arrays):
            try:
                model = cls._restore(manifest, arrays)
            except InputError as error:
                raise ValueError(str(error)) from error
        return model

    @classmethod
    def _restore(cls, manifest: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> DensityModel:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError('an array holds values that are not finite')
        settings, tone = Settings(**manifest['settings']), Tone.restore(manifest['tone'])
        viewpoint = Viewpoint.restore(manifest['viewpoint'], arrays)
        heads = {}
        for head, name in manifest['features'].items():
            own = {k[len(head) + 1 :]: v for k, v in arrays.items() if k.startswith(f'{head}.')}
            planes = _planes(tone if head == 'main' else tone.without_colour(), settings)
            heads[head] = KINDS[name].restore(own, planes, viewpoint.stride)
        background = arrays['background'].astype(np.float32) if settings.video else None
        if background is not None and background.shape != viewpoint.padded_shape():
            raise ValueError('the background does not fit the image size')
        regions = {
            name: np.array(corners, float).reshape(-1, 2)
            for name, corners in manifest['regions'].items()
        }
        if not 0 <= manifest['sigma'] < np.inf or not all(
            np.isfinite(corners).all() for corners in regions.values()
        ):
            raise ValueError('sigma or a region is not a number')
        return cls(
            settings,
            viewpoint,
            tone,
            float(manifest['sigma']),
            heads['main'],
            heads.get('grey'),
            background,
            dict(manifest['training']),
            dict(manifest['validation']),
            regions,
        )

    def _heads(self) -> dict[str, tuple[Tone, Features]]:
        heads = {'main': (self.tone, self.features)}
        if self.grey_features:
            heads['grey'] = (self.tone.without_colour(), self.grey_features)
        return heads

    def _for_pixels(self, scene: Scene) -> tuple[Tone, Features]:
        if not self.tone.colour or not is_grey(scene.image):
            return self.tone, self.features
        if self.grey_features:
            return self._heads()['grey']
        if scene.image.ndim == 2:
            raise InputError('this image is grey, but the model tells its objects by their colour')
        return self.tone, self.features


class CountStream:
    """Counts the frames of one sequence, in order."""

    def __init__(self, model: DensityModel) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        self._history = self.model.history()

    def update(self, frame: Frame) -> Count:
        """Count the next frame."""
        return self.model.count(frame, self._history)


def _planes(tone: Tone, settings: Settings) -> int:
    return len(tone.mixing) + MOTION_PLANES * settings.video
