"""Models that commit 965a9f3 saved still give the tables that it printed for them.

The models, the generated pictures and the tables in this folder are never made again.
"""

import csv
from pathlib import Path

import cv2
import pytest

from mesa_vision import load
from mesa_vision.cli.main import main

HERE = Path(__file__).parent
TOLERANCE = 0.03  # Versions of OpenCV and ONNX Runtime round differently.


def columns(path):
    with open(path, newline='') as file:
        header, *rows = csv.reader(file)
    return {name: [number_or_text(row[k]) for row in rows] for k, name in enumerate(header)}


def number_or_text(cell):
    return float(cell) if cell.replace('.', '').isdigit() else cell


def pictures(folder):
    return [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.glob('*.png'))]


@pytest.mark.parametrize(
    ('table', 'command'),
    [
        ('forest', 'count predict forest.model discs'),  # Trained in colour; discs/2.png is grey.
        ('sift', 'count predict sift.model discs'),
        ('cnn', 'count predict cnn.model discs'),
        ('video', 'count predict video.model clip'),  # With a mask and a perspective map.
        ('stereo', 'count predict stereo.model pairs'),
        ('places_sift', 'place predict places_sift.model rooms'),
        ('places_sift_temporal', 'place predict places_sift.model rooms --temporal'),
        ('places_onnx', 'place predict places_onnx.model rooms'),
        ('places_onnx_temporal', 'place predict places_onnx.model rooms --temporal'),
    ],
)
def test_the_command_line_gives_the_saved_answers(table, command, tmp_path, monkeypatch):
    monkeypatch.chdir(HERE)
    assert main([*command.split(), '--csv', str(tmp_path / 'answers.csv')]) == 0
    saved, now = columns(HERE / f'{table}.csv'), columns(tmp_path / 'answers.csv')
    assert list(now)[: len(saved)] == list(saved)
    for name, values in saved.items():
        assert now[name] == pytest.approx(values, abs=TOLERANCE), name


@pytest.mark.parametrize(
    ('name', 'folder', 'column'),
    [
        ('forest', 'discs', 'count'),
        ('sift', 'discs', 'count'),
        ('cnn', 'discs', 'count'),
        ('video', 'clip', 'count'),
        ('places_sift', 'rooms', 'label'),
        ('places_onnx', 'rooms', 'label'),
    ],
)
def test_python_gives_them_too_also_after_saving_again(name, folder, column, tmp_path):
    saved = pytest.approx(columns(HERE / f'{name}.csv')[column], abs=TOLERANCE)
    estimator = load(HERE / f'{name}.model')
    assert estimator.predict(pictures(HERE / folder)).tolist() == saved
    estimator.save(tmp_path / 'again.model')
    assert load(tmp_path / 'again.model').predict(pictures(HERE / folder)).tolist() == saved
