import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from blobs import HEIGHT, WIDTH, write_blobs

from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.dots.native import write_dots
from mesa_vision.data.sources import read_frames
from mesa_vision.evaluation import counting

TRAIN = 'count', 'train', '--features=forest'


def scores(command, *arguments, status=0):
    command('count', 'evaluate', *arguments, '--json', 'scores.json', status=status)
    return json.loads(Path('scores.json').read_text())


def test_scores_agree_with_the_predictions(command, counter, dotted):
    rows = command('count', 'predict', counter, dotted).rows
    errors = np.array([float(row['count']) for row in rows]) - [4, 9, 14]
    found = scores(command, counter, dotted)
    assert found['mesa'] >= found['mae']
    expected = {'mae': abs(errors).mean(), 'rmse': (errors**2).mean() ** 0.5, 'bias': errors.mean()}
    expected |= {'images': 3, 'mean_count': 9, 'constant_mae': (4 + 1 + 6) / 3}  # Training has 8.
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-3)
    assert min(found['precision'], found['recall']) > 0.85
    assert scores(command, counter, dotted, dotted)['images'] == 6


def test_an_unreadable_image_is_left_out_and_said_to_be(command, counter, tmp_path):
    (write_blobs(tmp_path / 'data', [3, 5, 7]) / 'frame1.png').write_bytes(b'?')
    found = scores(command, counter, 'data', '--report', 'report', status=2)
    assert (found['images'], found['failed']) == (2, 1 / 3)
    assert 'frame1.png' in Path('report/index.html').read_text()


@pytest.mark.parametrize('video', [False, True])
def test_dots_on_an_export_score_its_bag(command, counter, video_counter, training, video):
    model = video_counter if video else counter
    write_bag('drive', read_frames(training))
    exported = command('export', 'drive', '--frames', 2, '--before', 1).out.splitlines()
    assert len(list(Path('drive_frames').glob('*.png'))) == 4
    for image in map(Path, exported):
        dots = training / f'frame{int(image.name[:6])}.csv'
        image.with_suffix('.csv').write_bytes(dots.read_bytes())
    found = scores(command, model, 'drive', '--dots', 'drive_frames', '--report', 'report')
    assert found['images'] == 2
    assert found['mae'] < 2


def test_a_bag_needs_dots_that_match_it(command, counter, dotted):
    write_bag('drive', read_frames(dotted))
    assert '--dots' in command('count', 'evaluate', counter, 'drive', status=2).err
    err = command('count', 'evaluate', counter, 'drive', '--dots', dotted, status=2).err
    assert 'match no frame' in err
    assert len(err.splitlines()) == 1


def test_the_class_of_training_is_the_class_that_is_scored(command, tmp_path):
    data = write_blobs(tmp_path / 'data', [5, 12, 9])
    for table in data.glob('*.csv'):
        rows = [f'{row},disc' for row in table.read_text().split()[1:]]
        table.write_text('\n'.join(['x,y,label', *rows, *(f'0,{y},dust' for y in range(20))]))
    command(*TRAIN, data, '--label', 'disc', '-o', 'm')
    assert scores(command, 'm', data)['mae'] < 2
    assert scores(command, 'm', data, '--label', 'dust')['mae'] > 5


def test_huge_images_score_alike_on_a_coarser_grid(command, training, dotted, monkeypatch):
    np.save('roi.npy', np.tile(np.arange(WIDTH) < 64, (HEIGHT, 1)))
    command(*TRAIN, training, '--roi', 'roi.npy', '-o', 'm')
    exact = scores(command, 'm', dotted)
    monkeypatch.setattr(counting, 'MOST_PIXELS', 2000)
    coarse = scores(command, 'm', dotted, '--report', 'report')
    assert coarse.pop('mesa') == pytest.approx(exact.pop('mesa'), abs=0.15)
    assert coarse == exact


def renote(path, notes):
    dots = np.loadtxt(path, delimiter=',', skiprows=1)
    write_dots(path, dots, notes, overwrite=True)
    return dots


@pytest.mark.parametrize('most_pixels', [10**6, 2000])
def test_only_the_finished_rectangle_is_scored(
    command, counter, tmp_path, monkeypatch, most_pixels
):
    monkeypatch.setattr(counting, 'MOST_PIXELS', most_pixels)
    data = write_blobs(tmp_path / 'data', [14])
    dots = renote(data / 'frame0.csv', Notes(part=(-0.5, -0.5, 47.5, 79.5)))
    found = scores(command, counter, data, '--report', 'report')
    assert 0 < found['mean_count'] == (dots[:, 0] < 47.5).sum() < 12
    assert found['mae'] < 1
    assert found['constant_mae'] == pytest.approx(abs(8 / 2 - found['mean_count']))
    assert (found['partly_dotted'], found['coverage']) == (1, None)


def test_model_labelled_dots_are_said_to_be(command, counter, tmp_path):
    data = write_blobs(tmp_path / 'data', [5, 9])
    renote(data / 'frame1.csv', Notes(suggested_by='a detector'))
    out = command('count', 'evaluate', counter, data, '--report', 'report').out
    for text in out, Path('report/index.html').read_text():
        assert '1 of these 2 images are model-labelled' in text


@pytest.mark.parametrize('degrees', [90, 180, 270])
def test_turned_pictures_with_their_dots_score_as_upright_ones(command, counter, tmp_path, degrees):
    data, part = write_blobs(tmp_path / 'data', [14]), (-0.5, -0.5, 47.5, 63.5)
    dots = renote(data / 'frame0.csv', Notes(part=part))
    upright = scores(command, counter, data)

    image, points = cv2.imread('data/frame0.png', 0), np.vstack([dots, np.reshape(part, (2, 2))])
    for _ in range(degrees // 90):  # Anticlockwise, as the camera stores them.
        points = np.column_stack([points[:, 1], image.shape[1] - 1 - points[:, 0]])
        image = np.rot90(image)
    cv2.imwrite('data/frame0.png', np.hstack([image, 255 - image]))
    notes = Notes(part=tuple(np.sort(points[-2:], axis=0).flat))
    write_dots('data/frame0.csv', points[:-2], notes, overwrite=True)
    turned = scores(command, counter, data, '--rotate', degrees, '--side-by-side')
    assert turned == pytest.approx(upright)


def test_other_files_are_not_replaced_by_scores_or_a_report(command, counter, dotted):
    Path('site').mkdir()
    Path('site/index.html').write_text('mine')
    for output in '--report=site', '--json=site/index.html':
        assert 'overwritten' in command('count', 'evaluate', counter, 'lost', output, status=2).err
    assert [path.name for path in Path('site').iterdir()] == ['index.html']
    for _ in 'first', 'again':
        scores(command, counter, dotted, '--report', 'report')


def test_the_worst_frames_of_two_folders_name_their_source(command, counter, tmp_path):
    for seed, day in enumerate(['monday', 'tuesday']):
        write_blobs(tmp_path / day, [5], seed)
    command('count', 'evaluate', counter, 'monday', 'tuesday', '--report', 'report')
    worst = Path('report/index.html').read_text().partition('Worst images')[2]
    assert all(f'in {day}' in worst for day in ('monday', 'tuesday'))
