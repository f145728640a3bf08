"""Write an ONNX graph as a series of calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Shapes = Mapping[str, Sequence[int | None]]
"""None stands for a length that may vary."""
IMAGENET_MEAN, IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
"""Pretrained networks take (RGB - mean) / deviation, for RGB from 0 to 1."""


class GraphBuilder:
    """An input is the name of an earlier result, or an array, which becomes a constant."""

    floats = onnx.TensorProto.FLOAT

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add an operator, whose name may start with a domain. Return the name of its result."""
        return self.add_several(operator, 1, *inputs, **attributes)[0]

    def add_several(
        self, operator: str, results: int, *inputs: str | NDArray[Any], **attributes: Any
    ) -> list[str]:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        domain, _, operator = operator.rpartition('.')
        outputs = [f'value{len(self._nodes)}.{k}' for k in range(results)]
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def reshape(self, x: str, *shape: int) -> str:
        """As numpy's, except that 0 keeps the length of that axis."""
        return self.add('Reshape', x, np.array(shape, np.int64))

    def cut(self, x: str, axis: int, start: int, stop: int) -> str:
        """Slice along one axis."""
        return self.add('Slice', x, *np.array([[start], [stop], [axis]], np.int64))

    def serialise(self, name: str, inputs: Shapes, outputs: Shapes) -> bytes:
        given, taken = (
            [helper.make_tensor_value_info(key, self.floats, shape) for key, shape in end.items()]
            for end in (inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, name, given, taken, self._constants)
        domains = sorted({node.domain for node in self._nodes} - {''})
        versions = [helper.make_opsetid('', 17), *(helper.make_opsetid(d, 1) for d in domains)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        return bytes(model.SerializeToString())

    def _constant(self, array: NDArray[Any]) -> str:
        name = f'constant{len(self._constants)}'
        self._constants.append(numpy_helper.from_array(array, name))
        return name
