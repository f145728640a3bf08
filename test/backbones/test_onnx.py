import os
import pickle

import numpy as np
import onnx
import pytest
from rooms import edge_network

from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.errors import InputError


def test_a_network_runs_and_survives_pickling():
    network = pickle.loads(pickle.dumps(Network(edge_network().SerializeToString())))
    ramp = np.tile(np.arange(4, dtype=np.float32), (1, 3, 4, 1))
    assert network.input_shape == (1, 3, None, None)
    assert network(ramp)[0, :, 0, 0].tolist() == [6, 0, 3, 3]
    assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'


def test_a_graph_cannot_read_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(edge_network(), 'a.onnx', save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match='not a self-contained ONNX graph'):
        Network((tmp_path / 'a.onnx').read_bytes())


def test_errors_are_the_packages_own():
    with pytest.raises(InputError, match='not a self-contained ONNX graph'):
        Network(b'text')
    with pytest.raises(InputError, match=r'fails on shape \(1, 2\)'):
        Network(edge_network().SerializeToString())(np.zeros((1, 2), np.float32))
