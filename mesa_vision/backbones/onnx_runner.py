"""A network as a function from an array to an array, on the device at hand."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.devices import (
    DeviceError,
    open_session,
    requested_device,
    resolve_device,
)
from mesa_vision.errors import InputError
from mesa_vision.jobs import cores

log = logging.getLogger(__name__)

GraphSource = bytes | Callable[[bool], bytes]
"""An ONNX graph, or a function that is told whether the device is the CPU, and builds one."""


class Network:
    """A graph with one input, as a function to its first output.

    Calls are thread safe and release the GIL. `threads=None` takes every core of the process, and
    `device=None` the choice of `use_device`. A network pickles as its `graph`, and is built again.
    """

    def __init__(
        self, graph: GraphSource, threads: int | None = None, device: str | None = None
    ) -> None:
        self.graph = graph
        self.threads = threads
        self._requested = device or requested_device()
        self.device = resolve_device(self._requested)
        try:
            self._session = self._open()
        except DeviceError as error:
            if self._requested != 'auto':
                raise
            log.warning('%s; using the device cpu', error)
            self.device = 'cpu'
            self._session = self._open()
        inputs = self._session.get_inputs()
        if len(inputs) != 1:
            raise InputError(f'the ONNX graph takes {len(inputs)} inputs, not one image')
        self._input = inputs[0].name
        self._outputs = [self._session.get_outputs()[0].name]
        self.input_shape = tuple(n if isinstance(n, int) else None for n in inputs[0].shape)

    @property
    def batched(self) -> bool:
        """Whether one call with several images is faster than a call for each."""
        return self.device != 'cpu' and self.input_shape[0] is None

    def __call__(self, batch: NDArray[Any]) -> NDArray[Any]:
        if self.input_shape[:1] == (1,) and len(batch) > 1:
            return np.concatenate([self(image[None]) for image in batch])
        try:
            output: NDArray[Any] = self._session.run(self._outputs, {self._input: batch})[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(f'the ONNX graph fails on shape {batch.shape}: {error}') from error
        return output

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph, self.threads, self._requested)

    def _open(self) -> Any:
        graph = self.graph if isinstance(self.graph, bytes) else self.graph(self.device == 'cpu')
        try:
            return open_session(graph, self.device, self.threads or cores())
        except Exception as error:
            if self.device == 'cpu':
                raise InputError(f'not a self-contained ONNX graph: {error}') from error
            raise DeviceError(f'the device {self.device} refuses the network: {error}') from error
