from functools import partial

import cv2
import numpy as np
import pytest
from rooms import TAUGHT, view
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.model_selection import cross_val_score

import mesa_vision
from mesa_vision import InputError, PlaceClassifier
from mesa_vision.camera.frame import Frame

LABELS = np.repeat(TAUGHT, 5)
IMAGES = [view(name, seed) for seed, name in enumerate(LABELS)]
NEW = [view(name, 99) for name in [*TAUGHT, 'Library']]


@pytest.fixture
def fitted():
    return PlaceClassifier('sift').fit(IMAGES, LABELS)


def test_it_follows_scikit_learn(fitted):
    assert fitted.predict(NEW).tolist() == fitted.classes_.tolist() == [*TAUGHT, 'unknown']
    assert fitted.predict_proba(np.array(NEW)).argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert fitted.score(NEW, ['corridor', 'Office', 'Office', 'Library']) == 0.75
    assert fitted.predict([]).shape == (0,)
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(NEW)


def test_settings_change_after_fitting_and_are_saved(fitted, tmp_path):
    fitted.set_params(unknown_prior=0).save(tmp_path / 'm')
    loaded = mesa_vision.load(tmp_path / 'm')
    assert loaded.get_params() == fitted.get_params()
    assert 'unknown' not in loaded.predict(NEW)


def test_pairs_and_sequences(fitted):
    assert fitted.predict([(None, NEW[1]), (NEW[2], NEW[2])]).tolist() == TAUGHT[1:]
    alone = fitted.predict_proba(IMAGES[:3])[-1, 0]
    assert (
        fitted.set_params(temporal=True).predict_proba(IMAGES[:3], stamps=[0, 1, 2])[-1, 0] > alone
    )


def test_mistakes_are_named(fitted):
    with pytest.raises(InputError, match='15 images but 2 labels'):
        clone(fitted).fit(IMAGES, ['a', 'b'])
    with pytest.raises(InputError, match='a list of images, not one image'):
        fitted.predict(NEW[0])
    with pytest.raises(InputError, match='image 1: '):
        fitted.predict([NEW[0], None])


def test_an_image_without_a_label_is_not_scored(fitted):
    assert fitted.score(NEW, ['Corridor', None, '', 'Kitchen']) == 0.5
    assert fitted.score(NEW, ['Corridor', None, '', 'Kitchen'], [3, 9, 9, 1]) == 0.75
    with pytest.raises(InputError, match='nothing to score'):
        fitted.score(NEW[:1], [None])


def test_frames_are_learned_from_their_pixels_whatever_gives_them(fitted, tmp_path):
    files = [str(tmp_path / f'{index}.png') for index in range(len(IMAGES))]
    for images in IMAGES[::-1], IMAGES:  # The same files, with other pictures the second time.
        for file, image in zip(files, images):
            cv2.imwrite(file, image)
        again = clone(fitted).fit([Frame(partial(cv2.imread, file)) for file in files], LABELS)
    np.testing.assert_allclose(again.predict_proba(NEW), fitted.predict_proba(NEW))
    again.fit([Frame(lambda image=image: image) for image in IMAGES], LABELS)
    np.testing.assert_allclose(again.predict_proba(NEW), fitted.predict_proba(NEW))


def test_the_score_is_the_accuracy_that_scikit_learn_computes(fitted):
    labels = ['Corridor', 'Office', 'Office', 'unknown']
    assert fitted.score(NEW, labels) == accuracy_score(labels, fitted.predict(NEW))
    assert fitted.set_params(temporal=True).score(NEW, labels, stamps=[0, 60, 120, 180]) == 0.75
    assert cross_val_score(PlaceClassifier('sift'), IMAGES, LABELS, cv=2).min() > 0.7


def test_an_explanation_names_the_image_that_was_fitted(fitted):
    explanation = fitted.explain(IMAGES[7])
    assert (explanation.answer.label, explanation.nearest[0].name) == (LABELS[7], 'image 7')
