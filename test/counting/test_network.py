import subprocess
import sys

import cv2
import numpy as np
import pytest
from counting.scenes import discs, error, scenes

from mesa_vision import DensityCounter
from mesa_vision.counting import tiles

torch = pytest.importorskip('torch')


@pytest.fixture(scope='module')
def trained():
    from mesa_vision.counting.encoders.cnn import constants

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, 'STEPS', (150, 150))
        return DensityCounter('cnn').fit(*scenes(range(5)))


def test_learns_to_count(trained):
    assert error(trained, *scenes(range(100, 108))) < 0.1


def test_the_graph_computes_what_pytorch_does():
    from mesa_vision.backbones.onnx_runner import Network
    from mesa_vision.counting.encoders.cnn.network import DensityNetwork

    network, planes = DensityNetwork(3), torch.randn(1, 3, 40, 52)
    expected = network(planes).detach().numpy()
    assert Network(network.graph())(planes.numpy()) == pytest.approx(expected, abs=1e-4)


def test_tiles_give_the_density_of_one_pass(trained, monkeypatch):
    image, _ = discs(1, 90, size=(331, 277))
    whole = trained.density(image)
    monkeypatch.setattr(tiles, 'LARGEST_SIDE', 30)
    assert np.abs(trained.density(image) - whole).sum() < 0.01


def test_a_saved_model_runs_without_pytorch(trained, tmp_path):
    image, _ = discs(1, 20)
    trained.save(tmp_path / 'model')
    cv2.imwrite(str(tmp_path / 'a.png'), image)
    script = (
        "import sys, cv2, mesa_vision; model = mesa_vision.load(sys.argv[1] + '/model');"
        "print(model.count(cv2.imread(sys.argv[1] + '/a.png')).total, 'torch' in sys.modules)"
    )
    count, imported = subprocess.check_output([sys.executable, '-c', script, tmp_path]).split()
    assert float(count) == pytest.approx(trained.count(image).total, abs=1e-3)
    assert imported == b'False'
