import contextlib
import json

import pytest
from data.annotation_samples import SAMPLES, picture, put
from data.damage import damaged
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision.data.dots.formats import read_marks
from mesa_vision.data.dotted import read_dotted
from mesa_vision.errors import InputError


@pytest.mark.parametrize(
    ('file', 'dots', 'first'),
    [
        ('coco_keypoints/test_fly.json', [32, 32], (146, 95)),
        ('cvat_xml/keytool_annotations.xml', [5] * 33, (345.56, 1519.12)),
        ('imagej_multipoint_csv/29-041-Izd2-w35-He-les1.csv', [78], (598, 724)),
        ('imagej_multipoint_csv/insitu7545.csv', [6], (675.099, 226.339)),
        ('label_studio_json/data_keypoints.json', [3], (0.644, 0.393)),
        ('labelme_json/primitives.json', [1], (344.5, 173.5)),
        ('napari_csv/cells3d_annotations.csv', [15], (113.132, 156.387)),
        ('via/unit_test_annotation1.csv', [4, 0, 1], (51, 37)),
        ('via/unit_test_annotation2.json', [4, 0, 1], (51, 37)),
    ],
)
def test_files_as_their_tools_saved_them(public_data, file, dots, first):
    images = read_marks(public_data / 'annotations' / file)
    found = [[mark for mark in image.marks if not mark.outline] for image in images]
    assert list(map(len, found)) == dots
    assert found[0][0][:2] == pytest.approx(first, abs=1e-3)


def test_the_shanghaitech_sample_finds_its_image(public_data):
    (image,) = read_dotted(public_data / 'annotations/shanghaitech_mat')
    assert (image.frame.name, len(image.dots)) == ('B_IMG_2.jpg', 52)


@pytest.mark.parametrize(
    ('file', 'image'),
    [('cells.xml', 'placeholder.tif'), ('CellCounter_51715_glom6.xml', '51715_glom6.tif')],
)
def test_the_cell_counter_samples_are_stacks(public_data, tmp_path, file, image):
    content = (public_data / 'annotations/imagej_cellcounter_xml' / file).read_bytes()
    assert len(read_marks(put(tmp_path, file, content))[0].marks) == content.count(b'<Marker>')
    put(tmp_path, image, picture())
    with pytest.raises(InputError, match='slices of a stack'):
        read_dotted(tmp_path)


def test_label_studio_takes_one_annotation_of_each_finished_task(tmp_path):
    def annotation(dots, **fields):
        return {'result': [{'value': {'x': x, 'y': 5}} for x in range(dots)], **fields}

    annotations = [
        annotation(1, updated_at='2024'),
        annotation(2, updated_at='2025'),
        annotation(3, updated_at='2026', was_cancelled=True),
    ]
    tasks = [
        {'data': {'img': '/data/local-files/?d=my%20scans/a%20b.png'}, 'annotations': annotations},
        {'data': {'img': 's3://bucket/c.png'}, 'annotations': []},
    ]
    (image,) = read_marks(put(tmp_path, 'tasks.json', tasks))
    assert (image.image, len(image.marks)) == ('my scans/a b.png', 2)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


def with_one_value_replaced(document, draw):
    if not isinstance(document, dict | list) or not document or draw(st.integers(0, 5)) == 5:
        return draw(VALUES)
    key = draw(st.sampled_from(list(document) if isinstance(document, dict) else [0, -1]))
    document[key] = with_one_value_replaced(document[key], draw)
    return document


@pytest.mark.parametrize('tool', SAMPLES)
def test_any_file_gives_dots_in_the_image_or_our_error(tmp_path, tool):
    put(tmp_path, 'a.png', picture())
    path = put(tmp_path, *SAMPLES[tool])
    original = path.read_bytes()

    @given(st.data())
    def check(data):
        if path.suffix == '.json' and data.draw(st.integers(0, 3)) < 3:
            path.write_text(json.dumps(with_one_value_replaced(json.loads(original), data.draw)))
        else:
            path.write_bytes(data.draw(damaged(original)))
        with contextlib.suppress(InputError):
            dots = read_dotted(tmp_path)[0].dots
            assert dots is None or ((dots >= 0) & (dots <= (39, 29))).all()

    check()
