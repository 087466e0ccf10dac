"""Telling the user when a score says more of a mix-up than of the model."""

import logging
from typing import Any

import numpy as np

from freshbeam.data.inputs import Inputs
from freshbeam.data.recording import Recording
from freshbeam.evaluation.outcome import Outcome
from freshbeam.models.learnt import Learnt
from freshbeam.models.model import Model
from freshbeam.sensing.track import STRETCH
from freshbeam.tracking.alarm import Alarm, examine
from freshbeam.tracking.site import site_of

log = logging.getLogger(__name__)

LOOKED_AT = 12  # stretches, evenly spread


def warn_of_misfit(
    model: Model, recording: Recording, outcomes: list[Outcome], results: list[dict[str, Any]]
) -> None:
    if all(o.missed.any() and o.missed.sum() == o.sensed.any(1).sum() for o in outcomes):
        log.warning(
            "A sensor gave nothing usable in any sensed slot: its files are absent or "
            "unreadable, or its GPS fixes are far from the model's site. `freshbeam inspect` tells."
        )
    elif (alarm := _alarm(model, recording, outcomes[0])).ringing:
        why = (
            f"It seems that {alarm.reason}."
            if alarm.reason
            else "The array or a sensor may have moved."
        )
        log.warning("The model is stale: %s no longer fits its site. %s", recording.name, why)
    elif all(r["sensing_rate"] and r["top1"] is not None and _below_baselines(r) for r in results):
        log.warning(
            "The model does worse than both baselines, so it may be stale: is %s of another site "
            "or codebook, or has the array or a sensor moved?",
            recording.name,
        )


def _below_baselines(result: dict[str, Any]) -> bool:
    return all(result["dba"] < baseline["dba"] for baseline in result["baselines"].values())


def _alarm(model: Model, recording: Recording, outcome: Outcome) -> Alarm:
    """The predictor's own alarm, but shown the recording's labels. It stops when it rings."""
    alarm, inputs = Alarm(stretches=4), Inputs(recording, model.spec, absent_ok=True)
    if isinstance(model.body, Learnt):
        rows = np.arange(outcome.rows[0], outcome.rows[-1] + 1)
        into_pass = rows - recording.pass_start[rows]
        stretches = [s for s in np.split(rows, np.flatnonzero(into_pass % STRETCH == 0)) if len(s)]
        for stretch in stretches[:: len(stretches) // LOOKED_AT + 1]:
            survey = inputs.survey(stretch, outcome.encoded)
            site = site_of(
                model.body.sites, fixes.numbers if (fixes := survey.sightings.get("gps")) else None
            )
            alarm.note(examine(site, survey, bool(inputs.new_pass[stretch[0]])))
            if alarm.ringing:
                break
    return alarm
