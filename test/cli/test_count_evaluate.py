import json
from pathlib import Path

import numpy as np
import pytest
from blobs import HEIGHT, WIDTH, write_blobs

from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sources import read_frames
from mesa_vision.evaluation import counting


def scores(command, *arguments, status=0):
    command('count', 'evaluate', *arguments, '--json', 'scores.json', status=status)
    return json.loads(Path('scores.json').read_text())


def test_scores_agree_with_the_predictions(command, counter, dotted):
    rows = command('count', 'predict', counter, dotted).rows
    errors = np.array([float(row['count']) for row in rows]) - [4, 9, 14]
    found = scores(command, counter, dotted)
    assert found.pop('mesa') >= found['mae']
    expected = {'mae': abs(errors).mean(), 'rmse': (errors**2).mean() ** 0.5, 'bias': errors.mean()}
    assert found == pytest.approx({'images': 3, **expected}, abs=1e-3)
    assert scores(command, counter, dotted, dotted)['images'] == 6


def test_an_unreadable_image_is_left_out_and_said_to_be(command, counter, tmp_path):
    (write_blobs(tmp_path / 'data', [3, 5, 7]) / 'frame1.png').write_bytes(b'?')
    assert scores(command, counter, 'data', '--report', 'report', status=2)['images'] == 2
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
    command('count', 'train', data, '--label', 'disc', '-o', 'm')
    assert scores(command, 'm', data)['mae'] < 2
    assert scores(command, 'm', data, '--label', 'dust')['mae'] > 5


def test_huge_images_score_alike_on_a_coarser_grid(command, training, dotted, monkeypatch):
    np.save('roi.npy', np.tile(np.arange(WIDTH) < 64, (HEIGHT, 1)))
    command('count', 'train', training, '--roi', 'roi.npy', '-o', 'm')
    exact = scores(command, 'm', dotted)
    monkeypatch.setattr(counting, 'MOST_PIXELS', 2000)
    coarse = scores(command, 'm', dotted, '--report', 'report')
    assert coarse.pop('mesa') == pytest.approx(exact.pop('mesa'), abs=0.15)
    assert coarse == exact
