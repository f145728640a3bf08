"""What the `place` commands do."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.cli.arguments import jobs_of, shared_path
from mesa_vision.cli.output import write_rows
from mesa_vision.data.outputs import check_outputs, write_json
from mesa_vision.data.tables import stamp_text
from mesa_vision.errors import InputError
from mesa_vision.places.decision import UNKNOWN_PRIOR, Answer, Rewards
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.data.sequences.sequence import LabelledFrame
    from mesa_vision.places.model import Evidence, PlaceModel

    Source = Callable[[], Iterator[LabelledFrame]]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Result:
    """Both tasks' answers for a frame, without its pixels."""

    name: str
    stamp_ns: int | None
    truth: str | None
    answers: tuple[Answer, Answer]
    readable: bool


def train(args: argparse.Namespace) -> None:
    """Train and save a model."""
    inputs = [*args.sequences, *(args.validation or ()), Path(args.features)]
    tables = [*(args.labels or ()), *(args.validation_labels or ())]
    check_outputs([args.output], inputs=inputs + tables)

    from mesa_vision.places.training import train_places

    taught = _labelled(args, args.sequences, args.labels, '--labels')
    checked = _labelled(args, args.validation or [], args.validation_labels, '--validation-labels')
    model = train_places(
        [source() for source in taught],
        [source() for source in checked],
        features=args.features,
        rewards=Rewards(**args.rewards or {}),
        unknown_prior=UNKNOWN_PRIOR if args.unknown_prior is None else args.unknown_prior,
        jobs=jobs_of(args),
    )
    model.training['data'] = [path.resolve().name for path in args.sequences]
    model.save(args.output)
    print(f'{args.output}: learned {", ".join(model.categories)}')
    print(
        '{accuracy:.1%} of {held_out_views} held-out views are nearest their own category'.format(
            **model.validation
        )
    )


def predict(args: argparse.Namespace) -> int:
    """Print or write a table of answers."""
    check_outputs([args.csv, args.run_file], inputs=[args.model, *args.sequences])
    model, problems, labels = _load(args), Problems(), []
    sources = [_source(args, path) for path in args.sequences]

    def rows() -> Iterator[list[Any]]:
        for result in _results(args, model, sources, problems):
            answer = result.answers[args.temporal]
            if args.run_file:
                labels.append(answer.label)
            confidence = round(answer.confidence, 4) if result.readable else None
            yield [result.name, stamp_text(result.stamp_ns), answer.label, confidence]

    # A run that reads no frame must not replace an earlier table.
    first, rest = [], rows()
    for row in rest:
        first.append(row)
        if row[-1] is not None:
            write_rows(args.csv, ('image', 'stamp', 'label', 'confidence'), chain(first, rest))
            _write_run(args.run_file, labels)
            break
    return problems.status


def evaluate(args: argparse.Namespace) -> int:
    """Score both tasks."""
    inputs = [args.model, *args.sequences, *(args.labels or ())]
    check_outputs([args.json, args.run_file], [args.report], inputs)

    from mesa_vision.evaluation.places import describe_scores, score_places

    model, problems = _load(args), Problems()
    sources = _labelled(args, args.sequences, args.labels, '--labels')
    results = list(_results(args, model, sources, problems))
    if not any(result.readable for result in results):
        return problems.status
    truths = [result.truth for result in results]
    if unlabelled := truths.count(None):
        logger.info('%d of %d frames have no label, and are not scored', unlabelled, len(truths))
    stamps = [None if result.stamp_ns is None else result.stamp_ns / 1e9 for result in results]
    tasks = {f'task{n + 1}': [result.answers[n] for result in results] for n in range(2)}
    scores = {task: score_places(model.categories, truths, tasks[task], stamps) for task in tasks}

    if args.json:
        write_json(args.json, scores)
    _write_run(args.run_file, (result.answers[args.temporal].label for result in results))
    if args.report:
        from mesa_vision.reports.places import write_place_report

        page = write_place_report(
            args.report,
            title=f'{args.model} on {", ".join(map(str, args.sequences))}',
            categories=model.categories,
            truths=truths,
            scores=scores,
            frames=(visit.frame for source in sources for visit in source()),
            **tasks,
        )
        logger.info('wrote %s', page)
    print(describe_scores(scores))
    return problems.status


def _load(args: argparse.Namespace) -> PlaceModel:
    from mesa_vision.places.model import PlaceModel

    model = PlaceModel.load(args.model)
    model.rewards = replace(model.rewards, **args.rewards or {})
    if args.unknown_prior is not None:
        model.unknown_prior = args.unknown_prior
    return model


def _source(args: argparse.Namespace, path: Path, **labels: Any) -> Source:
    from mesa_vision.data.sequences.sequence import read_sequence

    if not path.exists():
        raise InputError(f'{path}: no such file or folder')
    path = shared_path(args, path)
    return partial(read_sequence, path, left=args.left, right=args.right, **labels)


def _labelled(
    args: argparse.Namespace, paths: list[Path], tables: list[Path] | None, option: str
) -> list[Source]:
    """Give the tables to the sequences or, where there are fewer, to those that are not folders."""
    from mesa_vision.data.bags.bag import is_bag

    tables = list(tables or ())
    takers = [len(tables) == len(paths) or is_bag(path) or not path.is_dir() for path in paths]
    if tables and len(tables) != sum(takers):
        raise InputError(f'give one {option} for each bag: {len(tables)} for {sum(takers)}')
    sources = []
    for path, takes in zip(paths, takers):
        table = tables.pop(0) if takes and tables else None
        topic = args.label_topic if takes and not table else None
        source = _source(args, path, labels=table, label_topic=topic)
        if not (table or topic) and (takes or not any(visit.category for visit in source())):
            fixes = (
                f'give {option} FILE (start,end,category) or --label-topic TOPIC'
                if takes
                else 'add labels.csv (image,category), or sort them into a folder per category'
            )
            raise InputError(f'{path}: its frames have no labels: {fixes}')
        sources.append(source)
    return sources


def _results(
    args: argparse.Namespace, model: PlaceModel, sources: list[Source], problems: Problems
) -> Iterator[_Result]:
    """Look at frames side by side, then filter each sequence in order."""
    from mesa_vision.places.model import Evidence
    from mesa_vision.progress import progress

    visits = (numbered for source in sources for numbered in enumerate(source()))
    tracker = model.tracker()
    looks = jobs_of(args).map(partial(_look, model), visits)
    for index, visit, evidence in progress(looks, 'classifying'):
        frame, readable = visit.frame, not isinstance(evidence, str)
        if isinstance(evidence, str):
            problems.report(evidence)
            evidence = Evidence()
        elif evidence.problem:
            logger.warning('%s: using the other camera', evidence.problem)
        if index == 0:
            tracker.reset()
        answers = model.answer(evidence), tracker.update(evidence, frame.stamp)
        if not readable:  # Not even a forced answer.
            answers = replace(answers[0], label=''), replace(answers[1], label='')
        yield _Result(frame.name, frame.stamp_ns, visit.category, answers, readable)


def _look(
    model: PlaceModel, numbered: tuple[int, LabelledFrame]
) -> tuple[int, LabelledFrame, Evidence | str]:
    index, visit = numbered
    light = replace(visit, frame=replace(visit.frame, left=None, right=None))
    try:
        return index, light, model.evidence(visit.frame)
    except InputError as error:
        return index, light, str(error)


def _write_run(path: Path | None, labels: Iterable[str]) -> None:
    from mesa_vision.data.atomic import atomic_write

    if path:
        with atomic_write(path, 'w') as file:
            for number, label in enumerate(labels, 1):
                print(f'{number} {label}'.rstrip(), file=file)
