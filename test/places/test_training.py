import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from rooms import edge_network, view, walk, write_walk

from mesa_vision.camera.frame import Frame
from mesa_vision.data.sequences.sequence import LabelledFrame, read_sequence
from mesa_vision.errors import InputError
from mesa_vision.places import encoding, training
from mesa_vision.places.fitting import assign_folds
from mesa_vision.places.model import PlaceModel
from mesa_vision.places.training import add_places, train_places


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
    assert np.isfinite(model.calibrator.ratios).all()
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
    assert np.array_equal(helped.scorer.embeddings, plain.scorer.embeddings)
    assert len(helped.calibrator.ratios) == len(plain.calibrator.ratios) + 1
    assert labels(helped, 'Library') == ['unknown']


def test_folds_keep_areas_and_stretches_of_time_whole():
    classes, areas = [0] * 8 + [1] * 6 + [2], [0, 0, 1, 1, 2, 2, 0, 0] + [3] * 6 + [4]
    folds = assign_folds(np.array(classes), np.array(areas, str))
    assert folds.tolist() == [0, 0, 1, 1, 2, 2, 0, 0, 0, 0, 1, 1, 2, 2, -1]


def test_only_large_categories_are_thinned(monkeypatch):
    monkeypatch.setattr(training, 'MOST_EMBEDDINGS', 10)
    model = train(walk([('Corridor', 20), ('Office', 3)]))
    assert np.bincount(model.scorer.classes).tolist() == [7, 3]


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
    calls, encode = [], encoding.encode
    monkeypatch.setattr(encoding, 'encode', lambda *args: calls.append(1) or encode(*args))
    table = folder / 'labels.csv'
    table.write_text(table.read_text().replace('Office', 'Study'))
    second = train(read_sequence(folder))
    assert (second.categories, calls) == (['Kitchen', 'Study'], [])
    assert np.array_equal(first.scorer.coefficients, second.scorer.coefficients)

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


def test_adding_gives_the_model_that_training_on_everything_would(tmp_path):
    old, new = walk([('Corridor', 6), ('Office', 6)]), walk([('Kitchen', 6), ('Office', 3)], 1)
    train(old).save(tmp_path / 'm')
    added = add_places(PlaceModel.load(tmp_path / 'm'), [new])
    whole = train_places([old, new], features='sift')
    assert labels(added, 'Corridor', 'Kitchen', 'Office') == added.categories == whole.categories
    assert np.array_equal(added.scorer.coefficients, whole.scorer.coefficients)
    assert np.array_equal(added.calibrator.ratios, whole.calibrator.ratios)
    assert added.transitions.changes == pytest.approx(whole.transitions.changes)
    assert added.training['frames_by_category'] == {'Corridor': 6, 'Kitchen': 6, 'Office': 9}
    assert added.features == 'sift'


def test_adding_keeps_the_spelling_and_points_out_a_near_miss(trained, caplog):
    more = relabelled(walk([('Office', 2)], 1), 'OFFICE') + walk([('Corridor', 2)], 1)
    added = add_places(trained, [more[:2], relabelled(more[2:], 'Coridor')])
    assert added.categories == ['Coridor', 'Corridor', 'Kitchen', 'Office']
    assert "'Coridor' is a new category: was 'Corridor' meant?" in caplog.text
    with pytest.raises(InputError, match='nothing to add'):
        add_places(trained, [relabelled(more, None)])


def test_a_version_1_model_cannot_be_added_to_even_when_saved_again(tmp_path):
    PlaceModel.load(Path(__file__).parents[1] / 'released/version1/strokes.model').save(
        tmp_path / 'm'
    )
    with pytest.raises(InputError, match=r'version 1.*train again'):
        add_places(PlaceModel.load(tmp_path / 'm'), [walk([('Library', 2)])])


def test_a_long_new_recording_does_not_crowd_out_the_old_rooms(monkeypatch):
    monkeypatch.setattr(training, 'MOST_EMBEDDINGS', 12)
    model = add_places(train(walk([('Corridor', 6), ('Office', 6)])), [walk([('Office', 30)], 1)])
    assert np.unique(model.views.areas, return_counts=True)[1].tolist() == [6, 3, 3]


def test_each_category_is_reported_and_one_short_stay_is_warned_of(caplog):
    stays = walk([('Corridor', 6), ('Office', 6), ('Corridor', 6), ('Office', 6), ('Kitchen', 6)])
    stays[18:24] = relabelled(walk([('Corridor', 6)], 1), 'Office')  # It looks like a corridor.
    model = train(stays)
    results = model.validation['by_category']
    assert results['Office']['right'] <= 0.5
    assert 'Corridor' in results['Office']['confused_with']
    assert [name for name in results if not results[name]['other_rooms']] == ['Kitchen']
    assert re.search(r'Kitchen +1 +100% +not tried', model.summary())
    assert [record.args for record in caplog.records if 'short stay' in record.msg] == [
        ('Kitchen',)
    ]


def test_a_second_lap_does_not_make_other_rooms_unknown():
    lap = walk([('Corridor', 12), ('Office', 12)])
    once, twice = train(lap), train(lap + lap)
    assert twice.calibrator.typical == pytest.approx(once.calibrator.typical, abs=0.01)
    assert np.array_equal(train(lap, lap).calibrator.typical, once.calibrator.typical)
    assert not twice.validation['by_category']['Office']['other_rooms']
    assert labels(twice, 'Corridor', 'Office', 'Library') == ['Corridor', 'Office', 'unknown']


def test_adding_a_different_room_does_not_make_the_table_fall():
    before = train(walk([('Corridor', 9), ('Kitchen', 9), ('Office', 9)]))
    after = add_places(before, [relabelled(walk([('Library', 9)], 1), 'Office')])
    assert re.search(r'Office +1 +100% +not tried', before.summary())
    assert re.search(r'Office +2 +100% +[1-4]?\d% of', after.summary())
    assert 'The rooms of Office differ' in after.summary()


def test_an_answer_is_traced_to_the_taught_frames_also_after_adding(tmp_path):
    first = write_walk(tmp_path / 'first', [('Kitchen', 4), ('Office', 4)], seed=3)
    second = write_walk(tmp_path / 'second', [('Corridor', 4)], seed=4)
    train(read_sequence(first)).save(tmp_path / 'm')
    add_places(PlaceModel.load(tmp_path / 'm'), [read_sequence(second)]).save(tmp_path / 'm')
    model = PlaceModel.load(tmp_path / 'm')
    for folder, index in (first, 5), (second, 2):
        taught = list(read_sequence(folder))[index]
        same, *others = model.explain(taught.frame).nearest
        assert (same.source, same.name) == (folder.name, f'00{index}.png')
        assert (same.category, same.stamp) == (taught.category, taught.frame.stamp)
        assert same.distance < 0.001 < others[0].distance <= others[1].distance
    blank = model.explain(Frame.of(np.zeros((9, 9), np.uint8)))
    assert (blank.answer.label, blank.nearest, blank.novelty) == ('', [], None)
