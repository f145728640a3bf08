import csv
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from blobs import HEIGHT, WIDTH, write_blobs

from mesa_vision.camera.frame import Frame
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sources import read_frames
from mesa_vision.workflows import runner
from mesa_vision.workflows.count_predict import with_status_warning


def counts(result):
    return [float(row['count']) for row in result.rows]


def test_three_images_give_one_table_with_three_rows(command, counter, dotted):
    result = command('count', 'predict', counter, *sorted(dotted.glob('*.png')))
    assert result.out.startswith('image,stamp,count,low,high,status,source\nframe0.png,,')
    assert counts(result) == pytest.approx([4, 9, 14], abs=1)
    assert command('count', 'predict', counter, dotted, '--csv', 'new/a.csv').out == ''
    assert Path('new/a.csv').read_text() == command('count', 'predict', counter, dotted).out


def test_a_bag_and_a_video_count_like_their_images(command, counter, dotted):
    write_bag('bag', read_frames(dotted))
    codec = cv2.VideoWriter_fourcc(*'FFV1')
    video = cv2.VideoWriter('clip.avi', codec, 10, (WIDTH, HEIGHT), isColor=False)
    for frame in read_frames(dotted):
        video.write(frame.left())
    video.release()
    result = command('count', 'predict', counter, dotted, 'bag', 'clip.avi')
    assert counts(result) == counts(result)[:3] * 3
    assert [row['stamp'] for row in result.rows[3:5]] == ['0.100000000', '0.200000000']
    assert [row['source'] for row in result.rows[::3]] == [str(dotted), 'bag', 'clip.avi']


def test_a_frame_that_cannot_be_read_has_no_count(command, counter, tmp_path):
    folder = write_blobs(tmp_path / 'data', [3, 5, 7])
    (folder / 'frame0.png').write_bytes(b'')
    result = command('count', 'predict', counter, 'data', 'lost.png', 'lost.bag', 'data', status=2)
    assert [bool(row['count']) for row in result.rows] == [0, 1, 1, 0, 0, 1, 1]
    assert [row['status'] == 'failed' for row in result.rows] == [1, 0, 0, 1, 1, 0, 0]
    for name, message in zip(['frame0.png', 'lost.png', 'lost.bag'], result.err.splitlines()):
        assert name in message


def test_a_run_that_counts_nothing_keeps_the_old_table(command, counter, dotted):
    (row,) = command('count', 'predict', counter, 'lost.png', status=2).rows
    assert (row['count'], row['status']) == ('', 'failed')
    command('count', 'predict', counter, dotted, '--csv', 'a.csv')
    old = Path('a.csv').read_text()
    command('count', 'predict', counter, 'lost.png', '--csv', 'a.csv', status=2)
    assert Path('a.csv').read_text() == old


def test_the_same_name_twice_loses_no_row_and_no_density(command, counter, tmp_path):
    for seed, day in enumerate(['monday', 'tuesday']):
        write_blobs(tmp_path / day / 'camera', [4 + 6 * seed], seed)
    for inputs, files in (
        ('{}/camera', ['camera/frame0.npy', 'camera-2/frame0.npy']),
        ('{}/camera/frame0.png', ['frame0.npy', 'frame0-2.npy']),
    ):
        paths = map(inputs.format, ['monday', 'tuesday'])
        result = command('count', 'predict', counter, *paths, '--density', 'out')
        densities = [np.load(f'out/{file}') for file in files]
        assert {(d.shape, d.dtype.name) for d in densities} == {((HEIGHT, WIDTH), 'float32')}
        assert [d.sum() for d in densities] == pytest.approx(counts(result), abs=1e-3)
        assert counts(result) == pytest.approx([4, 10], abs=1)


def test_regions_add_columns_that_hide_nothing(command, counter, dotted):
    Path('r.yaml').write_text('count: [-1, -1, 47.5, 80]\n=east: [47.5, -1, 96, 80]')
    for row in command('count', 'predict', counter, dotted, '--regions', 'r.yaml').rows:
        halves = float(row['count-2']) + float(row["'=east"])
        assert halves == pytest.approx(float(row['count']), abs=0.3)


def test_a_name_is_not_a_formula(command, counter, dotted):
    shutil.copy(dotted / 'frame0.png', '=1+1.png')
    assert command('count', 'predict', counter, '=1+1.png').rows[0]['image'] == "'=1+1.png"


@pytest.mark.parametrize('jobs', [1, 2])
def test_each_video_starts_afresh(command, video_counter, dotted, training, jobs):
    alone = [counts(command('count', 'predict', video_counter, one)) for one in (training, dotted)]
    for inputs in [training, dotted], [*sorted(training.glob('*g')), *sorted(dotted.glob('*g'))]:
        together = command('count', 'predict', video_counter, *inputs, '--jobs', jobs)
        assert counts(together) == alone[0] + alone[1]


def test_a_damaged_model_gets_one_message(command, counter, dotted):
    Path('cut.model').write_bytes(counter.read_bytes()[:-100])
    (message,) = command('count', 'predict', 'cut.model', dotted, status=2).err.splitlines()
    assert 'cut.model: damaged model' in message


def test_the_model_is_not_overwritten_by_its_table(command, counter, dotted):
    err = command('count', 'predict', counter, dotted, '--csv', counter, status=2).err
    assert 'belongs to the input' in err


def test_images_too_large_to_share_memory_go_one_at_a_time(command, counter, training, monkeypatch):
    expected = command('count', 'predict', counter, training).out
    monkeypatch.setattr(runner, 'PIXELS_AT_ONCE', WIDTH * HEIGHT)
    monkeypatch.setattr('mesa_vision.jobs.ThreadPoolExecutor', pytest.fail)
    assert command('count', 'predict', counter, training).out == expected


def test_many_failures_do_not_flood_the_terminal(command, counter, dotted):
    lost = [f'{number}.png' for number in range(100)]
    result = command('count', 'predict', counter, *lost, dotted, status=2)
    assert (len(result.rows), result.err.count('error: ')) == (103, 21)


@pytest.mark.parametrize('given', ['data', 'data/frame0.png'])
def test_a_table_replaces_an_earlier_one_but_not_the_dots(command, counter, tmp_path, given):
    dots = (write_blobs(tmp_path / 'data', [3]) / 'frame0.csv').read_text()
    command('count', 'predict', counter, given, '--csv', 'data/frame0.csv', status=2)
    assert Path('data/frame0.csv').read_text() == dots
    for table in 'data/counts.csv', 'data/counts.csv', '/dev/null':
        command('count', 'predict', counter, given, '--csv', table)


def test_a_full_disk_under_the_densities_is_named(command, counter, dotted):
    Path('out').mkdir()
    Path('out/frame1.npy').symlink_to('/dev/full')
    err = command('count', 'predict', counter, dotted, '--density', 'out', status=2).err
    assert 'frame1.npy: cannot be written: No space left on device' in err


def test_doubts_are_summed_up_in_one_warning(caplog):
    said = [('ok', ''), *3 * [('unfamiliar', 'dark')], ('unfamiliar', ''), ('no_view', 'covered')]
    results = [
        runner.Result(0, Frame(None, name=f'{k}.png'), None, [runner.Counted(*each)])
        for k, each in enumerate(said)
    ]
    assert list(with_status_warning(results[:1])) == results[:1]
    assert list(with_status_warning(results)) == results
    (warning,) = caplog.messages
    assert '4 of 6 frames are unlike' in warning
    assert '(dark: 1.png and 2 more; unfamiliar: 4.png)' in warning
    assert '1 of 6 frames is left without a count (covered: 5.png)' in warning


def test_a_region_outside_the_image_is_refused(command, counter, dotted):
    Path('r.yaml').write_text('far: [500, 500, 600, 600]')
    for words in ('predict', counter, dotted), ('train', dotted, '-o', 'm'):
        result = command('count', *words, '--regions', 'r.yaml', status=2)
        assert "the region 'far' lies outside" in result.err
        assert not any(row['count'] for row in result.rows)


def test_each_row_says_how_far_it_can_be_trusted(command, counter, tmp_path):
    image = cv2.imread(str(write_blobs(tmp_path / 'data', [9], seed=1) / 'frame0.png'), 0)
    cv2.imwrite('data/frame1.png', 255 - image)
    cv2.imwrite('data/frame2.png', np.full_like(image, 255))
    Path('r.yaml').write_text('west: [-1, -1, 47.5, 80]')
    result = command('count', 'predict', counter, 'data', '--regions=r.yaml', '--density=out')
    assert [row['status'] for row in result.rows] == ['ok', 'unfamiliar', 'no_view']
    usual, _, blind = result.rows
    assert float(usual['low']) <= 9 <= float(usual['high'])
    assert float(usual['west_low']) <= float(usual['west']) <= float(usual['west_high'])
    assert [key for key, cell in blind.items() if cell] == ['image', 'status', 'source']
    assert sorted(path.stem for path in Path('out').iterdir()) == ['frame0', 'frame1']
    (warning,) = result.err.splitlines()
    assert 'frame1.png' in warning
    assert 'frame2.png' in warning

    for name in 'frame1.csv', 'frame2.csv':
        shutil.copy('data/frame0.csv', f'data/{name}')
    out = command('count', 'evaluate', counter, 'data').out
    figures = dict(line.split()[:2] for line in out.splitlines())
    assert [figures[key] for key in ('images', 'ok', 'no_view')] == ['2', '33%', '33%']
    assert figures['coverage'] == '100%'


def test_points_lie_on_the_objects_and_name_their_source_where_it_is_open(command, counter, dotted):
    command('count', 'predict', counter, dotted / 'frame0.png', '--points', 'points.csv')
    header, *rows = csv.reader(Path('points.csv').read_text().splitlines())
    assert header == ['image', 'label', 'x', 'y', 'confidence']
    assert [row[:2] for row in rows] == 4 * [['frame0.png', 'object']]
    dots = np.loadtxt(dotted / 'frame0.csv', delimiter=',', skiprows=1)
    points = np.array([row[2:4] for row in rows], float)
    assert np.linalg.norm(dots[:, None] - points, axis=2).min(axis=1).max() < 4

    command('count', 'predict', counter, *dotted.glob('*.png'), '--points', 'points.csv')
    assert Path('points.csv').read_text().startswith('image,label,x,y,confidence\n')
    command('count', 'predict', counter, dotted, dotted / 'frame0.png', '--points', 'points.csv')
    both = Path('points.csv').read_text()
    assert both.startswith('image,label,x,y,confidence,source\n')
    command('count', 'predict', counter, 'lost.png', '--points', 'points.csv', status=2)
    assert Path('points.csv').read_text() == both


def test_force_replaces_a_file_of_the_users_but_never_an_input(command, counter, dotted):
    Path('a.csv').write_text('mine')
    assert '--force' in command('count', 'predict', counter, dotted, '--csv=a.csv', status=2).err
    command('count', 'predict', counter, dotted, '--csv=a.csv', '--force')
    assert Path('a.csv').read_text().startswith('image,')
    command('count', 'predict', counter, dotted, '--csv', counter, '--force', status=2)
