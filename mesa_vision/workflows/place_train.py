"""Learn kinds of room from labelled sequences, or add to a model, and save it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from mesa_vision.data.outputs import check_outputs
from mesa_vision.jobs import Jobs
from mesa_vision.places.decision import UNKNOWN_PRIOR, Rewards
from mesa_vision.places.model import PlaceModel
from mesa_vision.places.training import add_places, check_addable, train_places
from mesa_vision.workflows.place_predict import load_model
from mesa_vision.workflows.place_sources import Source, input_files


def train_from_files(
    sources: Sequence[Source],
    validation: Sequence[Source],
    output: Path,
    jobs: Jobs,
    *,
    features: str,
    rewards: Mapping[str, float],
    unknown_prior: float | None,
) -> PlaceModel:
    """Train and save a model. Rewards and a prior that are not given keep their defaults."""
    check_outputs([(output, 'places')], inputs=input_files([*sources, *validation]))
    model = train_places(
        sources,
        validation,
        features=features,
        rewards=Rewards(**rewards),
        unknown_prior=UNKNOWN_PRIOR if unknown_prior is None else unknown_prior,
        jobs=jobs,
    )
    model.training['data'] = _names(sources)
    model.save(output)
    return model


def add_from_files(
    model_file: Path,
    sources: Sequence[Source],
    validation: Sequence[Source],
    output: Path,
    jobs: Jobs,
    *,
    rewards: Mapping[str, float],
    unknown_prior: float | None,
) -> PlaceModel:
    """Teach a model more, and save it. The output may be the model's own file."""
    check_outputs([(output, 'places')], inputs=input_files([*sources, *validation]))
    earlier = load_model(model_file, rewards, unknown_prior)
    check_addable(earlier, str(model_file))
    model = add_places(earlier, sources, validation, jobs=jobs)
    model.training['data'] = [*earlier.training.get('data', []), *_names(sources)]
    model.save(output)
    return model


def _names(sources: Sequence[Source]) -> list[str]:
    return [source.path.resolve().name for source in sources]
