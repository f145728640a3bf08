"""Models that earlier releases saved still give the answers that those releases gave."""

import csv
import lzma
from pathlib import Path

import cv2
import pytest

from mesa_vision import load
from mesa_vision.camera.frame import Frame
from mesa_vision.cli.main import main
from mesa_vision.places.model import PlaceModel

HERE = Path(__file__).parent

# Each model, the folder of pictures that it answered for, and the column of its main answer.
MODELS = [
    ('version1/forest', 'discs', 'count'),  # It was trained in colour, and discs/2.png is grey.
    ('version1/sift', 'discs', 'count'),
    ('version1/cnn', 'discs', 'count'),
    ('version1/video', 'clip', 'count'),  # It has a mask and a perspective map.
    ('version1/places_sift', 'rooms', 'label'),
    ('version1/places_onnx', 'rooms', 'label'),
    ('version2/forest', 'discs', 'count'),
    ('version2/sift', 'discs', 'count'),
    ('version2/cnn', 'discs', 'count'),
    ('version2/dinov2', 'discs', 'count'),
    ('version2/video', 'clip', 'count'),  # It has a mask and a perspective map.
    ('version2/places_sift', 'rooms', 'label'),
    ('version2/places_onnx', 'rooms', 'label'),
    ('version2/places_dinov2', 'rooms', 'label'),
]


@pytest.fixture(scope='module')
def model_file(tmp_path_factory):
    """Finds a model's file by its name, and unpacks it if it is packed."""
    folder = tmp_path_factory.mktemp('unpacked')

    def find(name):
        if (plain := HERE / f'{name}.model').exists():
            return plain
        if not (unpacked := folder / plain.name).exists():
            unpacked.write_bytes(lzma.decompress(Path(f'{plain}.xz').read_bytes()))
        return unpacked

    return find


def columns(path):
    with open(path, newline='') as file:
        header, *rows = csv.reader(file)
    return {name: [number_or_text(row[k]) for row in rows] for k, name in enumerate(header)}


def number_or_text(cell):
    return float(cell) if cell.replace('.', '').isdigit() else cell


def pictures(folder):
    return [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.glob('*.png'))]


def alike(values, model, column):
    """Versions of OpenCV and ONNX Runtime round differently, and so do processors for DINOv2."""
    if isinstance(values[0], str):
        return values
    share = 0.04 if 'dinov2' in model else 0.01 if 'version2' in model else 0
    if column.endswith(('low', 'high')):  # An end of an interval may step to the next whole number.
        return pytest.approx(values, abs=1 + share * max(values))
    return pytest.approx(values, abs=0.08 if 'dinov2' in model else 0.03, rel=share)


@pytest.mark.parametrize(
    ('name', 'folder', 'table', 'options'),
    [(name, folder, name, []) for name, folder, _ in MODELS]
    + [
        (name, 'rooms', f'{name}_temporal', ['--temporal'])
        for name, *_ in MODELS
        if 'places' in name
    ]
    + [('version1/stereo', 'pairs', 'version1/stereo', [])],
)
def test_the_command_line_gives_the_saved_answers(
    name, folder, table, options, model_file, tmp_path, monkeypatch
):
    monkeypatch.chdir((HERE / name).parent)
    command = 'place' if 'places' in name else 'count', 'predict', model_file(name), folder
    assert main([*map(str, command), *options, '--csv', str(tmp_path / 'answers.csv')]) == 0
    saved, now = columns(HERE / f'{table}.csv'), columns(tmp_path / 'answers.csv')
    assert list(now)[: len(saved)] == list(saved)
    for column, values in saved.items():
        assert now[column] == alike(values, name, column), column


@pytest.mark.parametrize(('name', 'folder', 'column'), MODELS)
def test_python_gives_them_too_also_after_saving_again(name, folder, column, model_file, tmp_path):
    saved = alike(columns(HERE / f'{name}.csv')[column], name, column)
    images = pictures((HERE / name).parent / folder)
    estimator = load(model_file(name))
    assert estimator.predict(images).tolist() == saved
    estimator.save(tmp_path / 'again.model')
    assert load(tmp_path / 'again.model').predict(images).tolist() == saved


@pytest.mark.parametrize(
    ('name', 'colour', 'grey'),
    [('forest', 7.02, 6.93), ('video', 6.95, 7.14), ('sift', 7.41, 7.41), ('cnn', 6.65, 6.98)],
)
def test_version_1_counters_count_seven_discs_in_colour_and_in_grey(name, colour, grey):
    counter = load(HERE / 'version1' / f'seven_{name}.model')
    picture = cv2.imread(str(HERE / 'version1' / 'seven.png'))
    assert counter.predict([picture]) == pytest.approx(colour, abs=0.03)
    assert counter.predict([picture[..., 1]]) == pytest.approx(grey, abs=0.03)


def test_a_version_1_place_model_knows_its_rooms_and_no_other():
    model = PlaceModel.load(HERE / 'version1' / 'strokes.model')
    views = pictures(HERE / 'version1' / 'strokes')
    evidence = [model.evidence(Frame.of(view)) for view in views]
    names = ['Corridor', 'Kitchen', 'Office', 'unknown']
    assert [model.answer(each).label for each in evidence] == names
    answers = map(model.stream().advance, evidence, [second * 10**9 for second in range(4)])
    confidences = [answer.confidence for answer in answers]
    assert confidences == pytest.approx([0.973, 0.948, 0.947, 0.492], abs=0.02)
