"""Time `mesa-vision` as whole processes: start-up, scaling, use of the cores, and peak memory."""

import os
import resource
import statistics
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.measure import DATA, print_table, run, timed
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.images import write_image
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.data.sources import read_frames
from mesa_vision.data.tables import write_table
from mesa_vision.places.model import PlaceModel

TILE = 256
PREDICT_ONE = 'count predict cells.model cells_8/0.png'


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self):
        return f'{self.seconds:.2f} s, {self.megabytes:.0f} MB'


def measure(words, repeats=1, program=(sys.executable, '-m', 'mesa_vision')):
    """Return the median cost of a command."""

    def once():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds, megabytes, _ = run([*program, *words.split()])
        return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes

    return Cost(*map(statistics.median, zip(*(once() for _ in range(repeats)))))


def link(name, frames, number):
    """Fill a folder with so many of the frames' files, and return them under their new names."""
    Path(name).mkdir()
    paths = []
    for index, frame in enumerate(islice(cycle(frames), number)):
        (source,) = frame.left.args
        paths.append(Path(name, f'{index}{source.suffix}'))
        paths[-1].symlink_to(source)
    return paths


def dotted_folder(name, images, number):
    for path, image in zip(link(name, [image.frame for image in images], number), cycle(images)):
        write_table(path.with_suffix('.csv'), 'xy', image.dots.tolist())


def labelled_folder(name, visits, number):
    paths = link(name, [visit.frame for visit in visits], number)
    rows = [(path.name, visit.category) for path, visit in zip(paths, cycle(visits))]
    write_table(Path(name, 'labels.csv'), ('image', 'category'), rows)


def mosaics(name, cells, number, rows, columns):
    """Write large dotted images, tiled from the cell images."""
    tiles = cycle([(image.frame.left(), image.dots) for image in cells])
    for index in range(number):
        image, dots = np.empty((rows * TILE, columns * TILE, 3), np.uint8), []
        for (row, column), (tile, own) in zip(np.ndindex(rows, columns), tiles):
            image[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE] = tile
            dots += (own + np.multiply((column, row), TILE)).tolist()
        write_image(Path(name, f'{index}.jpg'), image)
        write_table(Path(name, f'{index}.csv'), 'xy', dots)


def recordings(name, frames, number):
    """Write the frames as a bag of raw images, and as a video."""
    frames = [replace(frame, stamp_ns=None) for frame in frames[:number]]
    write_bag(f'{name}_bag_{number}', frames)
    size = frames[0].left().shape[1::-1]
    video = cv2.VideoWriter(f'{name}_{number}.mp4', cv2.VideoWriter_fourcc(*'mp4v'), 10, size)
    for frame in frames:
        video.write(frame.left())
    video.release()


def prepare():
    """Make the inputs and the models. Training here also fills numba's cache."""
    cells, mall = read_dotted(DATA / 'vgg_cells'), read_dotted(DATA / 'mall')
    tower = list(read_sequence(DATA / 'tower' / 'test'))
    for number in 8, 20, 80, 100, 200, 1000:
        dotted_folder(f'cells_{number}', cells, number)
    for number in 5, 50, 100, 500, 1000:
        dotted_folder(f'mall_{number}', mall, number)
    for number in 50, 500:
        recordings('mall', [image.frame for image in mall], number)
    for number in 20, 200:
        labelled_folder(f'tower_{number}', tower, number)
    write_bag('tower_bag_200', [visit.frame for visit in tower[:200]])
    labelled_folder('rooms', list(read_sequence(DATA / 'tower' / 'train'))[::10], 58)
    for name, shape in ('small', (8, 1, 1)), ('wide', (8, 2, 5)):
        mosaics(name, cells, *shape)
    for name, shape in ('10_megapixels', (1, 12, 13)), ('100_megapixels', (1, 40, 39)):
        mosaics(name, cells, *shape)

    measure('count train cells_8 -o cells.model')
    measure('count train mall_5 --features forest -o mall.model')
    measure('count train mall_5 --features forest --video -o video.model')
    measure('count evaluate cells.model cells_8 --report report')
    measure('place train rooms -o place.model')


def start_up():
    peer = measure('', 7, (sys.executable, '-c', 'import numpy, cv2'))
    yield '`python -c "import numpy, cv2"`', peer, '1.0×', ''
    for name, words, target in ('`--help`', '--help', 2), ('`count predict`', PREDICT_ONE, 12):
        cost = measure(words, 7)
        yield name, cost, f'{cost.seconds / peer.seconds:.1f}×', f'≤ {target}×'


def scaling():
    for name, words, small, large in (
        ('Train: images', 'count train cells_{} -o scratch.model', 8, 80),
        ('Train: pixels of 8 images', 'count train {} -o scratch.model', 'small', 'wide'),
        (
            'Train: video frames',
            'count train mall_{} --features forest --video -o scratch.model',
            5,
            50,
        ),
        ('Count: images', 'count predict cells.model cells_{}', 100, 1000),
        ('Count: megapixels', 'count predict cells.model {}_megapixels', 10, 100),
        ('Count: frames of a bag', 'count predict mall.model mall_bag_{}', 50, 500),
        ('Count: frames of a video', 'count predict video.model mall_{}.mp4', 50, 500),
        ('`count evaluate`: images', 'count evaluate cells.model cells_{}', 20, 200),
        ('The same, `--report`', 'count evaluate cells.model cells_{} --report report', 20, 200),
        ('`count evaluate`: megapixels', 'count evaluate cells.model {}_megapixels', 10, 100),
        ('`count inspect`: images', 'count inspect mall_{}', 100, 1000),
        ('The same, `--report`', 'count inspect mall_{} --report report', 100, 1000),
        ('`export`: frames of a bag', 'export mall_bag_{0} -o export_{0}', 50, 500),
        ('`place predict`: images', 'place predict place.model tower_{}', 20, 200),
    ):
        first, second = (measure(words.format(size)) for size in (small, large))
        sizes = f'{small} → {large}' if isinstance(small, int) else '0.5 → 5 million'
        yield name, sizes, first, second, f'{second.seconds / first.seconds:.1f}×'


def throughput():
    """Compare each command, less its start-up, with a loop that decodes and runs the model."""
    for name, kind, model, source in (
        ('Count: 1000 PNG files, 256×256', 'count', 'cells.model', 'cells_1000'),
        ('Count: 500 JPEG files, 640×480', 'count', 'mall.model', 'mall_500'),
        ('Count: a bag of 500, 640×480', 'count', 'mall.model', 'mall_bag_500'),
        ('Place: 200 JPEG files, 512×288', 'place', 'place.model', 'tower_200'),
        ('Place: a bag of 200, 512×288', 'place', 'place.model', 'tower_bag_200'),
    ):
        work = (
            DensityModel.load(model).count if kind == 'count' else PlaceModel.load(model).evidence
        )
        work(next(read_frames(source)))
        loop, _ = timed(lambda w=work, s=source: sum(1 for _ in map(w, read_frames(s))))
        start = measure(f'{kind} predict {model} cells_8/0.png', 3)
        whole = measure(f'{kind} predict {model} {source}')
        seconds = whole.seconds - start.seconds
        cores = (whole.processor_seconds - start.processor_seconds) / seconds
        yield name, f'{loop:.2f} s', f'{seconds:.2f} s', f'{seconds / loop:.2f}×', f'{cores:.1f}'


def main():
    os.environ['PYTHONPATH'] = os.pathsep.join(map(os.path.abspath, sys.path))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare()
        print_table(['Start-up', 'Cost', 'Time', 'Target'], start_up())
        header = ['Ten times the input', 'Sizes', 'Small', 'Large', 'Time (target ≤ 12×)']
        print_table(header, scaling())
        header = ['Prediction', 'Plain loop', 'Command', 'Time (target ≤ 1.25×)', 'Cores busy']
        print_table(header, throughput())


if __name__ == '__main__':
    main()
