"""What the model saves a user who labels, with the true labels standing in for that user."""

import argparse
import shutil
import time

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from benchmarks.measure import DATA, OUT, print_table, remembered, timed
from benchmarks.protocols import dotted
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import QuickLearner
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.images import picture_folder
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.labelling.cuts import Scan
from mesa_vision.labelling.pick import Impression, appearance, best_next
from mesa_vision.labelling.suggest import suggest_dots
from mesa_vision.workflows.count_train import train_from_files
from mesa_vision.workflows.problems import Problems

RADII = {'pears': 15, 'robot_views': 64}
"""How far from an object's centre, in pixels, a ring still lies on it."""
PICKED, POOL = 8, 24
SUGGESTED = 8


def train_and_test(name):
    if name == 'mall':
        return dotted(name)[:800:20], dotted(name)[800::5]
    return dotted(f'{name}/train'), dotted(f'{name}/test')


def mean_error(counts, images):
    return float(np.abs(np.subtract(counts, [len(image.dots) for image in images])).mean())


def count(model, image):
    return model.stream().update(image.frame)


def corrections(name, model, image):
    """A click removes each ring that is on no object, and adds each dot that is missing."""
    rings, dots = np.reshape([(p.x, p.y) for p in count(model, image).points], (-1, 2)), image.dots
    # The ends of bars touch, so their radius is half of their spacing.
    radius = RADII.get(name) or np.median(KDTree(dots).query(dots, 2)[0][:, 1]) / 2
    on_object = cdist(rings, dots) <= radius
    hits = on_object[linear_sum_assignment(on_object, maximize=True)].sum()
    return int(len(rings) + len(dots) - 2 * hits)


def clicks(args):
    """Each of frames 9 to 16 is proposed by the model that has learnt from all before it.

    Those frames hold too few chairs, so the model of all 16 proposes for the test frames.
    """

    def row(name):
        label = 'chair' if name == 'robot_views' else None
        images, learner = read_dotted(DATA / name / 'train', label=label)[:16], QuickLearner()
        model, trials = learner.learn(images[: 15 if label else 8]), []
        for number in range(16 if label else 9, 17):
            trials.append((corrections(name, model, images[number - 1]), images[number - 1]))
            seconds, model = timed(lambda n=number: learner.learn(images[:n]))
        if label:
            test = read_dotted(DATA / name / 'test', label=label)
            trials = [(corrections(name, model, image), image) for image in test]
        needed, dots = np.sum([(each, len(image.dots)) for each, image in trials], axis=0)
        return name, dots, needed, f'{needed / dots:.0%}', f'{seconds:.1f}'

    header = ['Data', 'Dots', 'Clicks to correct', 'Share', 'Learning from 16 frames, s']
    print_table(header, map(row, args.sets or ['pears', 'robot_views', 'rebar']))


def picked_by_model(pool):
    """As the page picks: the model learns again after each frame."""
    looks, learner = [appearance(image.frame) for image in pool], QuickLearner()
    candidates, picked = dict(enumerate(map(Impression, looks))), []
    for _ in range(PICKED):
        if any(len(pool[k].dots) for k in picked):
            model = learner.learn([pool[k] for k in picked])
            counts = [count(model, image) for image in pool]
            candidates = dict(enumerate(map(Impression.counted, looks, counts)))
        waiting = {k: each for k, each in candidates.items() if each and k not in picked}
        picked.append(best_next(waiting, [candidates[k] for k in picked if candidates[k]]))
    return [pool[k] for k in picked]


def picking(args):
    """Each draw takes a pool of training images, from which both ways choose."""

    def trial(name, draw):
        train, test = train_and_test(name)
        pool = [train[k] for k in np.random.default_rng(draw).permutation(len(train))[:POOL]]
        learner = QuickLearner()

        def score(images):
            model = learner.learn(images)
            error = mean_error([count(model, image).total for image in test], test)
            return error, sum(len(image.dots) for image in images)

        at_random = [score(pool[start : start + PICKED]) for start in range(0, POOL, PICKED)]
        return [*score(picked_by_model(pool)), *np.mean(at_random, axis=0)]

    def row(name):
        trials = [
            remembered('labelling', f'picking-{name}-{draw}', lambda d=draw: trial(name, d))
            for draw in range(args.draws)
        ]
        picked, picked_dots, random, random_dots = np.mean(trials, axis=0)
        return name, f'{picked:.2f}', f'{random:.2f}', f'{picked_dots:.0f}', f'{random_dots:.0f}'

    header = ['Data', 'Error, picked', 'Error, random', 'Dots, picked', 'Dots, random']
    print_table(header, map(row, args.sets or ['crowds', 'pears', 'rebar', 'mall']))


def suggested_folder(name, images):
    folder = OUT / 'labelling' / f'suggested-{name}'
    if len(list(folder.glob('*.csv'))) < len(images):
        folder.mkdir(parents=True, exist_ok=True)
        for image in images:
            shutil.copy(picture_folder(image.frame.source) / image.frame.name, folder)
        suggest_dots(folder, 'person', folder, confidence=0.5, problems=Problems())
    return folder


def suggest(args):
    """The counter never sees a true dot. The constant guesses are means over the same frames."""

    def row(name):
        train, test = train_and_test(name)
        images = train[:: len(train) // SUGGESTED]
        folder = suggested_folder(name, images)
        found, true = ([len(i.dots) for i in some] for some in (read_dotted(folder), images))
        model = train_from_files(
            [folder], folder.with_suffix('.model'), Settings(features='dinov2')
        )
        counts = [count(model, image).total for image in test]
        errors = [mean_error(guess, test) for guess in (counts, np.mean(found), np.mean(true))]
        return name, len(images), sum(found), sum(true), *(f'{error:.1f}' for error in errors)

    header = ['Data', 'Frames', 'Suggested dots', 'True dots', 'Error of the counter']
    header += ['Constant from suggested dots', 'Constant from true dots']
    print_table(header, map(row, args.sets or ['mall', 'crowds']))


def cuts(_):
    """A change of category is found if a proposed cut lies within two frames of it."""
    frames = list(read_sequence(DATA / 'tower' / 'test'))
    changes = [k for k in range(1, len(frames)) if frames[k].category != frames[k - 1].category]
    scan = Scan([each.frame for each in frames], None)
    scan.start()
    while scan.cuts is None:
        time.sleep(0.1)
    found = (np.abs(np.subtract.outer(changes, scan.cuts)).min(axis=1) <= 2).sum()
    row = 'tower/test', len(frames), len(changes), found, len(scan.cuts)
    print_table(['Data', 'Frames', 'Changes of room', 'Found', 'Cuts proposed'], [row])


def main():
    parts = {part.__name__: part for part in (clicks, picking, suggest, cuts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--parts', nargs='+', choices=parts, default=list(parts))
    parser.add_argument('--sets', nargs='+', help='for all parts but cuts')
    parser.add_argument('--draws', type=int, default=3)
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args)


if __name__ == '__main__':
    main()
