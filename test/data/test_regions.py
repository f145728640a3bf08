import contextlib

import cv2
import numpy as np
import pytest
from data.annotation_samples import labelme, put
from data.damage import damaged
from hypothesis import given

from mesa_vision.data.regions import check_regions, polygon, read_regions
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


@pytest.mark.parametrize(
    ('corners', 'message'),
    [
        ([[0, 0], [10, 0], [0, 10], [10, 10]], 'cross'),
        ([[0, 0], [5, 5], [10, 10], [10, 0], [0, 10]], 'cross'),
        ([[50, 0], [80, 90], [0, 35], [100, 35], [20, 90]], 'cross'),
        ([0.1, 0.2, 0.5, 1], 'give it in pixels'),
    ],
)
def test_geometry_that_cannot_be_meant_is_refused(corners, message):
    with pytest.raises(InputError, match=f"'door'.*{message}"):
        polygon('regions', 'door', corners)


@pytest.mark.parametrize('step', [1, -1])
def test_a_region_may_be_concave_or_closed(step):
    corners = [[0, 0], [9, 0], [9, 9], [6, 9], [6, 3], [3, 3], [3, 9], [0, 9], [0, 0]][::step]
    assert polygon('regions', 'u', corners).tolist() == corners


def test_a_region_must_have_a_part_in_the_image():
    def check(shape):
        check_regions({'door': polygon('', 'door', shape)}, (40, 30), 'a.yaml')

    check([-9, -9, 99, 99])
    check([35, 25, 99, 99])
    for outside in [40, 0, 99, 30], [[30, 60], [70, 20], [70, 60]]:
        with pytest.raises(InputError, match="'door' lies outside the 40×30 image"):
            check(outside)
