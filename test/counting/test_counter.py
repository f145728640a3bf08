import gc
import pickle

import cv2
import numpy as np
import pytest
from counting.scenes import discs, error, scenes
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from mesa_vision import DensityCounter, InputError
from mesa_vision.camera.frame import Frame
from mesa_vision.counting import tiles
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted, read_dotted

NEW = range(100, 108)


def test_counts_new_images(counter):
    assert error(counter, *scenes(NEW)) < 0.07
    assert counter.validation_['on'] == 'cross-validated images'


@pytest.mark.parametrize('options', [{}, {'features': 'sift'}, {'sigma': 0}])
def test_one_image_is_enough(options):
    image, dots = discs(0, 45, size=(200, 160))
    counter = DensityCounter(**{'features': 'forest', **options}).fit([image], [dots])
    assert counter.validation_['on'] == 'cross-validated strips'
    assert error(counter, *scenes(NEW)) < 0.15


def test_training_frees_its_images_without_waiting_for_the_garbage_collector():
    def samples():
        return sum(type(each) is Sample for each in gc.get_objects())

    gc.disable()
    try:
        before = samples()
        DensityCounter('forest').fit(*scenes(range(2)))
        assert samples() == before
    finally:
        gc.enable()


def test_the_density_lies_on_the_objects_and_sums_to_the_count(counter):
    image, _ = discs(0, 0, size=(101, 75))
    cv2.circle(image, (70, 20), 4, 220, -1, cv2.LINE_AA)
    density = counter.density(image)
    assert density.shape == image.shape
    assert density.sum() == pytest.approx(counter.predict([image])[0], abs=1e-4)
    assert density[12:29, 62:79].sum() == pytest.approx(1, abs=0.3)


def test_an_empty_scene_counts_about_zero_and_never_less(counter):
    empty = [discs(1, 0)[0], *(np.full((96, 128), level, np.uint8) for level in (25, 40, 70))]
    counts = counter.predict(empty)
    assert counts.min() >= 0
    assert counts.max() < 0.6


@pytest.mark.parametrize(('features', 'seed'), [('forest', 0), ('forest', 4), ('sift', 0)])
def test_a_plain_image_of_any_brightness_is_never_counted_as_objects(features, seed):
    counter = DensityCounter(features, seed=seed).fit(*scenes([seed]))
    plain = [discs(1, 0, size=(400, 300), ground=level)[0] for level in range(0, 256, 32)]
    assert np.nanmax(counter.predict(plain)) < 0.6


@pytest.mark.parametrize('seed', range(3))
def test_a_forest_counts_exactly_nothing_in_a_plain_image(seed):
    counter = DensityCounter('forest', seed=seed).fit(*scenes([seed]))
    plain = [discs(1, 0, size=(400, 300), ground=level)[0] for level in range(0, 256, 15)]
    assert np.nanmax(counter.predict(plain)) == 0


def test_there_is_no_ceiling(counter):
    image, _ = discs(1, 2000, size=(1300, 1100))
    assert counter.count(image).total == pytest.approx(2000, rel=0.05)


def test_tiles_give_the_density_of_one_pass(counter, monkeypatch):
    image, _ = discs(1, 90, size=(331, 277))
    whole = counter.density(image)
    monkeypatch.setattr(tiles, 'LARGEST_SIDE', 50)
    assert np.abs(counter.density(image) - whole).sum() < 0.02


@pytest.mark.parametrize('shape', [(1, 1), (2, 300), (5, 3, 3)])
def test_tiny_images_are_counted(counter, shape):
    assert counter.density(np.full(shape, 40, np.uint8)).shape == shape[:2]


@pytest.mark.parametrize('width', [5, 30, 200])
def test_finds_the_scale_of_the_objects(width):
    options = {'width': width, 'size': (10 * width, 9 * width)}
    counter = DensityCounter('forest').fit(*scenes(range(2), **options))
    assert counter.model_.training['object_size'] == pytest.approx(width, rel=0.35)
    assert error(counter, *scenes(range(10, 13), **options)) < 0.15


def test_takes_images_of_mixed_sizes_and_kinds():
    small, large = scenes(range(3)), scenes(range(3, 6), size=(150, 171))
    images = small[0] + [cv2.cvtColor(image, cv2.COLOR_GRAY2BGRA) for image in large[0]]
    counter = DensityCounter('forest').fit(images, small[1] + large[1])
    assert counter.model_.image_size is None
    assert error(counter, *scenes(NEW)) < 0.08


def test_every_pixel_type_gives_the_same_count(counter):
    image, _ = discs(9, 15)
    wide = image.astype(np.uint16)
    forms = [np.dstack([image] * 3), wide * 257, wide * 16, image / 255]
    assert counter.predict(forms) == pytest.approx(counter.count(image).total, abs=0.2)


def test_dim_16_bit_images_stay_on_one_scale():
    def dim(images, dots):
        return [image.astype(np.uint16) + 3900 for image in images], dots

    counter = DensityCounter('forest').fit(*dim(*scenes(range(4))))
    assert error(counter, *dim(*scenes(NEW))) < 0.08
    assert counter.count(discs(0, 0)[0].astype(np.uint16) + 3900).total < 0.6


def test_a_colour_model_serves_a_grey_camera():
    options = {'ink': (60, 200, 250), 'ground': (90, 50, 30)}
    counter = DensityCounter('forest').fit(*scenes(range(4), **options))
    images, dots = scenes(NEW, **options)
    assert error(counter, images, dots) < 0.08
    assert error(counter, [cv2.cvtColor(i, cv2.COLOR_BGR2GRAY) for i in images], dots) < 0.08


def test_objects_told_by_colour_alone_are_refused_in_grey():
    options = {'ink': (100, 49, 200), 'ground': (100, 100, 100)}
    counter = DensityCounter('forest').fit(*scenes(range(6), **options))
    assert error(counter, *scenes(NEW, **options)) < 0.08
    with pytest.raises(InputError, match='image 0: this image is grey'):
        counter.predict([discs(0, 5)[0]])


def test_rare_objects_keep_their_colour_on_a_busy_grey_ground():
    def scene(seed):
        random = np.random.default_rng(seed)
        ground = np.kron(random.integers(0, 256, (30, 40, 1)), np.ones((10, 10, 3)))
        cover, dots = discs(seed, 3, size=(400, 300), ink=255, ground=0)
        return np.where(cover[..., None] > 127, (90, 90, 140), ground).astype(np.uint8), dots

    counter = DensityCounter('forest').fit(*zip(*map(scene, range(6))))
    assert error(counter, *zip(*map(scene, NEW))) < 0.15


def test_follows_scikit_learn(counter):
    copy = clone(counter)
    assert copy.get_params() == counter.get_params()
    with pytest.raises(NotFittedError):
        copy.predict([])
    assert cross_val_score(copy, *scenes(range(4)), cv=2).min() > -3
    images, _ = scenes(NEW)
    assert np.array_equal(
        pickle.loads(pickle.dumps(counter)).predict(images), counter.predict(images)
    )


def test_the_same_seed_gives_the_same_model(counter):
    images, _ = scenes(NEW)
    again = DensityCounter('forest').fit(*scenes(range(6)))
    assert again.predict(images) == pytest.approx(counter.predict(images))


def test_a_listener_hears_each_round_and_can_cancel():
    heard = []

    def listen(done):
        heard.append(done)
        if done.stage == 'cuts' and done.index == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        DensityCounter().fit(*scenes(range(2)), validation=scenes([5]), on_round=listen)
    # The forest and its variants learn side by side, so a round may be heard from several.
    assert {done.index for done in heard if done.stage == 'cuts'} == {1, 2, 3}


@pytest.mark.parametrize(
    ('options', 'dots', 'cause'),
    [
        ({}, [], '1 images but 0'),
        ({}, [[]], 'no training image has any dots'),
        ({}, [[(900, 900)]], 'outside'),
        ({'features': 'hog'}, [[(5, 5)]], "not 'hog'"),
        ({'roi': np.ones((9, 9))}, [[(5, 5)]], 'the mask is 9×9'),
        ({'roi': np.zeros((96, 128))}, [[(5, 5)]], 'no dot lies'),
        ({'stereo': True}, [[(5, 5)]], 'right image is missing'),
    ],
)
def test_names_what_is_wrong(options, dots, cause):
    with pytest.raises(InputError, match=cause):
        DensityCounter(**options).fit([discs(0, 5)[0]], dots)


def test_beats_the_paper_on_its_cells(public_data):
    cells = read_dotted(public_data / 'vgg_cells')
    images, dots = [each.frame for each in cells], [each.dots for each in cells]
    counter = DensityCounter().fit(images[:8], dots[:8], validation=(images[8:16], dots[8:16]))
    assert counter.model_.training['features'] == 'forest'
    assert -counter.score(images[100:], dots[100:]) < 4.0


def test_only_the_finished_part_of_a_frame_is_learnt_from():
    frames = [
        Dotted(Frame.of(image), own[own[:, 0] < 64], part=(-0.5, -0.5, 64, 95.5))
        for image, own in zip(*scenes(range(8)))
    ]
    stream = train_counter([frames], settings=Settings('forest')).stream()
    assert stream.update(Frame.of(discs(50, 20)[0])).total == pytest.approx(20, abs=2)


@pytest.mark.parametrize('option', [{'sigma': 6}, {'leak': True}])
def test_the_learners_options_change_the_weights(counter, option):
    other = DensityCounter('forest', **option).fit(*scenes(range(6)))
    assert not np.array_equal(other.model_.regressor.weights, counter.model_.regressor.weights)
    assert other.model_.training['regularisation'] > 0


def test_both_solvers_reach_the_same_objective():
    objectives = []
    for solver in 'dense', 'osqp':
        rounds = []
        counter = DensityCounter('forest', solver=solver)
        counter.fit(*scenes([0]), validation=scenes([1]), on_round=rounds.append)
        cuts = [each for each in rounds if each.stage == 'cuts']
        strongest = max(each.regularisation for each in cuts)
        objectives.append(max(each.objective for each in cuts if each.regularisation == strongest))
    assert objectives[1] == pytest.approx(objectives[0], rel=0.05)
