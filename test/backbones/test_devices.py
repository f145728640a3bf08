"""The choice of device. Where ONNX Runtime has another provider, the graphs are run on it too."""

import logging
import pickle
from functools import partial

import cv2
import numpy as np
import pytest
from rooms import edge_network, view

from mesa_vision.backbones import devices, dinov2
from mesa_vision.backbones.devices import DeviceError, use_device
from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.errors import InputError

INSTALLED = [name for name in devices.PROVIDERS if devices._is_installed(name)]
MISSING = next(name for name in ('cuda', 'openvino') if name not in INSTALLED)
EDGES = edge_network().SerializeToString()


@pytest.fixture(autouse=True)
def fresh_choice():
    devices.resolve_device.cache_clear()
    yield
    devices.resolve_device.cache_clear()
    use_device('auto')


@pytest.fixture(scope='module')
def weights():
    try:
        return dinov2.fetch_weights(blocks=2)
    except InputError as error:
        pytest.skip(str(error))


def graph(weights, embedding, on_cpu):
    builder = dinov2.Transformer(weights, quantise=on_cpu)
    tokens = builder.block(1, builder.block(0, embedding(builder)))
    shapes = {'image': [builder.batch, 3, None, None]}, {tokens: [builder.batch, None, None]}
    return builder.serialise('test', *shapes)


def whole(builder):
    return builder.embed('image')


def tile(builder):
    return builder.embed_tile('image', 16)


def pictures(rows, columns):
    size = columns * dinov2.PATCH, rows * dinov2.PATCH
    images = [cv2.resize(view(name, 0), size) for name in ('Kitchen', 'Office')]
    return np.float32(images).transpose(0, 3, 1, 2) / 64 - 2


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_a_device_that_is_missing_or_misspelt_is_a_clear_error():
    with pytest.raises(DeviceError, match=f'{MISSING} cannot be used: .* install onnxruntime-'):
        use_device(MISSING)
    with pytest.raises(DeviceError, match=r"one of auto, cpu, .* not 'gpu'"):
        use_device('gpu')
    assert devices.requested_device() == 'auto'


@pytest.mark.filterwarnings('ignore:Specified provider')
def test_a_provider_that_does_not_start_is_passed_over_or_refused(monkeypatch, caplog, capsys):
    monkeypatch.setattr(devices, '_is_installed', lambda name: name == MISSING)
    monkeypatch.setattr(devices, '_has_intel_gpu', lambda: True)
    with caplog.at_level(logging.INFO):
        assert Network(EDGES).device == Network(EDGES).device == 'cpu'
    refusal, choice = caplog.messages
    assert refusal.startswith(f'the device {MISSING} cannot be used')
    assert choice == 'networks run on the device cpu'
    with pytest.raises(DeviceError, match='cannot be used'):
        use_device(MISSING)
    assert capsys.readouterr().out == ''


@pytest.mark.parametrize('device', INSTALLED)
@pytest.mark.parametrize('embedding', [whole, tile])
def test_the_float_graph_takes_batches_of_any_size_and_agrees(weights, embedding, device):
    floats = Network(graph(weights, embedding, on_cpu=False), 1, device)
    integers = Network(partial(graph, weights, embedding), 1, 'cpu')
    assert (floats.input_shape[0], integers.input_shape[0]) == (None, 1)
    assert b'com.microsoft' not in floats.graph
    for batch in pictures(5, 9), pictures(16, 3)[:1]:
        assert cosines(floats(batch), integers(batch)).mean() > 0.99


@pytest.mark.parametrize('shape', [(1, 1), (18, 25), (40, 40)])
def test_positions_stretched_in_the_graph_are_those_of_a_fixed_size(weights, shape):
    fixed = graph(weights, lambda builder: builder.embed_patches('image', *shape), on_cpu=False)
    free, batch = graph(weights, whole, on_cpu=False), pictures(*shape)[:1]
    np.testing.assert_allclose(Network(free, 1)(batch), Network(fixed, 1)(batch), atol=1e-3)


def test_a_network_travels_as_its_weights(weights):
    use_device('cpu')
    network = Network(partial(graph, weights, whole), 1)
    use_device('auto')
    copy, batch = pickle.loads(pickle.dumps(network)), pictures(2, 3)
    assert copy.device == 'cpu'
    assert np.array_equal(copy(batch), network(batch))
