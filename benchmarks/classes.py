"""What four classes cost beside one, in training and in counting, on `robot_views`."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.commands import cost
from benchmarks.measure import DATA, print_table, timed
from benchmarks.protocols import dotted
from mesa_vision import Frame, load
from mesa_vision.process import prepare_process


def row(features):
    """The two counters take turns, so that both meet the same state of the processor."""
    seconds, streams = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, 'model')
        for only in ['--label', 'chair'], []:
            options = ['-o', path, '--features', features, *only]
            seconds.append(cost(['count', 'train', DATA / 'robot_views/train', *options]).seconds)
            streams.append(load(path).model_.stream())
    frames = [Frame.of(each.frame.left()) for each in dotted('robot_views/test')]
    times = [[timed(lambda s=s, f=f: s.update(f))[0] for s in streams] for f in frames]
    one, four = (1000 * statistics.median(each) for each in zip(*times))
    counting = f'{one:.1f} ms, {four:.1f} ms ({four / one:.2f}×)'
    return features, '{:.0f} s, {:.0f} s'.format(*seconds), counting


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--features', nargs='+', default=['forest', 'dinov2', 'cnn'])
    prepare_process()
    header = ['Features', 'Training: one class, four', 'One frame of 640×480: one class, four']
    print_table(header, map(row, parser.parse_args().features))
