import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from rooms import TAUGHT, view, walk

from mesa_vision.camera.frame import Frame
from mesa_vision.data.model_file import open_model, write_model
from mesa_vision.errors import InputError
from mesa_vision.places.calibration import LARGEST_LOG_RATIO
from mesa_vision.places.classifier import Evidence
from mesa_vision.places.decision import Rewards
from mesa_vision.places.model import PlaceModel

NOISE = np.random.default_rng(0).normal(0, 3, (96, 128, 3))
BLANKS = {
    'black': np.zeros((96, 128, 3), np.uint8),
    'dark noise': np.abs(2 * NOISE).astype(np.uint8),
    'grey noise': (128 + NOISE).astype(np.uint8),
    'blown out': np.full((96, 128), 65535, np.uint16),
    'one pixel': np.full((1, 1, 3), (200, 10, 10), np.uint8),
}


def answer(model, left, right=None):
    return model.answer(model.evidence(Frame.of(left, right)))


def unreadable():
    raise InputError('a.png: damaged image')


def test_new_views_get_their_category_or_unknown(model):
    answers = [answer(model, view(name, 99)) for name in [*TAUGHT, 'Library']]
    assert [a.label for a in answers] == [*TAUGHT, 'unknown']
    assert [a.probabilities.sum() for a in answers] == pytest.approx([1] * 4)


def test_the_prior_moves_unknown_without_new_training(model):
    chances = []
    for model.unknown_prior in (0, 0.1, 0.5):
        chances.append(answer(model, view('Library', 99)).probabilities[-1])
    assert chances[0] < 1e-6 < chances[1] < chances[2]
    with pytest.raises(InputError, match='below 1, not 1'):
        model.unknown_prior = 1


def test_task_1_ignores_other_frames_and_task_2_the_future(model):
    frames = [visit.frame for visit in walk([('Office', 3), ('Library', 2), ('Kitchen', 2)], 1)]
    evidence = list(map(model.evidence, frames))
    for index in (5, 2, 0):
        assert np.array_equal(model.evidence(frames[index]).log_odds, evidence[index].log_odds)

    def filtered(count):
        return [a.probabilities for a in map(model.stream().update, frames[:count])]

    assert np.array_equal(filtered(7)[:4], filtered(4))
    assert filtered(1)[0] == pytest.approx(model.answer(evidence[0]).probabilities)


@pytest.mark.parametrize('blank', BLANKS.values(), ids=BLANKS)
def test_a_blank_view_gives_no_evidence(model, blank):
    kitchen = view('Kitchen', 99)
    assert answer(model, blank).label == answer(model, blank, blank).label == ''
    alone = answer(model, kitchen).probabilities
    assert np.array_equal(answer(model, blank, kitchen).probabilities, alone)

    stream = model.stream()
    stream.update(kitchen)
    during = stream.update(blank)
    assert during.label == ''
    assert during.probabilities.argmax() == TAUGHT.index('Kitchen')


def test_both_cameras_count_and_either_is_enough(model):
    kitchen, office = view('Kitchen', 99), view('Office', 99)
    assert answer(model, None, kitchen).label == 'Kitchen'
    assert answer(model, kitchen, office).confidence < answer(model, kitchen).confidence
    evidence = model.evidence(Frame(unreadable, lambda: office))
    assert (model.answer(evidence).label, evidence.problem) == ('Office', 'a.png: damaged image')
    with pytest.raises(InputError, match='damaged image'):
        model.evidence(Frame(unreadable))


@pytest.mark.parametrize('right', [None, lambda: view('Office', 99)])
def test_an_unreadable_view_is_freed_at_once(model, right):
    def unreadable():
        raise InputError('damaged image')

    alive = weakref.ref(unreadable)
    gc.disable()
    try:
        with suppress(InputError):
            model.evidence(Frame(unreadable, right))
        del unreadable
        assert alive() is None
    finally:
        gc.enable()


def test_bit_depth_and_size_do_not_change_the_answer(model):
    image = view('Office', 99)
    large = image.repeat(11, axis=0).repeat(11, axis=1)[1:, 1:]
    for other in (image.astype(np.uint16) * 16, image.astype(np.uint16) * 257, large):
        assert answer(model, other).label == 'Office'


def test_a_saved_or_pickled_model_answers_the_same(model, tmp_path):
    model.rewards, model.unknown_prior = Rewards(no_answer=-1), 0.3
    model.save(tmp_path / 'm')
    expected = answer(model, view('Library', 99)).probabilities
    for copy in (PlaceModel.load(tmp_path / 'm'), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(answer(copy, view('Library', 99)).probabilities, expected)
        assert (copy.rewards, copy.filter_settings) == (model.rewards, model.filter_settings)


@pytest.mark.parametrize('damage', [lambda a: a[:1], lambda a: a * np.nan, lambda a: a[..., None]])
def test_damage_to_any_array_is_found_on_opening(model, tmp_path, damage):
    model.save(tmp_path / 'm')
    with open_model(tmp_path / 'm', 'places') as (manifest, arrays):
        pass
    for name, array in arrays.items():
        if name == 'ratios' and damage(array).shape == (1, 5):
            continue  # One ratio is a sound model.
        if name == 'patches' and damage(array).dtype != array.dtype:
            continue  # SIFT gives none, so none is NaN.
        write_model(tmp_path / name, 'places', manifest, arrays | {name: damage(array)})
        with pytest.raises(InputError, match=f'{name}: damaged model'):
            PlaceModel.load(tmp_path / name)


def test_without_a_prior_for_it_no_run_of_strange_views_is_unknown(model):
    model.unknown_prior, stream = 0, model.stream()
    strange = np.append(np.log([0.5, 0.3, 0.2]), LARGEST_LOG_RATIO)
    for second, embedding in enumerate(np.eye(30, dtype=np.float32)):
        assert stream.advance(Evidence(strange, embedding), second * 10**9).label != 'unknown'


def test_a_pool_gives_the_same_evidence_and_errors(model):
    def damaged():
        raise InputError('damaged')

    pair = Frame.of(view('Kitchen', 1), view('Office', 1))
    with ThreadPoolExecutor(1) as pool:
        for frame in pair, Frame(pair.left, damaged), Frame(damaged, pair.right):
            pooled, serial = model.evidence(frame, pool), model.evidence(frame)
            np.testing.assert_array_equal(pooled.log_odds, serial.log_odds)
            assert pooled.problem == serial.problem
        with pytest.raises(InputError, match='damaged'):
            model.stream().update(Frame(damaged, damaged), pool)
