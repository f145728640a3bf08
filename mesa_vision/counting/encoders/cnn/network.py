"""A design in PyTorch, with its loss and its optimiser: all of training that needs PyTorch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray

from mesa_vision.backbones import mobilenet
from mesa_vision.backbones.devices import requested_device
from mesa_vision.backbones.mobilenet import Kernels
from mesa_vision.counting.encoders.cnn.designs import PLAIN, PLAIN_LAYERS, Design
from mesa_vision.errors import InputError

try:
    import torch
    from torch import Tensor
    from torch.nn import functional
except ImportError as error:
    raise InputError(
        "training cnn features needs PyTorch: pip install 'mesa_vision[cnn]'"
    ) from error

ADAM_RATE = 2e-3
"""The learning rate of the biases, and of the first and the last layer."""
DECAY = 0.07
"""The weight decay of the other layers, for each unit of their learning rate."""
WEIGHT_SCALE = 0.02
"""The plain network's weights are learnt in this unit, since densities are small."""


class TorchLayers:
    """`Layers` that PyTorch carries out."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.tensors = tensors

    def has(self, name: str) -> bool:
        return f'{name}.kernel' in self.tensors

    def convolve(
        self, name: str, x: Tensor, stride: int = 1, dilation: int = 1, depthwise: bool = False
    ) -> Tensor:
        kernel, bias = self.tensors[f'{name}.kernel'], self.tensors[f'{name}.bias']
        padding = mobilenet.padding(kernel.shape[-1], dilation)
        if name == 'output':  # Counts are sums of thousands of outputs, so they need all the bits.
            with torch.autocast(x.device.type, enabled=False):
                return functional.conv2d(x.float(), kernel, bias)
        if not depthwise:
            return functional.conv2d(x, kernel, bias, stride, padding, dilation)
        # On a CPU, the gradient of a strided depthwise layer is far slower than skipping outputs.
        every = functional.conv2d(x, kernel, bias, 1, padding, dilation, len(kernel))
        return every[..., ::stride, ::stride].contiguous(memory_format=torch.channels_last)

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def plus(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def enlarged(self, x: Tensor, like: Tensor) -> Tensor:
        return functional.interpolate(x, scale_factor=2)[..., : like.shape[2], : like.shape[3]]


class Pupil:
    """A network that is being trained, on a GPU if PyTorch finds one and the user allows it.

    Its inner kernels take Muon steps: momentum, with each step's singular values evened out.
    """

    def __init__(self, design: Design, kernels: Kernels, classes: int, tune_stem: bool) -> None:
        """`tune_stem` lets a pretrained first layer learn, which planes beside colour need."""
        gpu = torch.cuda.is_available() and requested_device() != 'cpu'
        self.design, self.device = design, 'cuda' if gpu else 'cpu'
        # bfloat16 is faster where the processor has it, and far slower elsewhere.
        self.half = not gpu and get_host_cpu_features().get('avx512bf16', False)
        self.tensors = {name: self._tensor(array.copy()) for name, array in kernels.items()}
        self.weights = torch.zeros(classes, PLAIN_LAYERS[-1][0], device=self.device)

        # The earliest and the depthwise layers would take half the time to tune, for no gain.
        fixed = mobilenet.EARLY if tune_stem else (mobilenet.STEM, *mobilenet.EARLY)
        tuned = [name for name in kernels if not name.startswith(fixed) and '.dw_' not in name]
        ends = design.first_layer, 'output'
        inner = [name for name in tuned if name.endswith('kernel') and not name.startswith(ends)]
        outer = [self.tensors[name] for name in tuned if name not in inner] + [self.weights]
        self.tuned = [t.requires_grad_() for t in outer + [self.tensors[name] for name in inner]]
        self.adam = torch.optim.Adam(outer, ADAM_RATE, (0.9, 0.98))
        self.momenta = {name: torch.zeros_like(self.tensors[name]) for name in inner}
        # Folding in the batch normalisation left each pretrained filter with a length of its own.
        self.lengths = {
            name: self._tensor(np.sqrt(np.square(kernels[name]).sum((1, 2, 3), keepdims=True)))
            for name in inner
            if name.startswith('blocks')
        }

    def step(self, batch: Sequence[NDArray[np.float32]], pace: float) -> None:
        """Learn from inputs, true densities and masks, at this share of the learning rates."""
        given, truth, counted = map(self._tensor, batch)
        with torch.autocast('cpu', torch.bfloat16, enabled=self.half):
            output = self.design.layers(TorchLayers(self.tensors), given)[0]
        if self.design is PLAIN:
            density = functional.conv2d(
                output.float(), WEIGHT_SCALE * self.weights[..., None, None]
            )
            loss = squared_loss(density * counted, truth)
        else:
            loss = poisson_loss(functional.softplus(output) * counted, truth)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.tuned, 1.0)
        self.adam.param_groups[0]['lr'] = pace * ADAM_RATE
        self.adam.step()
        self._muon_step(pace * self.design.rate)
        for tensor in self.tuned:
            tensor.grad = None

    def kernels(self) -> Kernels:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.tensors.items()}

    def plain_weights(self) -> NDArray[np.float32]:
        """Return the (classes, features) weights that turn the plain network into a density."""
        return np.asarray(WEIGHT_SCALE * self.weights.detach().cpu().numpy())

    def _tensor(self, array: NDArray[np.float32]) -> Tensor:
        tensor = torch.from_numpy(array).to(self.device)
        return tensor.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else tensor

    @torch.no_grad()
    def _muon_step(self, rate: float) -> None:
        for name, momentum in self.momenta.items():
            kernel, length = self.tensors[name], self.lengths.get(name, 1.0)
            assert kernel.grad is not None
            ahead = (kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.1), 0.9) * length).flatten(1)
            update = _orthogonalised(ahead.bfloat16() if self.half else ahead)
            kernel.mul_(1 - rate * DECAY).sub_(update.reshape(kernel.shape) * length, alpha=rate)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Even out the singular values by Newton–Schulz iterations, so that rows have length 1."""
    rows, columns = matrix.shape
    if rows > columns:
        return _orthogonalised(matrix.T).T * (rows / columns) ** 0.5
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix


def poisson_loss(density: Tensor, truth: Tensor) -> Tensor:
    """Return the Poisson loss, plus the absolute error in boxes, where errors of place cancel."""
    loss = (density - truth * (density + 1e-7).log()).sum()
    for side in 4, 12:
        loss = loss + _box_sums(density - truth, side, side // 2).abs().sum() / 8
    return loss


def squared_loss(density: Tensor, truth: Tensor) -> Tensor:
    """Return the squared error at each point and in boxes, for a density that may be negative."""
    loss = (density - truth).square().mean()
    for side, weight in (3, 0.5), (7, 0.15):
        loss = loss + weight * _box_sums(density - truth, side, 1).square().mean() / side
    return 100 * loss


def _box_sums(values: Tensor, side: int, step: int) -> Tensor:
    return functional.avg_pool2d(values, side, step, side // 2, divisor_override=1)
