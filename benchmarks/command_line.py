"""Time `mesa-vision` as whole processes: start-up, scaling, use of the cores, and peak memory."""

import argparse
import os
import sys
import tempfile

from benchmarks.command_line_inputs import provided
from benchmarks.commands import cost, cost_until_serving
from benchmarks.measure import OUT, print_table, timed
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.sources import read_frames
from mesa_vision.places.model import PlaceModel

# Each row's command, and its usual size. OUTPUT is a path in an empty folder.
SCALING = {
    'Train: images': ('count train cells_{} -o OUTPUT', 8),
    'Train: 8 images, each of so many 256×256 tiles': ('count train tiles_{} -o OUTPUT', 1),
    'Train: video frames': ('count train mall_{} --features forest --video -o OUTPUT', 5),
    'Count: images': ('count predict cells.model cells_{}', 100),
    'Count: megapixels': ('count predict cells.model megapixels_{}', 10),
    'Count: frames of a bag': ('count predict mall.model mall_bag_{}', 50),
    'Count: frames of a video': ('count predict video.model mall_video_{}.mp4', 50),
    'Count with `dinov2`: images': ('count predict dinov2.model mall_{}', 10),
    'Count with `--points`: images': ('count predict cells.model cells_{} --points OUTPUT', 100),
    'Count four classes: images': ('count predict classes.model views_{} --points OUTPUT', 10),
    '`count evaluate`: four classes': ('count evaluate classes.model views_{}', 10),
    '`count evaluate`: images': ('count evaluate cells.model cells_{}', 20),
    '`count evaluate --report`': ('count evaluate cells.model cells_{} --report OUTPUT', 20),
    '`count evaluate`: megapixels': ('count evaluate cells.model megapixels_{}', 10),
    '`count inspect`: images': ('count inspect mall_{}', 100),
    '`count inspect --report`': ('count inspect mall_{} --report OUTPUT', 100),
    '`count label`, until it serves: frames of a bag': ('count label mall_bag_{} -o OUTPUT', 50),
    '`count suggest`: images': ('count suggest mall_{} --class person -o OUTPUT', 2),
    '`export`: frames of a bag': ('export mall_bag_{} -o OUTPUT', 50),
    '`place predict`: images': ('place predict place.model tower_{}', 20),
    '`place predict --visits`': ('place predict place.model tower_{} --visits OUTPUT.csv', 20),
    '`place add`: images': ('place add place.model tower_{} -o OUTPUT', 20),
    '`place label`, until it serves: a bag': ('place label tower_bag_{} -o OUTPUT.csv', 20),
    '`patrol` without poses: a bag': ('patrol mall_bag_{} --count-model mall.model -o OUTPUT', 50),
}
THROUGHPUT = {
    'Count: 1000 PNG files, 256×256': ('count', 'cells.model', 'cells_1000'),
    'Count: 500 JPEG files, 640×480': ('count', 'mall.model', 'mall_500'),
    'Count: a bag of 500, 640×480': ('count', 'mall.model', 'mall_bag_500'),
    'Place: 200 JPEG files, 512×288': ('place', 'place.model', 'tower_200'),
}


def measure(command, repeats=1):
    """Return a command's cost, with no embeddings kept from an earlier one."""
    arguments = provided(command)
    with tempfile.TemporaryDirectory() as folder:
        os.environ['MESA_VISION_CACHE'] = folder
        arguments = [word.replace('OUTPUT', f'{folder}/output') for word in arguments]
        found = cost_until_serving(arguments) if 'label' in arguments else cost(arguments, repeats)
        del os.environ['MESA_VISION_CACHE']
    return found


def start_up():
    peer = cost(['-c', 'import numpy, cv2'], 5, [sys.executable])
    yield '`python -c "import numpy, cv2"`', peer, '1.0×', ''
    for name, command, target in (
        ('`--help`', '--help', 2),
        ('`count predict`', 'count predict cells.model cells_8/0.png', 12),
    ):
        own = measure(command, 5)
        yield name, own, f'{own.seconds / peer.seconds:.1f}×', f'≤ {target}×'


def scaling(name):
    """The usual size runs twice, as the first run may have to compile or read from the disk."""
    command, usual = SCALING[name]
    _, small, large = (measure(command.format(size)) for size in (usual, usual, 10 * usual))
    return name, f'{usual} → {10 * usual}', small, large, f'{large.seconds / small.seconds:.1f}×'


def throughput(name):
    """Compare a command, less its start-up, with a loop that decodes and runs the model."""
    kind, model, source = THROUGHPUT[name]
    start = measure(f'{kind} predict {model} cells_8/0.png', 3)
    whole = measure(f'{kind} predict {model} {source}')
    if kind == 'count':
        work = DensityModel.load(model).stream().update
    else:
        work = PlaceModel.load(model).evidence
    work(next(read_frames(source)))
    loop, _ = timed(lambda: sum(1 for _ in map(work, read_frames(source))))
    seconds = whole.seconds - start.seconds
    cores = (whole.processor_seconds - start.processor_seconds) / seconds
    return name, f'{loop:.2f} s', f'{seconds:.2f} s', f'{seconds / loop:.2f}×', f'{cores:.1f}'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        '--rows',
        nargs='+',
        default=[''],
        metavar='TEXT',
        help='only the rows whose names hold one of these, such as start-up, Train or dinov2',
    )
    texts = parser.parse_args().rows

    def chosen(names):
        return [name for name in names if any(text.lower() in name.lower() for text in texts)]

    os.environ['PYTHONPATH'] = os.pathsep.join(map(os.path.abspath, sys.path))
    (OUT / 'command_line').mkdir(parents=True, exist_ok=True)
    os.chdir(OUT / 'command_line')
    if chosen(['Start-up']):
        print_table(['Start-up', 'Cost', 'Time', 'Target'], start_up())
    if names := chosen(SCALING):
        header = ['Ten times the input', 'Sizes', 'Small', 'Large', 'Time (target ≤ 12×)']
        print_table(header, map(scaling, names))
    if names := chosen(THROUGHPUT):
        header = ['Prediction', 'Plain loop', 'Command', 'Time (target ≤ 1.25×)', 'Cores busy']
        print_table(header, map(throughput, names))


if __name__ == '__main__':
    main()
