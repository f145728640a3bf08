"""Classify all the frames of several sequences, so that a bad one costs only its own result."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.places.model import Evidence, PlaceModel
from mesa_vision.places.stream import PlaceResult
from mesa_vision.progress import progress
from mesa_vision.workflows.problems import Problems

log = logging.getLogger(__name__)

RUN_KIND = 'a run file'


@dataclass(frozen=True)
class Classified:
    """A frame's result, without its pixels."""

    sequence: int
    """The index of the frame's sequence."""
    name: str
    unique_name: str
    """With its subfolder, where the sequence has those."""
    stamp_ns: int | None
    truth: str | None
    result: PlaceResult
    readable: bool


def classify(
    model: PlaceModel, sequences: Sequence[Iterable[LabelledFrame]], jobs: Jobs, problems: Problems
) -> Iterator[Classified]:
    """Embed frames in parallel, and stream each sequence in order. Every frame gets a result."""
    frames = ((number, frame) for number, each in enumerate(sequences) for frame in each)
    stream, present = model.stream(), 0
    embedded = jobs.map(partial(_embed, model), frames)
    for number, labelled, evidence in progress(embedded, 'classifying'):
        if not evidence.readable:
            problems.report(evidence.problem)
        elif evidence.problem:
            log.warning('%s: using the other camera', evidence.problem)
        if number != present:
            stream.reset()
            present = number
        frame = labelled.frame
        result, truth = stream.advance(evidence, frame.stamp_ns), labelled.category
        names = frame.name, labelled.name
        yield Classified(number, *names, frame.stamp_ns, truth, result, evidence.readable)


def _embed(
    model: PlaceModel, numbered: tuple[int, LabelledFrame]
) -> tuple[int, LabelledFrame, Evidence]:
    number, labelled = numbered
    try:
        evidence = model.evidence(labelled.frame)
    except InputError as error:
        evidence = Evidence(problem=str(error), readable=False)
    return number, labelled.without_pixels(), evidence


def load_model(path: Path, rewards: Mapping[str, float], unknown_prior: float | None) -> PlaceModel:
    """Open a model, and override the stored rewards and prior with those given."""
    model = PlaceModel.load(path)
    model.rewards = replace(model.rewards, **rewards)
    if unknown_prior is not None:
        model.unknown_prior = unknown_prior
    return model


def write_run_file(path: Path, frames: Iterable[Classified], temporal: bool) -> None:
    """Write the contest's format: a line of `frame-number label` for each frame, from 1."""
    with atomic_write(path, 'w', kind=RUN_KIND) as file:
        for number, frame in enumerate(frames, 1):
            print(f'{number} {frame.result.answer(temporal).label}'.rstrip(), file=file)
