"""Several classes in one counter, and the points of single objects."""

import cv2
import numpy as np
import pytest
from counting.scenes import discs, scenes, two_kinds

from mesa_vision import DensityCounter, Frame, InputError, load
from mesa_vision.counting.points import TILE, find_objects, find_points
from mesa_vision.counting.prepare.truth import dot_density
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted


@pytest.fixture(scope='module')
def two_classes():
    return DensityCounter('forest').fit(*zip(*map(two_kinds, range(8))))


def class_errors(count_of):
    errors = []
    for image, _, labels in map(two_kinds, range(100, 110)):
        errors.append([abs(count_of(image).classes[n] - labels.count(n)) for n in ('blue', 'red')])
    return np.mean(errors, axis=0)


def test_each_class_has_its_count_and_the_total_is_their_sum(two_classes):
    assert two_classes.classes_ == ['blue', 'red']
    assert class_errors(two_classes.count).max() < 0.6
    count = two_classes.count(two_kinds(100)[0])
    assert count.total == pytest.approx(sum(count.classes.values()))
    assert count.low <= count.total <= count.high
    assert count.density().sum() == pytest.approx(count.total, abs=1e-3)
    assert all(each.low <= each.total <= each.high for each in count.classes.values())
    assert 'blue: mean absolute error' in two_classes.model_.summary()


def test_points_lie_on_the_objects_of_their_class(two_classes):
    image, dots, labels = two_kinds(101)
    points = two_classes.count(image).points
    assert len(points) == pytest.approx(len(dots), abs=1)
    for point in points:
        distances = np.hypot(*(dots - (point.x, point.y)).T)
        assert (distances.min() < 4, labels[distances.argmin()]) == (True, point.label)


def test_classes_are_saved(two_classes, tmp_path):
    two_classes.save(tmp_path / 'model')
    image = two_kinds(102)[0]
    again, count = load(tmp_path / 'model').count(image), two_classes.count(image)
    assert (again.classes, again.points) == (count.classes, count.points)


def test_a_class_is_not_learnt_as_absent_where_it_is_not_finished():
    frames = []
    for seed in range(12):
        image, dots, labels = two_kinds(seed)
        if seed < 8:  # These were dotted before there was a second class.
            reds = dots[np.array(labels) == 'red']
            frames.append(
                Dotted(
                    Frame.of(image), reds, labels=('red',) * len(reds), finished=frozenset({'red'})
                )
            )
        else:
            frames.append(Dotted(Frame.of(image), dots, labels=tuple(labels)))
    stream = train_counter([frames], settings=Settings('forest')).stream()
    assert class_errors(lambda image: stream.update(Frame.of(image))).max() < 0.9


def test_boxes_give_the_size_of_the_objects():
    frames = [
        Dotted(Frame.of(image), dots, sizes=np.full((len(dots), 2), 11.0))
        for image, dots in zip(*scenes(range(2)))
    ]
    assert train_counter([frames], settings=Settings('forest')).training['object_size'] == 11


@pytest.mark.parametrize('labels', [[['a']], [], ['abcde'], ([discs(0, 5)[0]], [[]])])
def test_labels_must_fit_the_dots(labels):
    image, dots = discs(0, 5)
    with pytest.raises(InputError, match='label'):
        DensityCounter('forest').fit([image], [dots], labels)


def test_a_pillow_image_gives_the_same_count(two_classes):
    from PIL import Image

    image = two_kinds(103)[0]
    as_pillow = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    assert two_classes.count(as_pillow).classes == two_classes.count(image).classes


def masses(dots, weights, sigma=2.0):
    density = sum(w * dot_density([dot], (40, 60), sigma) for dot, w in zip(dots, weights))
    return [row for row in find_objects(density.astype(np.float32), sigma) if row[2] > 0.1]


def test_an_object_has_the_place_and_the_mass_of_its_blob():
    found = masses([(10.3, 20), (45, 11.6)], [1, 0.6])
    assert np.ravel(found) == pytest.approx([10.3, 20, 1, 45, 11.6, 0.6], abs=0.05)


@pytest.mark.parametrize('sigma', [1.0, 2.0])
def test_objects_on_the_seams_of_a_large_density_are_each_found_once(sigma):
    across = TILE + np.linspace(-3, 3, 40)
    seam = np.column_stack([across, 12 * np.arange(1, 41)])
    dots = np.vstack([seam, seam[:, ::-1], [(TILE - 0.5, TILE - 0.5), (TILE + 50, TILE + 20)]])
    density = dot_density(dots, (2 * TILE, 2 * TILE), sigma).astype(np.float32)
    found = find_points(density, sigma)
    assert len(found) == len(dots)
    assert np.linalg.norm(dots[:, None] - found[:, :2], axis=2).min(axis=1).max() < 0.3


def test_a_double_blob_is_two_objects_and_two_close_halves_are_one():
    assert [row[2] for row in masses([(20, 20)], [2])] == pytest.approx([1, 1], abs=0.15)
    assert [row[2] for row in masses([(20, 20), (23, 20)], [0.5, 0.5])] == pytest.approx(
        [1], abs=0.1
    )


def test_classes_dotted_in_different_images_each_get_an_error_and_an_interval():
    frames = []
    for seed in range(16):
        image, dots, labels = two_kinds(seed)
        name = 'red' if seed < 8 else 'blue'
        own = dots[np.array(labels) == name]
        frames.append(
            Dotted(Frame.of(image), own, None, (name,) * len(own), None, frozenset({name}))
        )
    model = train_counter([frames], settings=Settings('forest'))
    assert [model.validation['classes'][name]['images'] for name in model.classes] == [8, 8]
    assert all(interval.half_width(5, 0.2) > 0 for interval in model.intervals)


def test_validation_dots_need_labels_where_there_are_several_classes():
    images, dots, labels = zip(*map(two_kinds, range(3)))
    with pytest.raises(InputError, match='need labels, since the classes are blue, red'):
        DensityCounter('forest').fit(images, dots, labels, validation=(images, dots))
