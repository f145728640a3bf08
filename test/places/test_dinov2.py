import os
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
from rooms import view, write_walk

from mesa_vision.backbones import dinov2
from mesa_vision.camera.frame import Frame
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.errors import InputError
from mesa_vision.evaluation.places import score_places
from mesa_vision.jobs import Jobs
from mesa_vision.places import embedding_graph
from mesa_vision.places.backbones import Dinov2, Graph, encode
from mesa_vision.places.training import train_places
from mesa_vision.places.views import unit_patches

# The command, without the pauses between the download's retries.
IMPATIENT = 'import time; time.sleep = int; from mesa_vision.cli.main import main; exit(main())'


@pytest.fixture(scope='module')
def weights():
    try:
        return dinov2.fetch_weights()
    except InputError as error:
        pytest.skip(str(error))


def test_the_graph_agrees_with_transformers(weights, monkeypatch):
    torch, transformers = pytest.importorskip('torch'), pytest.importorskip('transformers')
    peer = transformers.AutoModel.from_pretrained(dinov2.REPOSITORY, revision=dinov2.REVISION)
    image = np.tile(view('Kitchen', 0), (2, 2, 1))[
        : embedding_graph.HEIGHT, : embedding_graph.WIDTH
    ].copy()
    rgb = (image[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        pixels = torch.tensor(rgb.transpose(2, 0, 1)[None], dtype=torch.float32)
        states = peer(pixels, output_hidden_states=True)
        last, mean = states.last_hidden_state[0], peer.layernorm(states.hidden_states[-2])[0, 1:]
        rows = torch.vstack([last[0], mean.mean(0), last[1 + embedding_graph.PATCHES]])
        expected = (rows / rows.norm(dim=1, keepdim=True)).numpy()

    monkeypatch.setattr(dinov2, 'WEIGHT_LEVELS', 2**20)
    exact = Graph(embedding_graph.build_graph(dinov2.fetch_weights(), False, merge=False))
    assert exact.run(image)[0] == pytest.approx(expected, abs=1e-4)
    fast = encode(Dinov2(weights), image)
    assert fast.embeddings[0] @ expected[:2].ravel() / 2**0.5 > 0.98
    # A merged token is a mean of several, but most are still nearest to their own patch.
    nearest = (unit_patches(fast.patches) @ expected[2:].T).argmax(axis=1)
    assert (nearest == np.arange(len(nearest))).mean() > 0.75


def test_merging_equal_patches_loses_nothing(weights):
    key = 'positions'
    anywhere = weights | {key: np.zeros_like(weights[key])}
    patches = np.random.default_rng(0).integers(256, size=(3, 14, 14, 3), dtype=np.uint8)
    stripes = np.vstack(patches[[0] * 8 + [1] * 3 + [2]])
    image = np.tile(stripes, (1, embedding_graph.COLUMNS, 1))
    merged, whole = (
        Graph(embedding_graph.build_graph(anywhere, quantise=False, merge=merge)).run(image)
        for merge in (True, False)
    )
    assert merged == pytest.approx(whole, abs=1e-4)


def test_no_network_gives_one_clear_message(tmp_path):
    folder = write_walk(tmp_path / 'floor', [('Kitchen', 1), ('Office', 1)])
    with socket.socket() as closed:
        closed.bind(('127.0.0.1', 0))
        hub = {
            'HF_ENDPOINT': f'http://127.0.0.1:{closed.getsockname()[1]}',
            'HF_HUB_CACHE': str(tmp_path / 'hub'),
            'no_proxy': '127.0.0.1',
        }
        argv = [sys.executable, '-c', IMPATIENT, 'place', 'train', folder, '-o', tmp_path / 'm']
        done = subprocess.run(argv, env=os.environ | hub, capture_output=True, text=True)
    note, error = done.stderr.splitlines()
    assert note.startswith('downloading')
    assert error.startswith('error: cannot download facebook/dinov2-small')
    assert '--features sift' in error
    assert done.returncode == 2
    assert not (tmp_path / 'm').exists()


@pytest.mark.usefixtures('weights')
def test_other_floors_of_a_real_building(public_data, tmp_path):
    """Thinned for speed. The classroom is left out of training to stand in for an unknown room."""
    train = list(read_sequence(public_data / 'tower/train'))[::4]
    model = train_places([[visit for visit in train if visit.category != 'Classroom']])
    model.save(tmp_path / 'm')
    banks, model = model.scorer.banks, model.load(tmp_path / 'm')
    assert np.array_equal(np.concatenate(banks), np.concatenate(model.scorer.banks))
    visits = list(read_sequence(public_data / 'tower/validation'))[::2]
    evidence = list(Jobs().map(model.evidence, [visit.frame for visit in visits]))
    truths, stamps = [v.category for v in visits], [v.frame.stamp_ns for v in visits]

    first = score_places(model.categories, truths, list(map(model.answer, evidence)))
    filtered = list(map(model.stream().advance, evidence, stamps))
    assert first['share'] > 0.6
    assert first['unknown_auroc'] > 0.9
    assert score_places(model.categories, truths, filtered)['score'] > first['score']

    # Half of a taught view is replaced by an orchard.
    image = train[3].frame.left().copy()
    pears = cv2.imread(str(public_data / 'pears/train/001.jpg'))
    image[:, 256:] = pears[: len(image), :256]
    new = model.explain(Frame.of(image)).novelty > 1
    assert new[:, :7].mean() < 0.2 < 0.8 < new[:, 9:].mean()
