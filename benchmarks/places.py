"""Place classification: the contest's scores on public data, and the time for one view.

python -m benchmarks.places [tower] [floors] [scene15] [speed] [training]
"""

import argparse
from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmarks.measure import DATA, print_table, timed
from benchmarks.places_speed import speed
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.evaluation.places import score_places
from mesa_vision.jobs import Jobs
from mesa_vision.places.backbones import encode_views, make_backbone
from mesa_vision.places.decision import Rewards
from mesa_vision.places.encoding import CachedBackbone
from mesa_vision.places.training import train_places
from mesa_vision.workflows.place_evaluate import score_results
from mesa_vision.workflows.place_predict import Classified


@cache
def sequence(name):
    return list(read_sequence(DATA / name))


@cache
def embedded(name, features):
    """A test set is embedded once for all the models that share a backbone."""
    backbone = CachedBackbone(make_backbone(features))
    return list(Jobs().map(lambda each: encode_views(backbone, each.frame)[0], sequence(name)))


def score(model, name):
    stream, frames = model.stream(), []
    for labelled, views in zip(sequence(name), embedded(name, model.features)):
        stamp_ns = labelled.frame.stamp_ns
        result = stream.advance(model.weigh(views), stamp_ns)
        frames.append(Classified(0, labelled, result))
    return score_results(model.categories, frames)


def tower():
    train, validation = sequence('tower/train'), sequence('tower/validation')

    def row(name, features, *sequences):
        model = train_places(*sequences, features=features)
        first, second, visits = score(model, 'tower/test').values()
        shares = ['{share:.3f} ({score} of {max_score})'.format(**task) for task in (first, second)]
        delay = '{mean_seconds:.1f} s, {missed} of {changes} missed'.format(**second['delay'])
        found = '{found} for {stays}, {frames_right:.1%}'.format(**visits)
        live = '{announced}, {median_delay_seconds:.1f} s late'.format(**visits)
        return features, name, *shares, f'{first["unknown_auroc"]:.3f}', delay, found, live

    runs = [
        ('train', 'dinov2', [train]),
        ('train, calibrated with validation', 'dinov2', [train], [validation]),
        ('train and validation', 'dinov2', [train, validation]),
        ('train', 'sift', [train]),
    ]
    header = 'Features', 'Trained on', 'tower/test, task 1', 'Task 2', 'Unknown AUROC'
    header += 'Delay in task 2', 'Visits, frames right', 'Live visits'
    print_table(header, (row(*run) for run in runs))


def floors():
    """The settings were chosen on splits like these: no frame of tower/test is used."""
    frames = sequence('tower/train') + sequence('tower/validation')
    views = embedded('tower/train', 'dinov2') + embedded('tower/validation', 'dinov2')

    def trial(taught, left_out, step):
        def on_taught_floor(frame):
            return int(frame.area[1:3]) in taught and frame.category != 'Classroom'

        lesson = [f for f in frames if on_taught_floor(f) and f.category != left_out]
        model = train_places([[replace(frame, area=None) for frame in lesson[::step]]])
        others = [(f, model.weigh(v)) for f, v in zip(frames, views) if not on_taught_floor(f)]
        stream = model.stream()
        results = [stream.advance(evidence, f.frame.stamp_ns) for f, evidence in others]
        truths = [frame.category for frame, _ in others]
        first = score_places(model.categories, truths, [result.alone for result in results])
        known = [row for truth, row in first['confusion'].items() if truth != 'unknown']
        false = sum(row['unknown'] for row in known) / sum(sum(row.values()) for row in known)
        unknown = first['confusion']['unknown']
        second = score_places(model.categories, truths, results)['share']
        found = unknown['unknown'] / sum(unknown.values())
        return first['share'], second, first['unknown_auroc'], found, false

    def row(name, choices, left_out='Classroom', step=1):
        trials = [trial(taught, left_out, step) for taught in choices]
        *figures, found, false = np.mean(trials, axis=0)
        return name, left_out, *(f'{x:.3f}' for x in figures), f'{found:.0%}', f'{false:.1%}'

    six = [range(3, 9), range(6, 12)]
    runs = [
        ('3 to 8', six[:1]),
        ('6 to 11', six[1:]),
        ('4 and 5', [[4, 5]]),
        ('10', [[10]]),
        ('Each two neighbours', [[floor, floor + 1] for floor in range(3, 11)]),
        ('Each one alone', [[floor] for floor in range(3, 12)]),
        ('3 to 8, or 6 to 11, every fourth frame', six, 'Classroom', 4),
        ('3 to 8, or 6 to 11', six, 'Stairs'),
        ('3 to 8, or 6 to 11', six, 'Elevator'),
    ]
    header = 'Floors taught', 'Not taught', 'Task 1 on the others', 'Task 2', 'Unknown AUROC'
    header += 'Untaught rooms called unknown', 'Known rooms called unknown'
    print_table(header, (row(*run) for run in runs))


def training():
    """The same frames under more and more labels, with their embeddings already cached."""
    frames = sequence('tower/train') + sequence('tower/validation')
    train_places([frames])

    def row(count):
        stays = [replace(f, category=f'room {n // 5 % count}') for n, f in enumerate(frames)]
        return count, f'{timed(partial(train_places, [stays]))[0]:.1f} s'

    print_table(('Categories', 'Training on 1,000 frames'), map(row, (5, 100)))


def scene15():
    train = sequence('scene15/train')

    def row(features):
        model = train_places([train], features=features)
        default = score(model, 'scene15/test')['task1']
        model.unknown_prior, model.rewards = 0, Rewards(no_answer=-1)
        forced = score(model, 'scene15/test')['task1']
        accuracies = [f'{s["parts"]["right"] / s["frames"]:.1%}' for s in (forced, default)]
        others = ([visit for visit in train if visit.category != c] for c in model.categories)
        results = [
            score(train_places([v], features=features), 'scene15/test')['task1'] for v in others
        ]
        means = [np.mean([r[key] for r in results]) for key in ('share', 'unknown_auroc')]
        return features, *accuracies, *(f'{mean:.3f}' for mean in means)

    header = 'Features', 'scene15/test, accuracy when made to name a class', 'Right by default'
    header += 'Each class left out: mean share of the best score', 'Mean unknown AUROC'
    print_table(header, map(row, ('dinov2', 'sift')))


PARTS = {'tower': tower, 'floors': floors, 'scene15': scene15, 'speed': speed, 'training': training}

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('parts', nargs='*', metavar='PART', help=f'any of {", ".join(PARTS)}')
    parts = parser.parse_args().parts or PARTS
    if set(parts) - set(PARTS):
        parser.error(f'the parts are {", ".join(PARTS)}')
    for part in parts:
        PARTS[part]()
