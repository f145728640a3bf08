"""Whether intervals hold on ordinary frames, and whether harmed frames are told from them."""

import argparse

import cv2
import numpy as np

from benchmarks.measure import print_table
from benchmarks.photographs import counted, error, exposed, held_back, trained

SETS = ['crowds', 'pears', 'rebar', 'mall', 'vgg', 'mbm']
HARMED_IMAGES = 6


def harms(name):
    """Give each way of harming a frame. One from another set holds none of the right objects."""
    random = np.random.default_rng(0)
    others = (next(held_back(other, 1))[0] for other in 2 * SETS if other != name)
    return {
        'very dark': exposed(0.08),
        'saturated': exposed(4),
        'blurred': lambda i, dots: (cv2.GaussianBlur(i, (0, 0), i.shape[1] / 100), dots),
        'noisy': lambda i, dots: (np.clip(random.normal(i, 40), 0, 255).astype(np.uint8), dots),
        'inverted': lambda i, dots: (255 - i, dots),
        'upside down': lambda i, dots: (i[::-1], dots),
        'another set': lambda i, dots: (cv2.resize(next(others), i.shape[1::-1]), dots[:0]),
    }


def holds(result):
    return result['low'] <= result['truth'] <= result['high']


def rows(names):
    everything = []
    for name in names:
        results = counted(name)
        ok = [each for each in results if each['status'] == 'ok']
        harmed = {t: counted(name, t, harm, HARMED_IMAGES) for t, harm in harms(name).items()}
        fooled = {t: [r['status'] == 'ok' and not holds(r) for r in rs] for t, rs in harmed.items()}
        everything += ok
        yield (
            name,
            f'{len(ok) / len(results):.0%}',
            f'{np.mean([holds(each) for each in ok]):.0%}',
            f'{np.mean([each["high"] - each["low"] for each in ok]) / error(ok):.1f}',
            f'{trained(name)[0].validation_["mae"] / error(results):.2f}',
            f'{np.concatenate(list(fooled.values())).mean():.0%}',
            ', '.join(title for title, each in fooled.items() if any(each)),
        )
    yield 'All', '', f'{np.mean([holds(each) for each in everything]):.0%}', '', '', '', ''


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--sets', nargs='+', choices=SETS, default=SETS)
    header = ['Data', '`ok`', 'Truth inside', 'Width / error', 'Printed / error', 'Fooled', 'By']
    print_table(header, rows(parser.parse_args().sets))


if __name__ == '__main__':
    main()
