"""From recordings and settings to a saved model."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import __version__, files
from freshbeam.conventions import NONE, IntArray, PathLike
from freshbeam.core.codebook import Codebook
from freshbeam.data import leaks
from freshbeam.data.columns import Columns
from freshbeam.data.inputs import Inputs, fingerprint
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError, naming_missing_library, option
from freshbeam.models.model import Body, Model
from freshbeam.models.recipe import Recipe
from freshbeam.sensing.sensors import SENSORS, Box, Camera, Gps, Position, Sensor
from freshbeam.sensing.spec import NOMINAL_SLOT, Spec
from freshbeam.settings import Settings
from freshbeam.training.anytime import INSTEAD, Anytime, fit_tracker
from freshbeam.training.checkpoint import Checkpoint
from freshbeam.training.plugins import user_sources
from freshbeam.training.recipes import get_recipe, settings_of
from freshbeam.training.task import Task, TrainingSet

log = logging.getLogger(__name__)


@naming_missing_library()
def train(
    data: PathLike | Recording | Sequence[PathLike | Recording],
    out: PathLike | None = None,
    *,
    teacher: PathLike | Model | None = None,
    init: PathLike | Model | None = None,
    device: str | None = None,
    overwrite: bool = False,
    columns: Columns = None,
    **settings: Any,
) -> Model:
    """Train a model on one recording or several. `settings` are those of the recipe.

    With `out` the model is saved there, and an interrupted call resumes when it is repeated.
    """
    wanted = settings_of(settings)
    recordings = load_each(data, columns)
    teacher, init = (None if model is None else Model.load(model) for model in (teacher, init))
    inputs = [*recordings, teacher, init]
    if out is not None:
        files.check_output(out, overwrite, inputs)
    wanted = complete(wanted, recordings[0], teacher is not None)
    resume = None if out is None else Path(out)
    with fit(recordings, [wanted], teacher, init, device, resume) as (model,):
        if out is not None:
            files.check_output(out, overwrite, inputs)  # another training may have finished
            model.save(out)
    return model


def load_each(data: Any, columns: Columns) -> list[Recording]:
    """The recordings, from one or a list."""
    several = data if isinstance(data, list | tuple) else [data]
    if not several:
        raise UserError("No recording was given. Give a scenario folder or its index CSV.")
    return [load(each, columns=columns) for each in several]


def complete(
    settings: Settings, recording: Recording, taught: bool, recipe: Recipe | None = None
) -> Settings:
    """Fill in what was left out, from the data and the recipe."""
    recipe = recipe or get_recipe(settings.recipe)
    _require_beams(recording, recipe)
    if settings.sensor is None:
        settings = replace(settings, sensor=recording.default_sensor)
        log.info("Using the sensor %s. Give sensor (--sensor) for another.", settings.sensor)
    for sensor in settings.sensors:
        recording.present(sensor)
    ordered = ",".join(sensor for sensor in SENSORS if sensor in settings.sensors)
    return recipe.complete(replace(settings, sensor=ordered), taught)


@contextmanager
def fit(
    recordings: list[Recording],
    targets: list[Settings],
    teacher: Model | None = None,
    init: Model | None = None,
    device: str | None = None,
    resume: Path | None = None,
    interval: float = 0,
) -> Iterator[list[Model]]:
    """Train once, and yield a model for each target. Their checkpoint goes when the block ends."""
    settings = targets[0]
    recipe = get_recipe(settings.recipe)
    if init and isinstance(recipe, Anytime):
        raise UserError(f"The anytime recipe takes no init. {INSTEAD}")
    spec, sets = prepare(recordings, settings)
    recordings = [each.inputs.recording for each in sets]
    record: dict[str, Any] = {
        "data": [
            {"name": r.name, "fingerprint": fingerprint(r, settings.sensors), "seen": its.end}
            for r, its in zip(recordings, sets, strict=True)
        ],
        "learnt": [
            leaks.remember(r, np.arange(its.train[0], its.end), settings.sensors)
            for r, its in zip(recordings, sets, strict=True)
        ],
    }
    for role, other in (("teacher", teacher), ("init", init)):
        if other:
            _check_compatible(role, other, spec, recordings, settings)
            record[role] = other.checksum
            record["learnt"] += _learnt_by(other, recordings)
    if resume:
        content = [each["fingerprint"] for each in record["data"]]
        key = files.digest(
            [target.given() for target in targets],
            [content, record.get("teacher"), record.get("init")],
            [user_sources(settings.given()), __version__],
        )
        resume = resume.with_name(f"{resume.name}.{key[:8]}.resume")
    task = Task(spec, targets, sets, teacher, Checkpoint(resume, interval))
    bodies: list[Body]
    if isinstance(recipe, Anytime):
        bodies = [fit_tracker(task, device)]
    else:
        from freshbeam.training.networks import fit_network

        bodies = [*fit_network(recipe, task, init, device)]
    record["beam_counts"] = task.beam_counts.tolist()
    yield [Model(body, spec, target, record) for body, target in zip(bodies, targets, strict=True)]
    task.checkpoint.remove()


def prepare(recordings: list[Recording], settings: Settings) -> tuple[Spec, list[TrainingSet]]:
    """Split each recording, and fit the sensors' scaling to the training slots."""
    recipe = get_recipe(settings.recipe)
    for recording in recordings:
        _require_beams(recording, recipe)
        recording.require_order()
    recordings = _on_one_codebook(recordings, settings.beams)
    rows = [_labelled_rows(recording, settings, recipe) for recording in recordings]
    spec = _spec(recipe, settings, recordings, [train for train, _ in rows])
    return spec, [
        TrainingSet(Inputs(r, spec), *its) for r, its in zip(recordings, rows, strict=True)
    ]


def _labels(recording: Recording, recipe: Recipe) -> IntArray:
    """A network needs sweeps or labels. The tracker also learns from a few beams a slot."""
    return recording.strongest if isinstance(recipe, Anytime) else recording.labels


def _require_beams(recording: Recording, recipe: Recipe) -> None:
    if (_labels(recording, recipe) == NONE).all():
        recording.require_labels()


def _on_one_codebook(recordings: list[Recording], beams: int | None) -> list[Recording]:
    known = [recording for recording in recordings if recording.codebook_known]
    if known:
        first = known[0].with_beams(beams)
        whose = f"{first.name} has"
        return [recording.on_codebook(first.codebook, whose) for recording in recordings]
    codebook = Codebook.spanning(beam for each in recordings for beam in each.codebook.all_ids)
    if beams and beams > len(codebook):
        codebook = Codebook.counted(beams, codebook.all_ids[0])
    # The count stays as unknown as it was, so that each keeps its fingerprint.
    placed = [replace(each.on_codebook(codebook), codebook_known=False) for each in recordings]
    return [recording.with_beams(beams) for recording in placed]


def _labelled_rows(
    recording: Recording, settings: Settings, recipe: Recipe
) -> tuple[IntArray, IntArray]:
    train, validation = (recording.rows(part, settings.split) for part in ("train", "validation"))
    if settings.train_passes:
        borders = np.flatnonzero(recording.new_pass[: len(train) + 1])
        if settings.train_passes >= len(borders):
            raise UserError(
                f"{recording.name} has {len(borders) - 1} whole passes in its training slots. "
                "Give train_passes (--train-passes) at most that."
            )
        train = train[borders[-settings.train_passes - 1] : borders[-1]]
    labels = _labels(recording, recipe)
    train, validation = (rows[labels[rows] != NONE] for rows in (train, validation))
    if not len(train) or not len(validation):
        raise UserError(
            f"{recording.name} has no labelled {'validation' if len(train) else 'training'} slot. "
            "Give another split (--split), or see what is missing with `freshbeam inspect`."
        )
    return train, validation


def _spec(recipe: Recipe, settings: Any, recordings: list[Recording], rows: list[IntArray]) -> Spec:
    sensors: dict[str, Sensor] = {}
    rows = [np.arange(train[0], train[-1] + 1) for train in rows]  # a sweep may have no fix
    periods = {}
    for name in settings.sensors:
        kind = SENSORS[name]
        if kind is Box and isinstance(recipe, Anytime):  # which of them is the user, it finds out
            sensors[name] = Box()
            continue
        seen = [train[r.present(name)[train]] for r, train in zip(recordings, rows, strict=True)]
        if not all(map(len, seen)):
            raise UserError(
                f"A recording has no {name} observation in its training slots. Give another "
                "split (--split) or sensor (--sensor); `freshbeam inspect` shows what is missing."
            )
        if issubclass(kind, Gps | Position):
            periods[name] = max(
                r.period(name) * (r.slot_seconds or NOMINAL_SLOT) for r in recordings
            )
        if issubclass(kind, Camera):
            sensors[name] = recipe.camera(kind, settings)
        else:
            values = [r.observations[name][its] for r, its in zip(recordings, seen, strict=True)]
            sensors[name] = kind.fit(values)
    seconds = next((r.slot_seconds for r in recordings if r.slot_seconds), None)
    window = getattr(settings, "window", 1)
    return Spec(sensors, recordings[0].codebook, seconds, window, recipe.within_pass, periods)


def _check_compatible(
    role: str, other: Model, spec: Spec, recordings: list[Recording], settings: Settings
) -> None:
    if other.body.kind != "network":
        raise UserError(f"{option(role)} must be a model of the paper recipe, or of your own.")
    theirs, ours = (f"{','.join(s.sensors)} and {s.codebook}" for s in (other.spec, spec))
    if theirs != ours or other.spec.codebook != spec.codebook:
        raise UserError(
            f"{option(role)} is a model for {theirs}, but this training is for {ours}. Give the "
            "same sensor (--sensor) and beams (--beams)."
        )
    for recording in recordings:
        first_test = recording.rows("test", settings.split)[0]
        arguments = (other.record, recording, settings.sensors)
        leaked = leaks.learnt_slots(*arguments)[first_test:].any()
        if leaked or leaks.seen_of_same(*arguments) > first_test:
            raise UserError(
                f"{option(role)} has learnt from slots of {recording.name} that this "
                "training keeps for testing. Give both the same recording and split (--split)."
            )


def _learnt_by(other: Model, recordings: list[Recording]) -> list[dict[str, Any]]:
    """What a teacher or init has learnt from; of a format-1 model, what can be found here."""
    if "learnt" in other.record:
        return other.record["learnt"]
    sensors = [*other.spec.sensors]
    rows = [np.flatnonzero(leaks.learnt_slots(other.record, r, sensors)) for r in recordings]
    return [leaks.remember(r, its, sensors) for r, its in zip(recordings, rows, strict=True)]
