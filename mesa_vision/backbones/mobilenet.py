"""MobileNetV4-Conv-Small down to a stride of 16: its pretrained weights, and its layers.

The layers are described once, as calls to `Layers`. PyTorch carries the calls out in training, and
they are written into an ONNX graph for counting.
"""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.download import published_weights

REPOSITORY = 'timm/mobilenetv4_conv_small.e2400_r224_in1k'
REVISION = '331fb803779522b685cf942e15f914fb6741c1eb'
STEM, EARLY = 'conv_stem', ('blocks.0.0', 'blocks.0.1')
"""The first layer, and the others down to a stride of 4."""
FINE_CHANNELS, COARSE_CHANNELS = 64, 96
"""Of the maps at strides 8 and 16."""
Kernels = dict[str, NDArray[np.float32]]
"""NAME.kernel and NAME.bias for each convolution."""


class Layers(Protocol):
    """The operations that a network is made of, on (images, channels, rows, columns) maps."""

    def has(self, name: str) -> bool:
        """Whether there is a convolution of this name."""

    def convolve(
        self, name: str, x: Any, stride: int = 1, dilation: int = 1, depthwise: bool = False
    ) -> Any:
        """Apply a convolution, padded with `padding` zeros."""

    def relu(self, x: Any) -> Any:
        """Set negative values to 0. It may overwrite x."""

    def plus(self, x: Any, y: Any) -> Any:
        """Add two maps."""

    def enlarged(self, x: Any, like: Any) -> Any:
        """Repeat each value 2×2 times, and cut the result to the rows and columns of `like`."""


def padding(kernel_side: int, dilation: int) -> int:
    """Return the margin with which a convolution's output has its input's size over the stride."""
    return dilation * ((kernel_side - 1) // 2)


def trunk(layers: Layers, image: Any) -> tuple[Any, Any]:
    """Return the maps at strides 8 and 16, of RGB values with about mean 0 and variance 1."""
    x = image
    for name, stride in zip((STEM, *EARLY, 'blocks.1.0', 'blocks.1.1'), (2, 2, 1, 2, 1)):
        x = layers.relu(layers.convolve(name, x, stride))
    fine, x = x, _bottleneck(layers, 'blocks.2.0', x, stride=2)
    for index in range(1, 6):
        x = layers.plus(_bottleneck(layers, f'blocks.2.{index}', x), x)
    return fine, x


def _bottleneck(layers: Layers, block: str, x: Any, stride: int = 1) -> Any:
    """Widen the channels and narrow them again, with either or both depthwise convolutions."""
    if layers.has(f'{block}.dw_start'):
        x = layers.convolve(f'{block}.dw_start', x, depthwise=True)
    x = layers.relu(layers.convolve(f'{block}.pw_exp', x))
    if layers.has(f'{block}.dw_mid'):
        x = layers.relu(layers.convolve(f'{block}.dw_mid', x, stride, depthwise=True))
    return layers.convolve(f'{block}.pw_proj', x)


def fetch_kernels() -> Kernels:
    """Return the trunk's pretrained convolutions, each with its batch normalisation folded in."""
    published = published_weights(REPOSITORY, REVISION, 'train with --features forest')
    kernels = {}
    for key, kernel in published.items():
        if kernel.ndim == 4 and key.startswith((STEM, 'blocks.0', 'blocks.1', 'blocks.2')):
            name = key.removesuffix('.weight').removesuffix('.conv')
            norm = next(n for n in (f'{name}.bn', f'{name}.bn1', 'bn1') if f'{n}.bias' in published)
            gain = published[f'{norm}.weight'] / np.sqrt(published[f'{norm}.running_var'] + 1e-5)
            shift = gain * published[f'{norm}.running_mean']
            kernels[f'{name}.kernel'] = kernel * gain[:, None, None, None]
            kernels[f'{name}.bias'] = published[f'{norm}.bias'] - shift
    return kernels
