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
        'unknown_auroc': _unknown_auroc(frames),
        'delay': _delay(frames),
        'untaught': _untaught(truths, categories),
    }


def describe_scores(scores: Mapping[str, Mapping[str, Any]]) -> str:
    """The scores of each task side by side, then their confusion matrices, as text."""
    columns = [_figures(result) for result in scores.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    parts = [_aligned([['', *scores], *rows])]
    for task, result in scores.items():
        confusion = result['confusion']
        header = [f'{task}: truth \\ answer', *confusion, 'none']
        rows = [[truth, *answers.values()] for truth, answers in confusion.items()]
        parts.append(_aligned([header, *rows]))
    untaught = [
        f'{name if is_name(name) else ascii(name)} ({each["frames"]} frames'
        + (f'; was {each["near_miss"]} meant?)' if each['near_miss'] else ')')
        for name, each in next(iter(scores.values()))['untaught'].items()
    ]
    if untaught:
        parts.append(f'not taught, so scored as unknown: {", ".join(untaught)}')
    return '\n\n'.join(parts)


def _figures(result: Mapping[str, Any]) -> dict[str, Any]:
    """One task's column of the table, by the name of each line."""

    def rounded(value: float | None, digits: int) -> str:
        return '-' if value is None else f'{value:.{digits}f}'

    outcomes = {
        f'{name.replace("_", " ")} ({reward:+g})': result['parts'][name]
        for name, reward in asdict(CONTEST).items()
    }
    return {
        'score': result['score'],
        'best possible': result['max_score'],
        'share': rounded(result['share'], 3),
        **outcomes,
        'unknown AUROC': rounded(result['unknown_auroc'], 3),
        'delay (s)': rounded(result['delay']['mean_seconds'], 1),
        'rooms missed': '{missed} of {changes}'.format(**result['delay']),
    }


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


def _unknown_auroc(frames: list[tuple[str, Answer, float]]) -> float | None:
    """The chance that an unknown frame looks more unknown than a known one, if there are both."""
    from sklearn.metrics import roc_auc_score

    unknown = [expected == UNKNOWN for expected, _, _ in frames]
    if len(set(unknown)) < 2:
        return None
    return float(roc_auc_score(unknown, [answer.probabilities[-1] for _, answer, _ in frames]))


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
