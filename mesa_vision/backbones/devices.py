"""Which processor runs the networks. This is the one module that imports ONNX Runtime."""

from __future__ import annotations

import io
import logging
import os
from contextlib import redirect_stdout
from functools import cache
from typing import Any

from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

PROVIDERS = {
    'cpu': ('CPUExecutionProvider', 'onnxruntime'),
    'cuda': ('CUDAExecutionProvider', 'onnxruntime-gpu'),
    'tensorrt': ('TensorrtExecutionProvider', 'onnxruntime-gpu'),
    'openvino': ('OpenVINOExecutionProvider', 'onnxruntime-openvino'),
}
"""Each device's provider in ONNX Runtime, and the build that has it."""
DEVICES = ('auto', *PROVIDERS)

_requested = 'auto'


class DeviceError(InputError):
    """The device that the user named is missing, or does not work."""


def use_device(name: str) -> None:
    """Choose the device of all the networks that this process builds from now on."""
    global _requested
    if name not in DEVICES:
        raise DeviceError(f'the device must be one of {", ".join(DEVICES)}, not {name!r}')
    if name not in ('auto', 'cpu'):  # Fail now, before a long job has begun.
        resolve_device(name)
    _requested = name


def requested_device() -> str:
    """The name that was last given to `use_device`."""
    return _requested


@cache
def resolve_device(name: str) -> str:
    """Return a device that works: the one named or, for 'auto', the best. Log which it is."""
    if name == 'auto':
        name = _best_device()
        log.info('networks run on the device %s', name)
    elif name != 'cpu' and (fault := _fault(name)):
        raise DeviceError(f'the device {name} cannot be used: {fault}')
    return name


def open_session(graph: bytes, device: str, threads: int) -> Any:
    """Load a graph into ONNX Runtime. Raises what that raises, and never takes another device."""
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures arrive as exceptions.
    # Threads that spin between frames would take a robot's cores from its other work.
    options.add_session_config_entry('session.force_spinning_stop', '1')
    # A graph may name files that hold its weights. No file lies under the null device.
    options.add_session_config_entry(
        'session.model_external_initializers_file_folder_path', os.devnull
    )
    providers = _providers(device, threads)
    session = runtime.InferenceSession(graph, options, providers, enable_fallback=False)
    session.disable_fallback()
    if session.get_providers()[0] != PROVIDERS[device][0]:
        raise RuntimeError('its provider did not start: are its driver and libraries installed?')
    return session


def _best_device() -> str:
    """A GPU if one works. Without one, our integer graphs are faster than OpenVINO's floats.

    TensorRT must be asked for, since it compiles for minutes whenever it meets a new size.
    """
    for device in 'cuda', 'openvino':
        if _is_installed(device) and (device != 'openvino' or _has_intel_gpu()):
            if not (fault := _fault(device)):
                return device
            log.warning('the device %s cannot be used: %s', device, fault)
    return 'cpu'


def _providers(device: str, threads: int) -> list[tuple[str, dict[str, str]]]:
    """The providers with their options. Each gets the operators that those before it lack."""
    options = {}
    if device == 'cuda':  # The default times every algorithm anew for each size of image.
        options = {'cudnn_conv_algo_search': 'HEURISTIC'}
    elif device == 'tensorrt':
        import platformdirs

        folder = os.path.join(platformdirs.user_cache_dir('mesa_vision'), 'tensorrt')
        os.makedirs(folder, exist_ok=True)
        options = {'trt_engine_cache_enable': 'True', 'trt_engine_cache_path': folder}
    elif device == 'openvino':
        options = {'device_type': 'GPU' if _has_intel_gpu() else 'CPU', 'precision': 'FP32'}
        options['num_of_threads'] = str(threads)
    rest = [] if device == 'cpu' else _providers('cuda' if device == 'tensorrt' else 'cpu', threads)
    return [(PROVIDERS[device][0], options), *rest]


def _fault(device: str) -> str:
    """Run a small convolution on the device. Return why that failed, or '' if it did not."""
    import numpy as np

    from mesa_vision.backbones.onnx_builder import GraphBuilder

    if not _is_installed(device):
        return f'this ONNX Runtime lacks it: install {PROVIDERS[device][1]} in its place'
    ones, builder = np.ones((1, 1, 3, 3), np.float32), GraphBuilder()
    total = builder.add('Conv', 'image', ones)
    graph = builder.serialise('trial', {'image': ones.shape}, {total: [1, 1, 1, 1]})
    try:
        with redirect_stdout(io.StringIO()):  # Older versions print their failures there.
            open_session(graph, device, 1).run(None, {'image': ones})
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        return ' '.join(str(error).split())[:300]
    return ''


def _is_installed(device: str) -> bool:
    return PROVIDERS[device][0] in _runtime().get_available_providers()


@cache
def _has_intel_gpu() -> bool:
    names = _runtime().capi._pybind_state.get_available_openvino_device_ids()
    return any(name.startswith('GPU') for name in names)


@cache
def _runtime() -> Any:
    # The Linux builds report usage unless this is set before their first import.
    os.environ['ORT_DISABLE_TELEMETRY'] = '1'
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
