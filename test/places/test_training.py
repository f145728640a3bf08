from dataclasses import replace

import numpy as np
import onnx
import pytest
from rooms import edge_network, view, walk, write_walk

from mesa_vision.camera.frame import Frame
from mesa_vision.data.sequences.sequence import LabelledFrame, read_sequence
from mesa_vision.errors import InputError
from mesa_vision.places import cache, fitting
from mesa_vision.places.fitting import Views, assign_folds
from mesa_vision.places.training import train_places


def train(visits, *validation, features='sift'):
    return train_places([visits], validation, features=features)


def labels(model, *names):
    return [model.answer(model.evidence(Frame.of(view(name, 99)))).label for name in names]


def relabelled(visits, label):
    return [replace(visit, category=label) for visit in visits]


def test_two_categories_one_thirty_times_the_other():
    model = train(walk([('Corridor', 90), ('Office', 3)]))
    assert labels(model, 'Corridor', 'Office', 'Library') == ['Corridor', 'Office', 'unknown']


def test_one_frame_of_each_category_trains():
    model = train(walk([('Corridor', 1), ('Office', 1)]))
    assert np.isfinite(model.odds.novelty).all()
    assert model.evidence(Frame.of(view('Office', 99))).log_odds[:2].argmax() == 1


def test_spellings_are_one_category():
    visits = walk([('Kitchen', 3), ('Office', 3)])
    for spelling in ('kitchen ', 'Kitchen.', 'Ｋitchen'):
        visits += relabelled(walk([('Kitchen', 1)]), spelling)
    assert train(visits).training['frames_by_category'] == {'Kitchen': 6, 'Office': 3}


def test_the_label_unknown_is_not_a_room():
    others = relabelled(walk([('Library', 4), ('Stairs', 4)]), ' Unknown')
    model = train(walk([('Kitchen', 6), ('Office', 6)]) + others)
    assert model.categories == ['Kitchen', 'Office']
    assert labels(model, 'Kitchen', 'Library', 'Stairs') == ['Kitchen', 'unknown', 'unknown']


def test_new_categories_in_validation_are_examples_of_unknown():
    visits = walk([('Kitchen', 6), ('Office', 6)])
    plain, helped = train(visits), train(visits, walk([('Kitchen', 3), ('Library', 3)], 1))
    assert helped.categories == plain.categories
    assert np.array_equal(helped.exemplars.embeddings, plain.exemplars.embeddings)
    assert len(helped.odds.novelty) == len(plain.odds.novelty) + 1
    assert labels(helped, 'Library') == ['unknown']


def test_folds_keep_areas_and_stretches_of_time_whole():
    classes, areas = [0] * 8 + [1] * 6 + [2], [0, 0, 1, 1, 2, 2, 0, 0] + [3] * 6 + [4]
    folds = assign_folds(Views(np.zeros((15, 1)), np.array(classes), np.array(areas)))
    assert folds.tolist() == [0, 0, 1, 1, 2, 2, 0, 0, 0, 0, 1, 1, 2, 2, -1]


def test_only_large_categories_are_thinned(monkeypatch):
    monkeypatch.setattr(fitting, 'MOST_EXEMPLARS', 10)
    model = train(walk([('Corridor', 20), ('Office', 3)]))
    assert np.bincount(model.exemplars.classes).tolist() == [7, 3]


@pytest.mark.parametrize(
    ('visits', 'message'),
    [
        (walk([('Kitchen', 2)]), 'two categories or more; the labels give only Kitchen'),
        (relabelled(walk([('Kitchen', 2)]), None), 'the labels give none'),
        ([LabelledFrame(Frame.of(np.zeros((9, 9), np.uint8)), 'Cellar')], "'Cellar' is black"),
    ],
)
def test_too_little_to_learn_from(visits, message):
    with pytest.raises(InputError, match=message):
        train(visits)


def test_relabelling_embeds_nothing_and_a_changed_image_once(tmp_path, monkeypatch):
    folder = write_walk(tmp_path / 'floor', [('Kitchen', 3), ('Office', 3)], seed=7)
    first = train(read_sequence(folder))
    calls, embed = [], cache.embed
    monkeypatch.setattr(cache, 'embed', lambda *args: calls.append(1) or embed(*args))
    table = folder / 'labels.csv'
    table.write_text(table.read_text().replace('Office', 'Study'))
    second = train(read_sequence(folder))
    assert (second.categories, calls) == (['Kitchen', 'Study'], [])
    assert np.array_equal(first.exemplars.coefficients, second.exemplars.coefficients)

    other = write_walk(tmp_path / 'other', [('Kitchen', 1)], seed=8)
    (other / '000.png').replace(folder / '000.png')
    train(read_sequence(folder))
    assert calls == [1]


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / 'file').touch()
    monkeypatch.setenv('MESA_VISION_CACHE', str(tmp_path / 'file'))
    assert train(walk([('Kitchen', 2), ('Office', 2)])).training['frames'] == 4


def test_a_users_own_network_travels_in_the_model(tmp_path):
    onnx.save(edge_network(), tmp_path / 'edges.onnx')
    model = train(walk([('Corridor', 6), ('Office', 6)]), features=tmp_path / 'edges.onnx')
    model.save(tmp_path / 'm')
    (tmp_path / 'edges.onnx').unlink()
    assert labels(model.load(tmp_path / 'm'), 'Corridor', 'Office') == ['Corridor', 'Office']


def test_unfit_features_are_named(tmp_path):
    (tmp_path / 'text.onnx').write_text('text')
    for features, message in [
        ('resnet', "must be dinov2, sift or FILE.onnx, not 'resnet'"),
        (tmp_path / 'none.onnx', 'none.onnx: cannot be read'),
        (tmp_path / 'text.onnx', 'text.onnx: not a self-contained ONNX graph'),
    ]:
        with pytest.raises(InputError, match=message):
            train([], features=features)
