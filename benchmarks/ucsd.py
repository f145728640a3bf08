"""Table 2 of Lempitsky and Zisserman (2010), on your own copy of the UCSD pedestrian set.

FOLDER holds, at any depth, the first ten clips as vidf1_33_00?_f???.png, their dots as
vidf1_33_00?_frame_full.mat, vidf1_33_roi_mainwalkway.mat and vidf1_33_dmap3.mat.
"""

import argparse
import hashlib
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table, remembered
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted, read_dotted
from mesa_vision.data.maps import read_map, read_mask
from mesa_vision.errors import InputError

FRAMES = 2000
CHUNKS = [range(first, first + 400) for first in range(1, FRAMES, 400)]
# Each split is a range of frames, numbered from 1, and the step between its dotted frames.
# All the frames outside the range are for testing.
SCENARIOS = {
    'maximal': [(range(600, 1401), 5)],
    'downscale': [(range(1205, 1601), 5)],
    'upscale': [(range(805, 1101), 5)],
    'minimal': [(range(640, 1361), 80)],
    'dense': [(chunk, 5) for chunk in CHUNKS],
    'sparse': [(chunk, 40) for chunk in CHUNKS],
}
PAPER = dict(zip(SCENARIOS, ('1.70', '1.28', '1.59', '2.02', '1.78 ± 0.39', '2.06 ± 0.59')))


def gather(folder, links):
    """Return the frames, the mask and the weights, by linking the files into one folder."""
    for pattern in 'vidf1_33_00?_f???.png', 'vidf1_33_00?_frame_full.mat':
        for name, path in {path.name: path for path in folder.rglob(pattern)}.items():
            (links / name).symlink_to(path.resolve())
    maps = [next(folder.rglob(f'vidf1_33_{n}.mat'), None) for n in ('roi_mainwalkway', 'dmap3')]
    if len(list(links.iterdir())) != FRAMES + 10 or None in maps:
        raise InputError(f'{folder}: some of the files that --help lists are missing')
    return read_dotted(links), read_mask(maps[0]), read_map(maps[1])


def split(span, step):
    """Return the numbers of the frames to fit on and, one in five, to validate on."""
    dotted = span[::step]
    validation = set(dotted[2::5])
    return set(dotted) - validation, validation


def split_error(frames, mask, weights, span, step):
    """Train on one split and return the mean absolute error outside its range."""
    fit, validation = (
        [Dotted(frames[n - 1].frame, frames[n - 1].dots if n in chosen else None) for n in span]
        for chosen in split(span, step)
    )
    settings = Settings('forest', video=True, sigma=4, validate_by='mesa')
    model = train_counter([fit], [validation], settings, roi=mask, perspective=weights)
    stream, errors = model.stream(), []
    for number, each in enumerate(frames, 1):
        count = stream.update(each.frame).total
        if number not in span:
            errors.append(abs(count - model.truth(each.dots, mask.shape[::-1])[1]))
    return float(np.mean(errors))


def rows(folder, scenarios):
    """Yield each scenario's row of the table."""
    copy = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:8]
    with tempfile.TemporaryDirectory() as links:
        data = gather(folder, Path(links))
        for name in scenarios:
            errors = [
                remembered('ucsd', f'{copy}-{name}-{index}', partial(split_error, *data, *each))
                for index, each in enumerate(SCENARIOS[name])
            ]
            spread = f' ± {np.std(errors):.2f}' if len(errors) > 1 else ''
            yield name, f'{np.mean(errors):.2f}{spread}', PAPER[name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path, metavar='FOLDER')
    parser.add_argument('--scenarios', nargs='+', choices=SCENARIOS, default=list(SCENARIOS))
    args = parser.parse_args()
    try:
        print_table(['Scenario', 'Mean absolute error', 'Paper'], rows(args.folder, args.scenarios))
    except InputError as error:
        parser.error(str(error))


if __name__ == '__main__':
    main()
