import contextlib

import cv2
import numpy as np
import pytest
from data.annotation_samples import labelme, put
from data.damage import damaged
from hypothesis import given

from mesa_vision.data.regions import read_regions
from mesa_vision.errors import InputError

BOX, TRIANGLE = [[1, 2], [5, 2], [5, 8], [1, 8]], [[0, 0], [9, 0], [4.5, 7]]
FILES = {
    'a.yaml': f'no: [1, 2, 5, 8]\n01: {TRIANGLE}\n',
    'a.json': {'no': [1, 2, 5, 8], '01': TRIANGLE},
    'labelme.json': labelme(
        [
            ('no', 'rectangle', [[5.5, 2.5], [1.5, 8.5]]),
            ('cell', 'point', [[3, 3]]),
            ('01', 'polygon', np.add(TRIANGLE, 0.5).tolist()),
        ]
    ),
}


@pytest.mark.parametrize('name', FILES)
def test_each_form_gives_the_same_regions(tmp_path, name):
    regions = read_regions(put(tmp_path, name, FILES[name]))
    assert [(key, each.tolist()) for key, each in regions.items()] == [
        ('no', BOX),
        ('01', TRIANGLE),
    ]


def test_a_circle_keeps_its_area(tmp_path):
    path = put(tmp_path, 'a.json', labelme([('dish', 'circle', [[20, 20], [26, 28]])]))
    area = cv2.contourArea(read_regions(path)['dish'].astype(np.float32))
    assert area == pytest.approx(100 * np.pi, rel=0.01)


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('', 'no regions'),
        ('a: [1, 2, 5, 8]\na: [1, 2, 3, 4]', "'a' is there twice"),
        ('a: [10, 10, 5, 5]', r'give \[left, top, right, bottom\]'),
        ('a: [1, 2, 3]', "'a' must be a box"),
        ('a: [[0, 0], [1, 1], [2, 2]]', 'no area'),
        ('a: [1, 2', 'not valid YAML'),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=f'a.yaml: .*{message}'):
        read_regions(put(tmp_path, 'a.yaml', content))


@pytest.mark.parametrize('name', FILES)
def test_any_file_gives_polygons_or_our_error(tmp_path, name):
    @given(damaged(put(tmp_path, name, FILES[name]).read_bytes()))
    def check(content):
        with contextlib.suppress(InputError):
            for corners in read_regions(put(tmp_path, name, content)).values():
                assert corners.shape[1] == 2
                assert np.isfinite(corners).all()

    check()
