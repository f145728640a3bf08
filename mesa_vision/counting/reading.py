"""From dotted frames to samples at a model's working scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mesa_vision.counting.prepare.estimate import Scene
from mesa_vision.counting.prepare.geometry import Size, size_of
from mesa_vision.counting.prepare.preparation import Picture, Preparation, WorkingFrame, naming
from mesa_vision.counting.prepare.truth import rescale_dots
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.trust.blank import is_blank
from mesa_vision.counting.trust.familiarity import Measures, measures_of
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError

Sequences = Sequence[Sequence[Dotted]]


@dataclass
class Prepared:
    """The labelled frames as samples, and what was seen of each on the way."""

    samples: list[Sample] = field(default_factory=list)
    measures: list[Measures] = field(default_factory=list)
    sizes: set[Size] = field(default_factory=set)
    blanks: list[Picture] = field(default_factory=list)
    """Those that show nothing, without their pixels."""
    shares: list[float] = field(default_factory=list)
    """How much of its frame each sample is."""

    @property
    def mean_count(self) -> float:
        """Of a whole frame, inside the mask."""
        return sum(len(sample.counted_dots) for sample in self.samples) / sum(self.shares)


def prepare_samples(sequences: Sequences, scene: Scene, preparation: Preparation) -> Prepared:
    """Read the labelled frames. In video, those without dots are read too, for the motion."""
    prepared = Prepared()
    for sequence in sequences:
        history = preparation.history()
        last = max((k for k, each in enumerate(sequence) if each.dots is not None), default=-1)
        for index, each in enumerate(sequence[: last + 1]):
            if each.dots is None and not history:
                continue
            scene.on_round(Round('reading', index))
            with naming(each.frame):
                picture = scene.picture(preparation, each.frame)
                working = preparation.working(each.frame, picture, history)
                if each.dots is None:
                    continue
                prepared.samples.append(_sample(each, size_of(picture.image), working))
            prepared.shares.append(prepared.samples[-1].folds.size / working.perspective.size)
            prepared.sizes.add(size_of(picture.image))
            if len(each.dots) or not is_blank(picture, preparation.colours):
                prepared.measures.append(measures_of(picture))
            else:
                prepared.blanks.append(picture._replace(image=np.empty((0, 0))))
    return prepared


def _sample(dotted: Dotted, size: Size, working: WorkingFrame) -> Sample:
    assert dotted.dots is not None
    grid = working.size[0] / working.stride, working.size[1] / working.stride
    planes = np.clip(working.tile(), -1e4, 1e4).astype(np.float16)
    sample = Sample.of(planes, working.perspective, rescale_dots(dotted.dots, size, grid))
    if dotted.part is None:
        return sample
    # Only whole points inside the finished rectangle are known to have all their dots.
    first, last = rescale_dots(np.reshape(dotted.part, (2, 2)), size, grid) + 0.5
    left, top = np.maximum(np.ceil(first - 0.01), 0).astype(int)
    right, bottom = np.floor(last + 0.01).astype(int)
    part = sample.part(top, left, max(top, bottom), max(left, right))
    if min(part.folds.shape) < 2:
        raise InputError('its finished rectangle is too small to learn from')
    return Sample.of(part.planes.copy(), part.perspective, part.dots)
