"""Scoring a model on a recording."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from freshbeam import files
from freshbeam.conventions import NONE, PathLike
from freshbeam.data.columns import Columns
from freshbeam.data.leaks import refuse_learnt
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.evaluation.baselines import baselines
from freshbeam.evaluation.metrics import likely_set, summarise
from freshbeam.evaluation.outcome import SLOTS_MARK, Outcome, write_slots
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.models.model import Model, choose_device, place
from freshbeam.sensing.budget import parse_budgets
from freshbeam.sensing.feedback import warn_without_feedback

log = logging.getLogger(__name__)

AGE_EDGES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 100, np.inf)


def evaluate(
    model: PathLike | Model,
    data: PathLike | Recording,
    budget: Any = None,
    *,
    policy: str | None = None,
    probes: int = 0,
    search: str | None = None,
    seed: int | None = None,
    noise: float = 0.0,
    on: str = "test",
    slots: PathLike | None = None,
    overwrite: bool = False,
    columns: Columns = None,
    device: str | None = None,
) -> list[dict[str, Any]]:
    """The metrics at each budget. `slots` names a CSV to write with a row per slot.

    Budget, policy and seed default to those of the training; for anytime, accumulated at 0.1.
    """
    model = Model.load(model)
    trained = model.settings
    budgets = parse_budgets((trained.budget or 0.1) if budget is None else budget)
    seed = trained.seed if seed is None else seed
    how = Conditions(policy or trained.policy or "accumulated", probes, search, seed, noise)
    recording = load(data, columns=columns)
    if slots is not None:
        files.check_output(slots, overwrite, [model, recording], SLOTS_MARK)
    recording = recording.matched(model.spec)
    recording.require_labels()
    warn_without_feedback(search, model.spec, probes)
    rows = recording.rows(on, model.split_of(recording))
    if (recording.labels[rows] == NONE).all():
        raise UserError(f"No {on} slot of {recording.name} has a label. Try --on all.")
    if on == "test":
        refuse_learnt(model.record, recording, [*model.spec.sensors], rows)
    home = model.device
    try:
        model = replace(model, network=place(model.network, choose_device(device)))
        outcomes = replay(model, recording, budgets, how, rows)
    finally:
        place(model.network, home)
    if slots is not None:
        with files.atomic(slots) as path, path.open("w", encoding="utf-8", newline="") as file:
            write_slots(file, recording, outcomes)
    results = [describe(model, recording, outcome, how) for outcome in outcomes]
    if all(o.missed.any() and o.missed.sum() == o.sensed.any(1).sum() for o in outcomes):
        log.warning(
            "A sensor gave nothing usable in any sensed slot: its files are absent or "
            "unreadable, or its GPS fixes are far from the model's site. `freshbeam inspect` tells."
        )
    return results


def describe(
    model: Model, recording: Recording, outcome: Outcome, how: Conditions
) -> dict[str, Any]:
    """One entry of `evaluate`'s results."""
    rows = outcome.rows
    scored = recording.labels[rows] != NONE
    result: dict[str, Any] = {"budget": outcome.budget.value, "policy": how.policy}
    result |= summarise(recording, rows, outcome.ranking, outcome.served)
    result |= {
        "sensing_rate": float(outcome.sensed.any(1).mean()),
        "probes": float(np.mean([len(beams) for beams in outcome.probed])),
        "missed": int(outcome.missed.sum()),
        "unscored": int((~scored).sum()),
        "sensing_rates": dict(
            zip(model.spec.sensors, outcome.sensed.mean(0).tolist(), strict=True)
        ),
    }
    if scored.any():
        result |= likely_set(outcome.probabilities[scored], recording.labels[rows[scored]])
    result["baselines"] = baselines(recording, outcome, model.record["beam_counts"])
    result["by_age"] = []
    groups = np.digitize(np.floor(outcome.age + 0.5), AGE_EDGES)  # a real clock jitters
    for group in np.unique(groups[scored]).tolist():
        these = groups == group
        low, high = AGE_EDGES[group - 1], AGE_EDGES[group] - 1
        age = f"{low}+" if high == np.inf else f"{low}" if low == high else f"{low}-{high}"
        metrics = summarise(recording, rows[these], outcome.ranking[these], outcome.served[these])
        result["by_age"].append({"age": age if group else "none", **metrics})
    return result
