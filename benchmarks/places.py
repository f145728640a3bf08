"""Place classification: the contest's scores on public data, and the time for one view.

python -m benchmarks.places [tower] [scene15] [speed]
"""

import argparse
import os
import statistics
from functools import cache, partial

import cv2
import numpy as np

from benchmarks.measure import DATA, print_table, timed
from mesa_vision.backbones import dinov2
from mesa_vision.camera.frame import Frame
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.evaluation.places import score_places
from mesa_vision.jobs import Jobs
from mesa_vision.places.backbones import Graph, embed, make_backbone
from mesa_vision.places.decision import Rewards
from mesa_vision.places.model import embed_views
from mesa_vision.places.training import train_places


@cache
def visits(name):
    return list(read_sequence(DATA / name))


@cache
def embedded(name, features):
    """A test set is embedded once for all the models that share a backbone."""
    backbone = make_backbone(features)

    def look(visit):
        return embed_views(lambda view: embed(backbone, view()), visit.frame)[0]

    return list(Jobs().map(look, visits(name)))


def score(model, name, *, temporal=False):
    evidence = map(model.weigh, embedded(name, model.features))
    stamps = [visit.frame.stamp for visit in visits(name)]
    answers = (
        map(model.tracker().update, evidence, stamps) if temporal else map(model.answer, evidence)
    )
    truths = [visit.category for visit in visits(name)]
    return score_places(model.categories, truths, list(answers), stamps)


def tower():
    train, validation = visits('tower/train'), visits('tower/validation')

    def row(name, features, *sequences):
        model = train_places(*sequences, features=features)
        first, second = score(model, 'tower/test'), score(model, 'tower/test', temporal=True)
        shares = ['{share:.3f} ({score} of {max_score})'.format(**task) for task in (first, second)]
        delay = '{mean_seconds:.1f} s, {missed} of {changes} missed'.format(**second['delay'])
        return features, name, *shares, f'{first["unknown_auroc"]:.3f}', delay

    runs = [
        ('train', 'dinov2', [train]),
        ('train, calibrated with validation', 'dinov2', [train], [validation]),
        ('train and validation', 'dinov2', [train, validation]),
        ('train', 'sift', [train]),
    ]
    header = 'Features', 'Trained on', 'tower/test, task 1', 'Task 2', 'Unknown AUROC'
    print_table((*header, 'Delay in task 2'), (row(*run) for run in runs))


def scene15():
    train = visits('scene15/train')

    def row(features):
        model = train_places([train], features=features)
        default = score(model, 'scene15/test')
        model.unknown_prior, model.rewards = 0, Rewards(no_answer=-1)
        forced = score(model, 'scene15/test')
        accuracies = [f'{s["parts"]["right"] / s["frames"]:.1%}' for s in (forced, default)]
        others = ([visit for visit in train if visit.category != c] for c in model.categories)
        results = [score(train_places([v], features=features), 'scene15/test') for v in others]
        means = [np.mean([r[key] for r in results]) for key in ('share', 'unknown_auroc')]
        return features, *accuracies, *(f'{mean:.3f}' for mean in means)

    header = 'Features', 'scene15/test, accuracy when made to name a class', 'Right by default'
    header += 'Each class left out: mean share of the best score', 'Mean unknown AUROC'
    print_table(header, map(row, ('dinov2', 'sift')))


def speed():
    model = train_places([visits('tower/train')])
    images = [
        cv2.resize(visit.frame.left(), (1360, 1024)) for visit in visits('tower/validation')[::20]
    ]

    import torch
    from transformers import AutoImageProcessor, AutoModel

    prepare = AutoImageProcessor.from_pretrained(dinov2.REPOSITORY, revision=dinov2.REVISION)
    network = AutoModel.from_pretrained(dinov2.REPOSITORY, revision=dinov2.REVISION)

    def ours(image):
        return model.answer(model.evidence(Frame.of(image)))

    @torch.inference_mode()
    def peer(image):
        return network(**prepare(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), return_tensors='pt'))

    def median_seconds(look):
        return statistics.median(timed(partial(look, image))[0] for image in images)

    def row(threads):
        cv2.setNumThreads(threads)
        torch.set_num_threads(threads)
        model.backbone = Graph(model.backbone.network.graph, threads)
        rounds = [(median_seconds(ours), median_seconds(peer)) for _ in range(7)]
        fast, slow = np.median(rounds, axis=0)
        return threads, f'{fast * 1e3:.1f} ms', f'{slow * 1e3:.0f} ms', f'{slow / fast:.1f}×'

    header = 'Threads', 'One 1360×1024 view, pixels to answer', 'transformers + PyTorch', 'Ratio'
    print_table(header, map(row, sorted({1, len(os.sched_getaffinity(0))})))


PARTS = {'tower': tower, 'scene15': scene15, 'speed': speed}

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('parts', nargs='*', metavar='PART', help=f'any of {", ".join(PARTS)}')
    parts = parser.parse_args().parts or PARTS
    if set(parts) - set(PARTS):
        parser.error(f'the parts are {", ".join(PARTS)}')
    for part in parts:
        PARTS[part]()
