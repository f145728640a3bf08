"""The density network in PyTorch, its optimiser, and its form as an ONNX graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

from mesa_vision.backbones.onnx_builder import GraphBuilder
from mesa_vision.counting.encoders.cnn.constants import HEAD_SCALE, LAYERS


class DensityNetwork(torch.nn.Module):
    """Convolutions down to a quarter of the size, then one weight for each feature."""

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.layers: Any = torch.nn.ModuleList()
        for channels, kernel, stride, dilation in LAYERS:
            padding = dilation * (kernel - stride) // 2
            layer = torch.nn.Conv2d(planes, channels, kernel, stride, padding, dilation)
            gain = 0.5 if _adds(layer) else 1.3
            torch.nn.init.normal_(layer.weight, 0, gain / (planes * kernel**2) ** 0.5)
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
            self.layers.append(layer)
            planes = channels
        self.head = torch.nn.Parameter(torch.zeros(planes))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            values = torch.relu_(layer(values) + values if _adds(layer) else layer(values))
        return values

    def density(self, features: torch.Tensor) -> torch.Tensor:
        return (features.permute(0, 2, 3, 1) @ (HEAD_SCALE * self.head))[:, None]

    def graph(self) -> bytes:
        """Return the ONNX graph that computes the features."""
        graph, values = GraphBuilder(), 'planes'
        for layer in self.layers:
            kernel, bias = (p.detach().contiguous().numpy() for p in (layer.weight, layer.bias))
            shape = {
                'strides': layer.stride,
                'dilations': layer.dilation,
                'pads': 2 * layer.padding,
            }
            result = graph.add('Conv', values, kernel, bias, **shape)
            values = graph.add('Relu', graph.add('Add', result, values) if _adds(layer) else result)
        any_image = [1, None, None, None]
        return graph.serialise('density', {'planes': any_image}, {values: any_image})


def _adds(layer: Any) -> bool:
    return bool(layer.in_channels == layer.out_channels and layer.stride == (1, 1))


class Muon(torch.optim.Optimizer):
    """Momentum with each step's singular values evened out, for convolution kernels."""

    def __init__(self, kernels: Iterable[Any], rate: float, decay: float) -> None:
        super().__init__(kernels, {'lr': rate, 'decay': decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for kernel in group['params']:
            momentum = self.state[kernel].setdefault('momentum', torch.zeros_like(kernel))
            ahead = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.1), 0.9).flatten(1)
            values, vectors = torch.linalg.eigh(ahead @ ahead.T)
            evened = vectors * (values + 1e-4 * values[-1] + 1e-30).rsqrt() @ vectors.T @ ahead
            kernel.mul_(1 - group['lr'] * group['decay'])
            kernel.sub_(evened.view(kernel.shape), alpha=group['lr'])
