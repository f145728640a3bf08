"""The Robot Vision contest's score, and what explains it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np

from mesa_vision.data.sequences.categories import category_key, is_name, near_miss
from mesa_vision.errors import InputError
from mesa_vision.places.chain import PERIOD
from mesa_vision.places.decision import UNKNOWN, Answer, Rewards

CONTEST = Rewards()


def expected_labels(truths: Sequence[str | None], categories: Sequence[str]) -> list[str | None]:
    """The right answers: a category as the model spells it, 'unknown', or None if unlabelled."""
    names = {category_key(name): name for name in categories}
    return [names.get(category_key(truth), UNKNOWN) if truth else None for truth in truths]


def outcome(expected: str, label: str) -> str:
    """The name of the reward that an answer earns."""
    if not label:
        return 'no_answer'
    return ('right' if label == expected else 'wrong') + ('_unknown' if label == UNKNOWN else '')


def score_places(
    categories: Sequence[str],
    truths: Sequence[str | None],
    answers: Sequence[Answer],
    stamps: Sequence[float | None] | None = None,
) -> dict[str, Any]:
    """Score one task by the contest's rules, whichever rewards chose the answers.

    Frames without a true label are left out. `confusion[truth][answer]` counts frames.
    """
    times = [None] * len(truths) if stamps is None else stamps
    frames = [
        (expected, answer, index * PERIOD if time is None else time)
        for index, (expected, answer, time) in enumerate(
            zip(expected_labels(truths, categories), answers, times, strict=True)
        )
        if expected is not None
    ]
    if not frames:
        raise InputError('no frame has a label, so there is nothing to score')
    pairs = Counter((expected, answer.label) for expected, answer, _ in frames)
    rewards = asdict(CONTEST)
    parts = dict.fromkeys(rewards, 0)
    for pair, count in pairs.items():
        parts[outcome(*pair)] += count
    score = round(sum(rewards[name] * count for name, count in parts.items()))
    best = round(sum(rewards[outcome(expected, expected)] for expected, _, _ in frames))
    return {
        'score': score,
        'max_score': best,
        'share': score / best,
        'frames': len(frames),
        'parts': parts,
        'confusion': {
            truth: {label: pairs[truth, label] for label in (*categories, UNKNOWN, '')}
            for truth in (*categories, UNKNOWN)
        },
        'unknown_auroc': _auroc(
            [answer.probabilities[-1] for expected, answer, _ in frames if expected == UNKNOWN],
            [answer.probabilities[-1] for expected, answer, _ in frames if expected != UNKNOWN],
        ),
        'delay': _delay(frames),
        'untaught': _untaught(truths, categories),
    }


def describe_scores(scores: Mapping[str, Mapping[str, Any]]) -> str:
    """The scores of each task side by side, then their confusion matrices, as text."""

    def figure(value: float | None, digits: int) -> str:
        return '-' if value is None else f'{value:.{digits}f}'

    columns = {
        task: {
            'score': result['score'],
            'best possible': result['max_score'],
            'share': figure(result['share'], 3),
            **{
                f'{name.replace("_", " ")} ({reward:+g})': result['parts'][name]
                for name, reward in asdict(CONTEST).items()
            },
            'unknown AUROC': figure(result['unknown_auroc'], 3),
            'delay (s)': figure(result['delay']['mean_seconds'], 1),
            'rooms missed': '{missed} of {changes}'.format(**result['delay']),
        }
        for task, result in scores.items()
    }
    names = next(iter(columns.values()))
    tables = [[['', *columns], *([name, *(c[name] for c in columns.values())] for name in names)]]
    for task, result in scores.items():
        confusion = result['confusion']
        header = [f'{task}: truth \\ answer', *confusion, 'none']
        tables.append([header, *([truth, *row.values()] for truth, row in confusion.items())])
    untaught = [
        f'{name if is_name(name) else ascii(name)} ({each["frames"]} frames'
        + (f'; was {each["near_miss"]} meant?)' if each['near_miss'] else ')')
        for name, each in next(iter(scores.values()))['untaught'].items()
    ]
    notes = [f'not taught, so scored as unknown: {", ".join(untaught)}'] if untaught else []
    return '\n\n'.join([*map(_aligned, tables), *notes])


def _untaught(truths: Sequence[str | None], categories: Sequence[str]) -> dict[str, Any]:
    """The labels that the model does not know, each with a category that it may misspell."""
    known = {UNKNOWN, *map(category_key, categories)}
    return {
        name: {'frames': frames, 'near_miss': near_miss(name, categories)}
        for name, frames in Counter(filter(None, truths)).items()
        if category_key(name) not in known
    }


def _aligned(rows: list[list[Any]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    return '\n'.join(
        '  '.join([row[0].ljust(widths[0]), *map(str.rjust, map(str, row[1:]), widths[1:])])
        for row in rows
    )


def _auroc(unknown: list[float], known: list[float]) -> float | None:
    """The chance that an unknown frame looks more unknown than a known one; ties count half."""
    if not unknown or not known:
        return None
    below = [np.searchsorted(np.sort(known), unknown, side) for side in ('left', 'right')]
    return float(np.mean(below) / len(known))


def _delay(frames: list[tuple[str, Answer, float]]) -> dict[str, Any]:
    """The seconds from each change of category to the first right answer, if one came."""
    stays = [list(stay) for _, stay in groupby(frames, key=lambda frame: frame[0])][1:]
    delays = []
    for stay in stays:
        right = [index for index, (truth, answer, _) in enumerate(stay) if answer.label == truth]
        if right:
            steps = np.diff([time for _, _, time in stay[: right[0] + 1]])
            delays.append(float(np.maximum(steps, 0).sum()))
    return {
        'changes': len(stays),
        'missed': len(stays) - len(delays),
        'mean_seconds': float(np.mean(delays)) if delays else None,
    }
