"""Whether harmed frames are told from ordinary ones, and what each check and correction adds."""

import argparse
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.measure import print_table
from benchmarks.photographs import (
    MALL_CHANGES,
    SETS,
    Counter,
    error,
    exposed,
    held_back,
    holds,
    share,
    zoomed,
)
from mesa_vision.counting.encoders.base import BURNT_OUT, GREY
from mesa_vision.counting.trust.familiarity import CHECKS

HARMED_IMAGES = 6


def covered(part):
    """Hide the top of a picture behind something grey, which the sensor's noise still lies on."""

    def harm(image, dots):
        top = image[: int(part * len(image))]
        grey = np.random.default_rng(0).normal(110, 1.5, top.shape).astype(np.uint8)
        return np.vstack([grey, image[len(top) :]]), dots

    return harm


def smeared(image, dots):
    half = image.shape[1] // 2
    return np.hstack([cv2.GaussianBlur(image, (0, 0), half / 50)[:, :half], image[:, half:]]), dots


def tinted(share):
    factors = np.array([1 + share, 1, 1 - share])
    return lambda image, dots: (np.clip(image * factors, 0, 255).astype(np.uint8), dots)


def harms(name):
    """Give each way of harming a frame. One from another set holds none of the right objects."""
    random = np.random.default_rng(0)
    unrelated = ['pears', 'rebar', 'mbm', 'vgg'] * 2
    others = (held_back(other, 1)[0].frame.left() for other in unrelated if other != name)
    return {
        'very dark': exposed(0.08),
        'saturated': exposed(4),
        'blurred': lambda i, dots: (cv2.GaussianBlur(i, (0, 0), i.shape[1] / 100), dots),
        'noisy': lambda i, dots: (np.clip(random.normal(i, 40), 0, 255).astype(np.uint8), dots),
        'inverted': lambda i, dots: (255 - i, dots),
        'upside down': lambda i, dots: (i[::-1], dots),
        'another set': lambda i, dots: (cv2.resize(next(others), i.shape[1::-1]), dots[:0]),
        'a quarter covered': covered(0.25),
        'half covered': covered(0.5),
        'half smeared': smeared,
        'a little closer': zoomed(1.15),
        'much closer': zoomed(2.5),
        'much farther': zoomed(0.4),
        'shaken': lambda i, dots: (cv2.blur(i, (i.shape[1] // 40, 1)), dots),
        'tinted': tinted(0.35),
        'a little overexposed': exposed(1.3),
    }


def harmed(counter):
    return {t: counter.counted(t, harm, HARMED_IMAGES) for t, harm in harms(counter.name).items()}


def fools(result):
    return result['status'] == 'ok' and not holds(result)


def set_rows(counters):
    for counter in counters:
        results, by_harm = counter.counted(), harmed(counter)
        yield (
            counter.name,
            share(each['status'] == 'ok' for each in results),
            share(holds(each) for each in results if each['status'] == 'ok'),
            share(fools(each) for results in by_harm.values() for each in results),
            ', '.join(f'{t} {n}' for t, each in by_harm.items() if (n := sum(map(fools, each)))),
        )


def check_rows(counters):
    """Count the frames that each check alone calls unfamiliar: harmed and wrong, and ordinary."""
    caught, refused = dict.fromkeys(CHECKS, 0), dict.fromkeys(CHECKS, 0)
    for counter in counters:
        judge = counter.trained()[0].familiarity.judge
        wrong = [r for results in harmed(counter).values() for r in results if not holds(r)]
        for tally, results in (caught, wrong), (refused, counter.counted()):
            for each in results:
                failed = [k for k, value in each['measures'].items() if judge({k: value})[1]]
                if len(failed) == 1:
                    tally[failed[0]] += 1
    return [(name, caught[name], refused[name]) for name in CHECKS]


def without_preparing(part):
    return lambda model: replace(model, preparation=replace(model.preparation, **{part: None}))


def without_variant(name):
    return lambda m: replace(m, variants={k: v for k, v in m.variants.items() if k != name})


def at_one_scale(model):
    """Take no second look, and every size as the usual view at another resolution."""
    return replace(model, texture=None, familiarity=None)


def grey(image, dots):
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), dots


def quarter(image, dots):
    half = np.array(image.shape[1::-1]) // 2
    return image[: half[1], : half[0]], dots[(dots < half - 0.5).all(axis=1)]


def correction_rows():
    """Count changed frames with each correction, and again without it."""
    mall, cells, marrow = Counter('mall'), Counter('vgg'), Counter('mbm', 'forest')
    for correction, ablated, counter, title, change in [
        ('Exposure', without_preparing('exposure'), cells, 'gain 0.6', exposed(0.6)),
        ('Exposure', without_preparing('exposure'), mall, 'gain 0.25', exposed(0.25)),
        ('White balance', without_preparing('balance'), marrow, 'a cast of 10%', tinted(0.1)),
        ('Overexposed variant', without_variant(BURNT_OUT), cells, 'gain 1.25', exposed(1.25)),
        ('Grey variant', without_variant(GREY), marrow, 'grey', grey),
        ('Texture', at_one_scale, cells, 'a quarter cut out', quarter),
        ('Second look', at_one_scale, mall, 'a quarter cut out', quarter),
        ('Second look', at_one_scale, mall, 'zoom 0.6', MALL_CHANGES['zoom 0.6']),
        ('Second look', at_one_scale, mall, 'zoom 1.6', MALL_CHANGES['zoom 1.6']),
    ]:
        with_it = counter.counted(f'{title}, 20', change, 20)
        without = counter.counted(f'{title}, without {correction}', change, 20, ablated)
        yield correction, counter.key, title, f'{error(with_it):.2f}', f'{error(without):.2f}'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--sets', nargs='+', choices=SETS, default=list(SETS))
    parser.add_argument('--features', default='')
    args = parser.parse_args()
    counters = [Counter(name, args.features) for name in args.sets]
    print_table(['Data', '`ok`', 'Of those, truth inside', 'Fooled', 'By'], set_rows(counters))
    print_table(['Check', 'Wrong counts it alone stops', 'Ordinary frames'], check_rows(counters))
    print_table(['Correction', 'Counter', 'Frames', 'With', 'Without'], correction_rows())


if __name__ == '__main__':
    main()
