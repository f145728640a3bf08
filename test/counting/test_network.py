import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from counting.scenes import discs, error, scenes

from mesa_vision import DensityCounter
from mesa_vision.backbones import mobilenet
from mesa_vision.camera.frame import Frame
from mesa_vision.counting import tiles
from mesa_vision.counting.encoders.base import Effort
from mesa_vision.counting.encoders.cnn import crops, designs, encoder, unlabelled
from mesa_vision.counting.prepare.colour import ColourMap
from mesa_vision.counting.prepare.object_size import Objects
from mesa_vision.counting.sample import Sample, TrainingSet
from mesa_vision.errors import DownloadError, InputError

GREY = ColourMap({'uint8': 255.0}, [[0.456, 2.348, 1.196, -1.0]], 1.0)


@pytest.fixture(scope='module')
def training():
    pytest.importorskip('torch')
    from mesa_vision.counting.encoders.cnn import training

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, 'FEWEST_STEPS', 100)
        patch.setattr(training, 'STEPS_PER_ROOT_DOT', 0)
        yield training


@pytest.fixture(scope='module', params=['plain', 'mobilenet'])
def trained(training, request):
    offered = training.scales
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            training, 'scales', lambda o: [s for s in offered(o) if s.kind == request.param]
        )
        return DensityCounter('cnn').fit(*scenes(range(5)))


def bright_and_dark(seed, known=(True, True)):
    """Return a sample at a stride of 8, with bright discs of class 0 and dark ones of class 1."""
    bright, first = discs(seed, 3 + seed % 5, width=12, ink=220, ground=120)
    dark, second = discs(seed + 1000, 8 - seed % 5, width=12, ink=20, ground=120)
    planes = (bright.astype(np.float32) + dark - 240)[None] / 50
    dots = (np.vstack([first, second]) + 0.5) / 8 - 0.5
    classes = np.repeat([0, 1], [len(first), len(second)])
    kept = np.take(known, classes)
    return Sample.of(planes, np.ones((12, 16), np.float32), dots[kept], classes[kept], known)


def test_learns_to_count(trained):
    assert error(trained, *scenes(range(100, 108))) < 0.15


def test_a_saved_model_runs_without_pytorch_or_the_download(trained, tmp_path, monkeypatch):
    image, _ = discs(1, 20)
    trained.save(tmp_path / 'model')
    cv2.imwrite(str(tmp_path / 'a.png'), image)
    script = (
        "import sys, cv2, mesa_vision; model = mesa_vision.load(sys.argv[1] + '/model');"
        "print(model.count(cv2.imread(sys.argv[1] + '/a.png')).total,"
        " 'torch' in sys.modules or 'huggingface_hub' in sys.modules)"
    )
    count, imported = subprocess.check_output([sys.executable, '-c', script, tmp_path]).split()
    assert float(count) == pytest.approx(trained.count(image).total, abs=1e-3)
    assert imported == b'False'


def test_the_mean_token_tells_another_scene(trained):
    regressor, colours = trained.model_.regressor, trained.model_.preparation.colours
    if regressor.encoder.design is designs.PLAIN:
        assert 'mean_token' not in trained.model_.familiarity.means
        return

    def measure(image):
        encoding = regressor.encoder.encode(colours.planes(image, 255), np.ones((12, 16), 'f4'))
        return encoding.measures

    stripes = np.where(np.indices((96, 128)).sum(axis=0) % 24 < 6, 220, 40).astype(np.uint8)
    judge = trained.model_.familiarity.judge
    assert judge(measure(stripes))[0] > 1 > judge(measure(discs(7, 15)[0]))[0]


def test_tiles_give_the_density_of_one_pass(trained, monkeypatch):
    regressor = trained.model_.regressor
    stride = regressor.encoder.design.stride
    image, _ = discs(1, 150, size=(83 * stride, 45 * stride))
    planes = trained.model_.preparation.colours.planes(image, 255)
    sample = Sample.of(planes, np.ones((45, 83), np.float32), np.empty((0, 2)))
    whole, _ = tiles.tiled_densities(regressor.encoder, [regressor.weights], sample)
    monkeypatch.setattr(tiles, 'LARGEST_SIDE', 30)
    tiled, _ = tiles.tiled_densities(regressor.encoder, [regressor.weights], sample)
    # A tile that starts at an odd point shifts the pretrained network's coarse map.
    assert np.abs(tiled - whole).sum() < (0.01 if stride == 4 else 0.15 * whole.sum())
    assert tiled.sum() == pytest.approx(whole.sum(), rel=0.02)


@pytest.mark.parametrize('design', designs.DESIGNS.values(), ids=lambda design: design.name)
def test_the_graph_computes_what_pytorch_does_with_standard_operators(training, design):
    import onnx
    import torch

    from mesa_vision.counting.encoders.cnn.network import TorchLayers

    random = np.random.default_rng(0)
    if design is designs.PLAIN:
        kernels = designs.plain_kernels(1, random)
    else:
        kernels = designs.pretrained_kernels(GREY, 1, 2, random)
    planes = random.normal(size=(2, 1, 40, 56)).astype(np.float32)
    layers = TorchLayers({name: torch.from_numpy(array) for name, array in kernels.items()})
    outputs = [x for x in design.layers(layers, torch.from_numpy(planes)) if x is not None]
    network = encoder.network_of(design, kernels)
    np.testing.assert_allclose(network(planes), torch.cat(outputs, 1), atol=2e-3)
    assert {node.domain for node in onnx.load_from_string(network.graph).graph.node} == {''}


def test_a_class_that_is_dotted_nowhere_is_learnt_from_the_teacher_alone(training):
    samples = [bright_and_dark(seed, known=(True, False)) for seed in range(4)]
    frames = [bright_and_dark(seed) for seed in range(10, 40)]
    taught = [
        (replace(s, dots=s.dots[:0], classes=s.classes[:0]), s.truth(1.0).astype(np.float32))
        for s in frames
    ]
    checks, rounds = [bright_and_dark(seed) for seed in range(50, 60)], []
    data = TrainingSet(
        samples, GREY, 1.5, True, validation=checks, taught=lambda: taught, on_round=rounds.append
    )
    held_out = training.train(data, Effort.FULL).held_out
    found = np.array([each.density for each in held_out])
    truths = np.array([each.sample.truth(1.0) for each in held_out])
    for index in 0, 1:
        assert np.corrcoef(found[:, index].ravel(), truths[:, index].ravel())[0, 1] > 0.8
        assert found[:, index].sum() == pytest.approx(truths[:, index].sum(), rel=0.3)
    steps = [(each.index, each.total) for each in rounds if each.stage == 'network']
    assert steps == [(index, 200) for index in range(200)]


def test_frames_like_a_held_out_image_are_held_out_with_it():
    dotted = [bright_and_dark(seed) for seed in range(4)]
    dotted = [replace(each, folds=each.folds + fold) for fold, each in enumerate(dotted)]
    noise = np.random.default_rng(0).normal(0, 0.2, dotted[0].planes.shape)
    taught = [(replace(s, planes=s.planes + noise), s.truth(1.0)) for s in dotted[::-1]]
    kept = unlabelled.outside_fold(taught, dotted, 3)
    assert len(kept) == 3
    for (frame, _), (given, _) in zip(kept, taught[1:]):
        np.testing.assert_array_equal(frame.planes, given.planes)

    strips = [replace(dotted[0], folds=np.tile(np.arange(16, dtype=np.uint8) // 4, (12, 1)))]
    ((frame, density),) = unlabelled.outside_fold(taught[-1:], strips, 3)
    assert frame.perspective[:, :12].all()
    assert not frame.perspective[:, 12:].any()
    assert density[..., :12].any()
    assert not density[..., 12:].any()


def test_raising_from_the_listener_cancels_training(training):
    seen = []

    def cancel(step):
        seen.append(step.index)
        if step.index == 2:
            raise KeyboardInterrupt

    samples = [bright_and_dark(0)]
    data = TrainingSet(samples, GREY, 1.5, True, validation=samples, on_round=cancel)
    with pytest.raises(KeyboardInterrupt):
        training.train(data, Effort.FULL)
    assert seen == [0, 1, 2]


def test_plain_scenes_need_no_download(training, monkeypatch):
    def offline():
        raise DownloadError('no network')

    cells = Objects((256, 256), 9.0, 12.0, 150.0, False, plain=True)
    assert [scale.kind for scale in training.scales(cells)] == ['plain', 'mobilenet']
    monkeypatch.setattr(mobilenet, 'fetch_kernels', offline)
    assert [scale.kind for scale in training.scales(cells)] == ['plain']


@pytest.mark.parametrize('zoom', [(1.0, 1.0), (0.6, 0.66), (1.7, 1.6)])
def test_a_crop_moves_pixels_dots_and_a_taught_density_alike(zoom):
    planes = np.zeros((1, 400, 400), np.float32)
    planes[0, 196:204, 180:188] = 1
    sample = Sample.of(planes, np.ones((50, 50), np.float32), np.array([[22.5, 24.5]]))
    taught, random, checked = sample.truth(1.0).astype(np.float32), np.random.default_rng(0), 0

    def centre(values):
        return (
            np.array([(values * index).sum() for index in np.indices(values.shape)[::-1]])
            / values.sum()
        )

    for _ in range(20):
        crop, density = crops.window(sample, taught, sample.dots[0], np.array(zoom), 24, random)
        if len(crop.dots) and (abs(crop.dots - 11.5) < 7).all():
            checked += 1
            assert (centre(crop.planes[0]) + 0.5) / 8 - 0.5 == pytest.approx(crop.dots[0], abs=0.05)
            assert centre(density[0]) == pytest.approx(crop.dots[0], abs=0.1)
            assert density.sum() == pytest.approx(1, abs=0.08)  # Interpolated, not pooled.
    assert checked


@pytest.mark.parametrize(
    'damage',
    [{'turns': np.array(3)}, {'layer5.kernel': np.zeros((64, 3, 3, 3))}],
    ids=['turns', 'kernel'],
)
def test_a_damaged_network_is_refused(damage):
    kernels = designs.plain_kernels(2, np.random.default_rng(0))
    arrays = encoder.SmallNetwork(designs.PLAIN, kernels).arrays()
    assert encoder.restore(arrays, 1, 4).features == 64
    with pytest.raises((ValueError, InputError)):
        encoder.restore(arrays | damage, 1, 4)


def test_a_long_stop_counts_as_one_view_in_the_sample_of_frames(monkeypatch):
    monkeypatch.setattr(unlabelled, 'FRAMES', (4, 8))
    random, views = np.random.default_rng(0), [0] * 100 + [1, 2, 3, 4] + [5] * 100 + [6, 7]

    def frame(view):
        noise = random.integers(0, 3, (96, 128), np.uint8)
        return Frame.of(discs(view, 20)[0] + noise, name=str(view))

    assert sorted(each.name for each in unlabelled.varied(map(frame, views))) == list('01234567')


def test_the_sample_of_frames_is_bounded_and_skips_what_cannot_be_read(monkeypatch, caplog):
    monkeypatch.setattr(unlabelled, 'FRAMES', (4, 50))
    monkeypatch.setattr(unlabelled, 'PIXELS', 10 * 128 * 96)
    frames = [Frame.of(discs(seed, 20)[0]) for seed in range(30)]
    assert len(unlabelled.varied([Frame(None, name='broken.png'), *frames])) == 10
    assert 'broken.png' in caplog.text
