"""Scoring a model on a recording."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from freshbeam import files
from freshbeam.conventions import NONE, IntArray, PathLike
from freshbeam.data.columns import Columns
from freshbeam.data.leaks import refuse_learnt
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.evaluation.baselines import baselines
from freshbeam.evaluation.metrics import likely_set, summarise
from freshbeam.evaluation.outcome import SLOTS_MARK, Outcome, write_slots
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.evaluation.results import Result, Results
from freshbeam.evaluation.warnings import warn_of_misfit
from freshbeam.models.blank import LEARNABLE, blank
from freshbeam.models.model import Model
from freshbeam.sensing.budget import parse_budgets
from freshbeam.sensing.spec import NOMINAL_SLOT

AGE_EDGES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 100, np.inf)


def evaluate(
    model: PathLike | Model,
    data: PathLike | Recording,
    budget: Any = None,
    *,
    policy: str | None = None,
    probes: float = 0,
    link: bool = False,
    max_probes: int | None = None,
    report_step: float = 0.0,
    report_delay: int = 0,
    ahead: int | str | Iterable[int] = 0,
    learn: bool = False,
    search: str | None = None,
    seed: int | None = None,
    noise: float = 0.0,
    on: str = "test",
    slots: PathLike | None = None,
    overwrite: bool = False,
    columns: Columns = None,
    device: str | None = None,
    sensor: Any = None,
    beams: int | None = None,
) -> Results:
    """The metrics at each budget and `ahead`. `slots` names a CSV to write with a row per slot.

    Budget, policy and seed default to those of the training; for anytime, accumulated at 0.1.
    The model "blank" starts from nothing and learns, with this `sensor` and these `beams`.
    """
    recording = load(data, columns=columns)
    if isinstance(model, str) and model == "blank":
        model = _blank_for(recording, sensor, beams)
    elif sensor is not None or beams is not None:
        raise UserError("sensor and beams are only for the model blank. Others know their own.")
    model = Model.load(model)
    budgets = parse_budgets(model.trained_under("budget") if budget is None else budget)
    options = {"policy": policy, "probes": probes, "search": search, "seed": seed, "link": link}
    how = Conditions(
        **model.usual_options(options | {"max_probes": max_probes, "learn": learn or None}),
        noise=noise,
        report_step=report_step,
        report_delay=report_delay,
        ahead=_slots_ahead(ahead),
    )
    if slots is not None:
        files.check_output(slots, overwrite, [model, recording], SLOTS_MARK)
    recording = recording.matched(model.spec)
    rows = scored_rows(model, recording, on)
    outcomes = replay(model, recording, budgets, how, rows, device)
    if slots is not None:
        with files.atomic(slots) as path, path.open("w", encoding="utf-8", newline="") as file:
            write_slots(file, recording, outcomes)
    results = [describe(model, recording, outcome, how) for outcome in outcomes]
    warn_of_misfit(model, recording, outcomes, results)
    return Results(cast(list[Result], results))


def scored_rows(model: Model, recording: Recording, on: str) -> IntArray:
    """The rows of this part; refuses test rows that the model has learnt from."""
    if not model.record:
        raise UserError(
            "A network's export does not know its training slots, so it cannot be scored. Give "
            "the model that it was made from."
        )
    recording.require_labels()
    rows = recording.rows(on, model.split_of(recording))
    if (recording.labels[rows] == NONE).all():
        raise UserError(f"No {on} slot of {recording.name} has a label. Try on='all' (--on all).")
    if on == "test":
        refuse_learnt(model.record, recording, [*model.spec.sensors], rows)
    return rows


def _blank_for(recording: Recording, sensor: Any, beams: int | None) -> Model:
    recording.require_labels()
    sensor = sensor or next((name for name in LEARNABLE if name in recording.sensors), "gps")
    codebook = recording.with_beams(beams).codebook
    return blank(codebook, sensor, recording.slot_seconds or NOMINAL_SLOT)


def _slots_ahead(ahead: Any) -> tuple[int, ...]:
    if isinstance(ahead, str):
        ahead = [int(word) if word.strip().isdecimal() else word for word in ahead.split(",")]
    return tuple(dict.fromkeys(ahead if isinstance(ahead, Iterable) else [ahead]))


def describe(
    model: Model, recording: Recording, outcome: Outcome, how: Conditions, by_age: bool = True
) -> dict[str, Any]:
    """One entry of `evaluate`'s results."""
    rows = outcome.rows
    scored = recording.labels[rows] != NONE
    result: dict[str, Any] = {"budget": outcome.budget.value, "policy": how.policy}
    result["ahead"] = outcome.ahead
    result |= summarise(recording, rows, outcome.ranking, outcome.served)
    result |= {
        "sensing_rate": float(outcome.sensed.any(1).mean()),
        "probes": float(np.mean([len(beams) for beams in outcome.probed])),
        "missed": int(outcome.missed.sum()),
        "stale": float(outcome.stale.mean()),
        "unscored": int((~scored).sum()),
        "sensing_rates": dict(
            zip(model.spec.sensors, outcome.sensed.mean(0).tolist(), strict=True)
        ),
    }
    if scored.any():
        result |= likely_set(outcome.probabilities[scored], recording.labels[rows[scored]])
    result["baselines"] = baselines(recording, outcome, model.record["beam_counts"])
    return result | ({"by_age": _by_age(recording, outcome)} if by_age else {})


def _by_age(recording: Recording, outcome: Outcome) -> list[dict[str, Any]]:
    rows, entries = outcome.rows, []
    groups = np.digitize(np.floor(outcome.age + 0.5), AGE_EDGES)  # a real clock jitters
    for group in np.unique(groups[recording.labels[rows] != NONE]).tolist():
        these = groups == group
        low, high = AGE_EDGES[group - 1], AGE_EDGES[group] - 1
        age = f"{low}+" if high == np.inf else f"{low}" if low == high else f"{low}-{high}"
        metrics = summarise(recording, rows[these], outcome.ranking[these], outcome.served[these])
        entries.append({"age": age if group else "none", **metrics})
    return entries
