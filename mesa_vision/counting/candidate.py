"""An encoder that has been validated on some data, and the model that can be made of it."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np

from mesa_vision.counting.augment import without_colour
from mesa_vision.counting.encoders.base import Trainer
from mesa_vision.counting.fitting import fit
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.model import DensityModel, Regressor
from mesa_vision.counting.prepare.estimate import Scene
from mesa_vision.counting.prepare.preparation import Preparation
from mesa_vision.counting.prepare.statistics import MANY_POINTS
from mesa_vision.counting.progress import OnRound, in_threads
from mesa_vision.counting.reading import Prepared
from mesa_vision.counting.resolution import Texture
from mesa_vision.counting.sample import TrainingSet, spread
from mesa_vision.counting.stream import BURNT_OUT, GREY
from mesa_vision.counting.tiles import tiled_densities
from mesa_vision.counting.trust.blank import Ground
from mesa_vision.counting.trust.familiarity import Familiarity
from mesa_vision.counting.trust.interval import Interval
from mesa_vision.counting.validation import Validation

logger = logging.getLogger(__name__)
VARIANT_IMAGES = 150
"""The most images that the variants for grey and for overexposed frames learn from."""


@dataclass(frozen=True)
class Candidate:
    trainer: Trainer
    scene: Scene
    preparation: Preparation
    prepared: Prepared
    checks: Prepared
    """The validation images, if any were given."""
    data: TrainingSet
    sigma: float
    """Of the ground truth, in pixels of the training images."""
    validation: Validation

    @property
    def sigma_in_points(self) -> float:
        return self.sigma * self.preparation.geometry.scale / self.preparation.geometry.stride

    def model(self, regressor: Regressor, why: str, variants: bool = True) -> DensityModel:
        """Add to the final encoder and weights what the training frames say can be trusted."""
        scene, preparation, scores = self.scene, self.preparation, self.validation.scores
        pictures = [scene.picture(preparation, frame, MANY_POINTS) for frame, *_ in scene.measured]
        noise = max(picture.statistics.noise / picture.white for picture in pictures)
        likenesses = [likeness._asdict() for likeness in self.validation.likenesses]
        geometry = replace(preparation.geometry, one_size=len(self.prepared.sizes) == 1)
        excess = 1.0 if self.checks.samples else self.trainer.fold_excess
        training = {
            'images': len(self.data.samples),
            'dots': self.data.dots,
            'mean_count': self.prepared.mean_count,
            'object_size': scene.objects.width,
            'features': regressor.encoder.name,
            **({'why': why} if why else {}),
            'regularisation': self.validation.regularisation,
        }
        return DensityModel(
            scene.settings,
            replace(preparation, geometry=geometry),
            self.sigma,
            regressor,
            self._variants(scores['mesa']) if variants and not regressor.encoder.versatile else {},
            Interval.learn(*self.validation.quarters(), excess),
            Familiarity.learn([*self.prepared.measures, *self.checks.measures, *likenesses]),
            None if likenesses else Texture.learn(pictures),
            Ground.learn(self.data, self.prepared.blanks, noise),
            training,
            scores,
        )

    def fitted(self, data: TrainingSet, on_round: OnRound) -> Regressor:
        """Learn from all of a training set, with the λ that validation chose."""
        chosen, solver = [self.validation.regularisation], self.scene.settings.solver
        encoder, (weights,) = fit(
            self.trainer, data.without_fold(None, on_round), self.sigma_in_points, chosen, solver
        )
        return Regressor(encoder, weights)

    def _variants(self, colour_error: float) -> dict[str, Regressor]:
        """Fit the same encoder for overexposed frames and, if it can do so, without colour."""
        data = replace(self.data, samples=spread(self.data.samples, VARIANT_IMAGES))
        sets = {BURNT_OUT: replace(data, burnt_out=True)}
        if data.colours.colour:
            greys = [without_colour(sample) for sample in data.samples]
            sets[GREY] = replace(data, samples=greys, colours=data.colours.without_colour())
        variants = dict(zip(sets, in_threads(self.fitted, list(sets.values()), data.on_round)))
        if GREY in sets:
            encoder, weights = variants[GREY]
            errors = [
                mesa_distance(tiled_densities(encoder, [weights], s)[0][0], s.truth(1.0))
                for s in spread(greys, 8)
            ]
            if np.mean(errors) > max(2 * colour_error, 0.25 * data.dots / len(greys), 1):
                logger.info(
                    'The objects are told by their colour: the model will refuse grey images.'
                )
                del variants[GREY]
        return variants
