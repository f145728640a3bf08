"""The two networks of this encoder: their layers, their first kernels, and how each is trained."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from mesa_vision.backbones import mobilenet
from mesa_vision.backbones.mobilenet import Kernels, Layers
from mesa_vision.counting.prepare.colour import ColourMap

PLAIN_LAYERS = (
    (24, 4, 2, 1),
    (32, 3, 1, 1),
    (64, 4, 2, 1),
    (64, 3, 1, 1),
    (64, 3, 1, 2),
    (64, 3, 1, 1),
)
"""Channels, kernel side, stride and dilation. The last three layers add to their input."""
HEAD_CHANNELS = 48
EMPTY_LOGIT = -4.5
"""The pretrained network's output before training, which stands for a low, even density."""


@dataclass(frozen=True)
class Design:
    name: str
    layers: Callable[[Layers, Any], tuple[Any, Any]]
    """Gives the output for an input, and the tokens by which images are compared, or None."""
    first_layer: str
    stride: int

    crops: int
    crop_side: int
    """Each step of training takes `crops` square crops of this many points a side."""
    zoom: float
    """How many times larger or smaller than in its image a crop may show things."""
    rate: float
    """The learning rate of the orthogonalised updates."""
    most_steps: int
    regularisations: tuple[float, ...]
    """The values of λ that the MESA learner tries."""


def _pretrained_layers(layers: Layers, x: Any) -> tuple[Any, Any]:
    """Give each class's logit z, of which the density is softplus(z)."""
    fine, coarse = mobilenet.trunk(layers, x)
    context = layers.enlarged(layers.convolve('head.coarse', coarse), fine)
    x = layers.relu(layers.plus(layers.convolve('head.fine', fine), context))
    x = layers.relu(layers.convolve('head.mix', x))
    return layers.convolve('output', x), layers.enlarged(coarse, fine)


def _plain_layers(layers: Layers, x: Any) -> tuple[Any, None]:
    """Give features, of which each class's density is a weighted sum."""
    for index, (_, _, stride, dilation) in enumerate(PLAIN_LAYERS):
        y = layers.convolve(f'layer{index}', x, stride, dilation)
        x = layers.relu(layers.plus(y, x) if index >= 3 else y)
    return x, None


PRETRAINED = Design(
    'mobilenet',
    _pretrained_layers,
    mobilenet.STEM,
    stride=8,
    crops=8,
    crop_side=24,
    zoom=1.8,
    rate=0.005,
    most_steps=2500,
    regularisations=(0.04,),
)
PLAIN = Design(
    'plain',
    _plain_layers,
    'layer0',
    stride=4,
    crops=12,
    crop_side=20,
    zoom=1.0,
    rate=0.03,
    most_steps=7000,
    regularisations=(1e-7, 1e-6, 1e-5, 1e-4),
)
DESIGNS = {design.stride: design for design in (PRETRAINED, PLAIN)}
"""By their stride, which a model file holds."""


def pretrained_kernels(colours: ColourMap, planes: int, classes: int, random: Generator) -> Kernels:
    """Return the pretrained trunk, adapted to an input of so many planes, under a new head."""
    kernels, stem = mobilenet.fetch_kernels(), f'{mobilenet.STEM}.kernel'
    # The training images are given ImageNet's mean and contrast. Other planes start without effect.
    mixing, to_rgb = colours.to_pixels()[::-1, :-1] / colours.deviation, np.zeros((3, planes))
    to_rgb[:, : mixing.shape[1]] = mixing
    kernels[stem] = np.einsum('ocyx,cp->opyx', kernels[stem], to_rgb).astype(np.float32)

    kernels |= _layer('head.fine', mobilenet.FINE_CHANNELS, HEAD_CHANNELS, 1, 0.5, random)
    kernels |= _layer('head.coarse', mobilenet.COARSE_CHANNELS, HEAD_CHANNELS, 1, 0.5, random)
    kernels |= _layer('head.mix', HEAD_CHANNELS, HEAD_CHANNELS, 3, 1.4, random)
    kernels |= _layer('output', HEAD_CHANNELS, classes, 1, 0.1, random)
    kernels['output.bias'] += EMPTY_LOGIT
    return kernels


def plain_kernels(planes: int, random: Generator) -> Kernels:
    """Return random kernels for an input of so many planes."""
    kernels: Kernels = {}
    for index, (channels, side, _, _) in enumerate(PLAIN_LAYERS):
        gain = 0.5 if index >= 3 else 1.3
        kernels |= _layer(f'layer{index}', planes, channels, side, gain, random)
        planes = channels
    return kernels


def _layer(
    name: str, inputs: int, outputs: int, side: int, gain: float, random: Generator
) -> Kernels:
    kernel = random.normal(0, gain / (side * inputs**0.5), (outputs, inputs, side, side))
    return {
        f'{name}.kernel': kernel.astype(np.float32),
        f'{name}.bias': np.zeros(outputs, np.float32),
    }
