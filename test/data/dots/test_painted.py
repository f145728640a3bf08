import cv2
import numpy as np
import pytest
from data.annotation_samples import put

from mesa_vision.data.dots import painted
from mesa_vision.errors import InputError

DOTS = [(10, 8), (50, 12), (30, 30), (70, 45), (12, 50)]
RED = (0, 0, 255, 255)


def scene():
    noise = np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 2)


def paint(ground, radius, colour=RED, dots=DOTS):
    for dot in dots:
        cv2.circle(ground, dot, radius, colour, -1)
    return ground


def read(folder, name, image):
    marks = painted.read(put(folder, name, image), put(folder, 'a.png', scene())).marks
    return np.array(sorted(mark[:2] for mark in marks))


@pytest.mark.parametrize(
    ('name', 'image'),
    [
        ('red.png', paint(np.zeros((60, 80, 3), np.uint8), 0)),
        ('red.jpg', paint(np.zeros((60, 80, 3), np.uint8), 0)),
        ('ones.png', paint(np.zeros((60, 80), np.uint16), 0, 1)),
        ('floats.tif', paint(np.zeros((60, 80), np.float32), 0, 1)),
        ('brush.png', paint(np.zeros((60, 80, 3), np.uint8), 3)),
        ('brush.jpg', paint(np.zeros((60, 80, 3), np.uint8), 3)),
        ('paper.png', paint(np.full((60, 80), 255, np.uint8), 1, 0)),
        ('layer.png', paint(np.zeros((60, 80, 4), np.uint8), 2, (0, 0, 0, 255))),
        ('copy.png', paint(scene(), 2)),
        ('copy.jpg', paint(scene(), 3)),
    ],
)
def test_dots_are_found_however_they_were_painted(tmp_path, name, image):
    np.testing.assert_allclose(read(tmp_path, name, image), sorted(DOTS), atol=0.75)


@pytest.mark.parametrize(('radius', 'neighbour'), [(0, (31, 30)), (3, (36, 30))])
def test_dots_that_touch_count_twice(tmp_path, radius, neighbour):
    dots = sorted([*DOTS, neighbour])
    image = paint(np.zeros((60, 80, 3), np.uint8), radius, dots=dots)
    np.testing.assert_allclose(read(tmp_path, 'dots.png', image), dots, atol=0.5)


@pytest.mark.parametrize('name', ['dots.png', 'dots.jpg'])
def test_a_blank_image_has_no_dots(tmp_path, name):
    assert len(read(tmp_path, name, np.zeros((60, 80), np.uint8))) == 0


def test_another_picture_is_not_dots(tmp_path):
    with pytest.raises(InputError, match='expected dots on a plain ground'):
        read(tmp_path, 'dots.png', scene() // 2)


@pytest.mark.parametrize('name', ['copy.png', 'copy.jpg'])
@pytest.mark.parametrize('plain', [False, True], ids=['textured', 'on plain ground'])
def test_a_copy_is_labelled_only_once_it_is_painted_on(tmp_path, name, plain):
    things = paint(np.zeros((60, 80, 3), np.uint8), 6, (150, 150, 150), [*DOTS, (45, 48)])
    original = things if plain else scene()
    picture = put(tmp_path, 'a.png', original)
    assert painted.read(put(tmp_path, name, original), picture) is None
    assert len(painted.read(put(tmp_path, name, paint(original, 2)), picture).marks) == len(DOTS)
