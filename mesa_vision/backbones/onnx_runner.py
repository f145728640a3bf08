"""Runs ONNX graphs: the one place that imports ONNX Runtime."""

from __future__ import annotations

import os
from typing import Any

from numpy.typing import NDArray

from mesa_vision.errors import InputError
from mesa_vision.jobs import cores

# The Linux builds report usage unless this is set before their first import.
os.environ['ORT_DISABLE_TELEMETRY'] = '1'

import onnxruntime

onnxruntime.disable_telemetry_events()


class Network:
    """A graph with one input, as a function to its first output.

    Calls are thread safe and release the GIL. `threads=None` takes every core of the process.
    """

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self.graph = graph
        self.threads = threads
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or cores()
        options.log_severity_level = 4  # Failures arrive as exceptions.
        # Threads that spin between frames would take a robot's cores from its other work.
        options.add_session_config_entry('session.force_spinning_stop', '1')
        # A graph may name files that hold its weights. No file lies under the null device.
        options.add_session_config_entry(
            'session.model_external_initializers_file_folder_path', os.devnull
        )
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ['CPUExecutionProvider'])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(f'not a self-contained ONNX graph: {error}') from error
        inputs = self._session.get_inputs()
        if len(inputs) != 1:
            raise InputError(f'the ONNX graph takes {len(inputs)} inputs, not one image')
        self._input = inputs[0].name
        self._outputs = [self._session.get_outputs()[0].name]
        self.input_shape = tuple(n if isinstance(n, int) else None for n in inputs[0].shape)

    def __call__(self, array: NDArray[Any]) -> NDArray[Any]:
        try:
            output: NDArray[Any] = self._session.run(self._outputs, {self._input: array})[0]
        except Exception as error:
            raise InputError(f'the ONNX graph fails on shape {array.shape}: {error}') from error
        return output

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph, self.threads)
