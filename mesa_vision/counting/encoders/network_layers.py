"""The density network in PyTorch, its optimiser, and its form as an ONNX graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper

LAYERS = ((24, 4, 2, 1), (32, 3, 1, 1), (64, 4, 2, 1), (64, 3, 1, 1), (64, 3, 1, 2), (64, 3, 1, 1))
"""Channels, kernel, stride and dilation. A layer that keeps the shape adds to its input."""
HEAD_SCALE = 0.02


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

    def export(self) -> tuple[bytes, NDArray[np.float32]]:
        """Return the graph that computes the features, and the head's weights."""
        nodes, values = [], 'planes'
        for k, layer in enumerate(self.layers):
            given = [values, f'{k}.weight', f'{k}.bias']
            shape = {'strides': layer.stride, 'dilations': layer.dilation}
            nodes.append(
                helper.make_node('Conv', given, [f'conv{k}'], pads=2 * layer.padding, **shape)
            )
            if _adds(layer):
                nodes.append(helper.make_node('Add', [f'conv{k}', values], [f'sum{k}']))
            values = f'relu{k}'
            nodes.append(helper.make_node('Relu', nodes[-1].output, [values]))
        source, result = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, None, None, None])]
            for name in ('planes', values)
        )
        tensors = [
            numpy_helper.from_array(tensor.contiguous().numpy(), name)
            for name, tensor in self.layers.state_dict().items()
        ]
        graph = helper.make_graph(nodes, 'density', source, result, tensors)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid('', 13)])
        return model.SerializeToString(), HEAD_SCALE * self.head.detach().numpy()

    def take(self, graph: bytes, weights: NDArray[np.float32]) -> None:
        """Go on from what `export` returned."""
        tensors = onnx.load_from_string(graph).graph.initializer
        self.layers.load_state_dict(
            {t.name: torch.tensor(numpy_helper.to_array(t)) for t in tensors}
        )
        self.head.data = torch.tensor(weights / HEAD_SCALE)


def _adds(layer: Any) -> bool:
    return bool(layer.in_channels == layer.out_channels and layer.stride == (1, 1))


class Orthogonal(torch.optim.Optimizer):
    """Momentum with each step's singular values evened out (Muon), for convolution kernels."""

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
