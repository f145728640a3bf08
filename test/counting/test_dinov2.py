"""The DINOv2 encoder, and how `auto` chooses between it and the others."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from counting.scenes import discs, error, scenes, two_kinds

from mesa_vision import DensityCounter, InputError
from mesa_vision.backbones import dinov2
from mesa_vision.camera.frame import Frame
from mesa_vision.counting import augment, tiles, train
from mesa_vision.counting.encoders.base import softplus
from mesa_vision.counting.encoders.dinov2 import constants, training
from mesa_vision.counting.encoders.dinov2.backbone import Tokeniser
from mesa_vision.counting.encoders.dinov2.head import box_means, new_head
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.summary import in_words
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import DownloadError

OPTIONS = {'size': (196, 168), 'width': 16, 'ink': (60, 200, 250), 'ground': (90, 50, 30)}


@pytest.fixture(scope='module', autouse=True)
def small_and_brief():
    try:
        dinov2.fetch_weights()
    except InputError as problem:
        pytest.skip(str(problem))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            'COPIES': 80,
            'MOST_STEPS': 300,
            'TOKENS': (150, 170),
        }.items():
            patch.setattr(constants, name, value)
        patch.setattr(train, 'find_spec', lambda name: None)  # As if PyTorch were not installed.
        yield


@pytest.fixture(scope='module')
def trained(small_and_brief):
    return DensityCounter('dinov2').fit(*scenes(range(8), **OPTIONS))


def test_learns_to_count_in_any_light_and_in_grey(trained):
    images, dots = scenes(range(100, 108), **OPTIONS)
    assert error(trained, images, dots) < 0.1
    assert error(trained, [image // 2 for image in images], dots) < 0.1
    assert error(trained, [cv2.cvtColor(i, cv2.COLOR_BGR2GRAY) for i in images], dots) < 0.2
    assert not trained.model_.variants


def test_another_resolution_gives_the_same_count_and_a_mosaic_the_sum(trained):
    images, _ = scenes(range(100, 104), **OPTIONS)
    counts, larger = trained.predict(images), cv2.resize(images[3], None, fx=2, fy=2)
    assert trained.count(larger).total == pytest.approx(counts[3], rel=0.1)
    mosaic = np.vstack([np.hstack(images[:2]), np.hstack(images[2:])])
    # Four seeds of training gave 5% to 9% more.
    assert trained.count(mosaic).total == pytest.approx(counts.sum(), rel=0.15)


@pytest.mark.parametrize('width', [9, 36])
def test_objects_of_another_size_get_a_second_look(trained, width, monkeypatch):
    sizes, tokens = [], Tokeniser.tokens
    monkeypatch.setattr(Tokeniser, 'tokens', lambda *a: sizes.append(a[1].size) or tokens(*a))
    images = [discs(seed, 6, **{**OPTIONS, 'width': width})[0] for seed in range(2, 8)]
    # So briefly trained a counter errs by up to 2 on one image. Over four seeds of its training,
    # the mean of these six lay between 4.5 and 6.9.
    assert np.mean([trained.count(image).total for image in images]) == pytest.approx(6, abs=2)
    first, second = sizes[:2]
    assert (second > first) == (width < OPTIONS['width'])


def test_tiles_give_about_the_count_of_one_pass(trained, monkeypatch):
    image, _ = discs(1, 80, **{**OPTIONS, 'size': (392, 336)})
    whole = trained.count(image).total
    monkeypatch.setattr(tiles, 'LARGEST_SIDE', 30)
    assert trained.count(image).total == pytest.approx(whole, rel=0.1)


def test_the_model_file_is_all_that_counting_needs(trained, tmp_path):
    image, _ = discs(1, 20, **OPTIONS)
    trained.save(tmp_path / 'model')
    cv2.imwrite(str(tmp_path / 'a.png'), image)
    script = (
        "import sys, cv2, mesa_vision; model = mesa_vision.load(sys.argv[1] + '/model');"
        "print(model.count(cv2.imread(sys.argv[1] + '/a.png')).total,"
        "{'torch', 'huggingface_hub'}.isdisjoint(sys.modules))"
    )
    count, alone = subprocess.check_output([sys.executable, '-c', script, tmp_path]).split()
    assert (float(count), alone) == (pytest.approx(trained.count(image).total, abs=1e-3), b'True')


def test_takes_a_mask_a_map_and_video():
    mask, weights = (
        np.tile(np.arange(196) < 98, (168, 1)),
        np.tile(np.linspace(2, 1, 168)[:, None], (1, 196)),
    )
    counter = DensityCounter('dinov2', roi=mask, perspective=weights, video=True).fit(
        *scenes(range(8), **OPTIONS)
    )
    images, dots = scenes(range(100, 106), **OPTIONS)
    assert error(counter, images, [own[own[:, 0] < 97.5] for own in dots]) < 0.2
    assert not counter.density(images[0])[~mask].any()


def test_depth_is_read_once_however_many_looks_a_frame_takes():
    reads = []

    def with_depth(image):
        return replace(
            Frame.of(image), depth=lambda: reads.append(1) or np.full(image.shape[:2], 2, 'f4')
        )

    images, dots = scenes(range(8), **OPTIONS)
    counter = DensityCounter('dinov2', stereo=True).fit(map(with_depth, images), dots)
    mosaic = np.vstack([np.hstack(images[:2]), np.hstack(images[2:4])])
    parts = counter.predict(map(with_depth, images[:4]))
    reads.clear()
    assert counter.count(with_depth(mosaic)).total == pytest.approx(parts.sum(), rel=0.15)
    assert len(reads) == 1


def test_the_gradients_are_those_of_the_loss():
    random, view = np.random.default_rng(0), constants.VIEWS['tiles']
    head = new_head(5, 16, np.array([0.1, 0.2, 0.3]), random)
    head = head._make(values.astype(float) for values in head)
    inputs, truth = random.normal(size=(2, 5, 6, 5)), random.random((2, 3, 6, 8))
    counted = (random.random(truth.shape) < 0.8) * 1.0

    def loss(head):
        density = softplus(head.forward(inputs)[0])
        boxes = abs(box_means(counted * (density - truth), view.box))
        return np.sum(counted * (density - truth * np.log(density)) + constants.BOX_WEIGHT * boxes)

    for name, gradient in head.gradients(inputs, truth, counted, view)._asdict().items():
        step = 1e-6 * random.normal(size=gradient.shape)
        moved = head._replace(**{name: getattr(head, name) + step})
        assert loss(moved) - loss(head) == pytest.approx(np.vdot(gradient, step), rel=1e-3), name


def no_download(blocks):
    raise DownloadError('cannot download it')


def test_auto_downloads_nothing_where_the_forest_is_good_enough(monkeypatch):
    monkeypatch.setattr(training, 'fetch_weights', lambda blocks: pytest.fail('it was fetched'))
    assert (
        'Chose forest: it errs by only' in DensityCounter().fit(*scenes(range(6))).model_.summary()
    )


def test_auto_uses_the_forest_where_the_download_fails(monkeypatch, caplog):
    monkeypatch.setattr(train, 'GOOD_ENOUGH', -1)
    monkeypatch.setattr(training, 'fetch_weights', no_download)
    assert DensityCounter().fit(*scenes(range(4))).model_.training['features'] == 'forest'
    assert 'cannot download it' in caplog.text
    with pytest.raises(InputError, match='cannot download it'):
        DensityCounter('dinov2').fit(*scenes(range(4)))


@pytest.mark.parametrize(
    ('view', 'undotted', 'clearly_worse', 'tried', 'kept'),
    [
        ('tiles', 0, np.inf, True, 'cnn'),
        ('whole', 0, np.inf, False, 'dinov2'),
        ('whole', 4, 0, True, 'dinov2'),
    ],
)
def test_auto_tries_the_small_network(monkeypatch, view, undotted, clearly_worse, tried, kept):
    pytest.importorskip('torch')
    from mesa_vision.counting.encoders.cnn import training as small

    monkeypatch.setattr(train, 'find_spec', lambda name: True)
    monkeypatch.setattr(train, 'CLEARLY_WORSE', clearly_worse)
    monkeypatch.setattr(train.TrainingScene, '_plain_ground', lambda scene: [])
    monkeypatch.setattr(training, 'scales', lambda _: [training.Scale(1.0, constants.STRIDE, view)])
    monkeypatch.setattr(constants, 'COPIES', 16)
    monkeypatch.setattr(constants, 'MOST_STEPS', 30)
    monkeypatch.setattr(small, 'FEWEST_STEPS', 10)
    monkeypatch.setattr(small, 'STEPS_PER_ROOT_DOT', 0)
    images, dots = scenes(range(4 + undotted), **OPTIONS)
    found = DensityCounter().fit(images[:4], dots[:4], unlabelled=images[4:]).model_.training
    assert (found['features'], 'cnn errs' in found['why']) == (kept, tried)


def test_a_few_lucky_images_do_not_narrow_the_small_networks_interval(monkeypatch):
    pytest.importorskip('torch')
    from mesa_vision.counting.encoders.cnn import training as small

    def lucky(data, effort, real=small.train):
        trained = real(data, effort)
        exact = [each._replace(density=each.sample.truth(1.0)) for each in trained.held_out]
        return replace(trained, held_out=exact)

    tiles = [training.Scale(1.0, constants.STRIDE, 'tiles')]
    monkeypatch.setattr(training, 'scales', lambda _: tiles)
    monkeypatch.setattr(small, 'train', lucky)
    monkeypatch.setattr(train.TrainingScene, '_plain_ground', lambda scene: [])
    monkeypatch.setattr(constants, 'COPIES', 16)
    monkeypatch.setattr(constants, 'MOST_STEPS', 30)
    monkeypatch.setattr(small, 'FEWEST_STEPS', 10)
    monkeypatch.setattr(small, 'STEPS_PER_ROOT_DOT', 0)
    images, dots = scenes(range(10), **OPTIONS)
    teacher = DensityCounter('dinov2').fit(images[:8], dots[:8]).model_
    pupil = DensityCounter('cnn').fit(images[:8], dots[:8], unlabelled=images[8:]).model_
    assert pupil.validation['mae'] < 0.01
    assert 'only a rough error' in in_words(pupil.training, pupil.validation)
    width = teacher.intervals[0].half_width(6, 1)
    assert width > 0.1
    assert pupil.intervals[0].half_width(6, 1) == pytest.approx(width, rel=0.05)


def test_learning_again_encodes_only_the_new_frame(monkeypatch):
    frames = [Dotted(Frame.of(image), own) for image, own in zip(*scenes(range(8), **OPTIONS))]
    trainer, encoded, tokens = train.QuickLearner(settings=Settings('dinov2')), [], Tokeniser.tokens
    monkeypatch.setattr(Tokeniser, 'tokens', lambda *given: encoded.append(1) or tokens(*given))
    trainer.learn([*frames[:7], replace(frames[7], dots=None)])
    before = len(encoded)
    stream = trainer.learn(frames).stream()
    assert stream.update(frames[0].frame).total == pytest.approx(len(frames[0].dots), abs=2)
    assert 0 < len(encoded) - before <= before / 6


def test_tells_classes_apart_in_the_whole_view(monkeypatch, tmp_path):
    whole = [training.Scale(1.0, constants.STRIDE, constants.WHOLE)]
    monkeypatch.setattr(training, 'scales', lambda objects: whole)
    pictures = [two_kinds(seed, step=36, width=24) for seed in range(14)]
    DensityCounter('dinov2').fit(*zip(*pictures[:8])).save(tmp_path / 'model')
    counter = DensityCounter.load(tmp_path / 'model')
    for name in 'red', 'blue':
        errors = [
            counter.count(i).classes[name] - labels.count(name) for i, _, labels in pictures[8:]
        ]
        assert np.abs(errors).mean() < 1.2


def test_every_image_is_learnt_from_however_many_there_are(monkeypatch):
    monkeypatch.setattr(constants, 'COPIES', 2)
    owners, copy = set(), augment.from_a_moving_camera
    monkeypatch.setattr(
        augment, 'from_a_moving_camera', lambda s, *a: owners.add(id(s)) or copy(s, *a)
    )
    DensityCounter('dinov2').fit(*scenes(range(9), **OPTIONS))
    assert len(owners) == 9
