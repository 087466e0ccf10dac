"""Playing a recording to a model under sensing budgets."""

from dataclasses import dataclass

import numpy as np

from freshbeam.conventions import NONE, RANKS, IntArray
from freshbeam.data.inputs import Inputs
from freshbeam.data.recording import Recording
from freshbeam.data.untaken import Untaken
from freshbeam.errors import Rejected, UserError
from freshbeam.evaluation.outcome import Journal, Outcome
from freshbeam.models import forward
from freshbeam.models.model import Model
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.loop import Track, rank


@dataclass(frozen=True)
class Conditions:
    """How a recording is played, besides the budget."""

    policy: str = "accumulated"
    probes: int = 0
    search: str | None = None
    seed: int = 0
    noise: float = 0.0


def replay(
    model: Model, recording: Recording, budgets: list[Budget], how: Conditions, rows: IntArray
) -> list[Outcome]:
    """Each budget's outcome in `rows`. One schedule runs from the recording's first slot."""
    tracks = [Track(model, b, how.policy, how.probes, how.search, how.seed) for b in budgets]
    recording.check_playable(budgets, tracks[0].search is not None)
    if not 0 <= how.noise < np.inf:
        raise UserError(f"--noise is {how.noise}. Give a number from 0.")
    inputs = Inputs(recording, model.spec, absent_ok=True)
    if how.noise:
        for prepared in inputs.prepared.values():
            prepared.disturb(how.noise, how.seed)
    if any(track.search or track.watched for track in tracks):
        return _slot_by_slot(model, inputs, budgets, tracks, rows)
    return _all_at_once(model, inputs, budgets, how, rows)


def _all_at_once(
    model: Model, inputs: Inputs, budgets: list[Budget], how: Conditions, rows: IntArray
) -> list[Outcome]:
    """With no feedback the schedule is known beforehand, and the head takes all slots together."""
    schedules = [inputs.under(b, how.policy, how.seed, int(rows[-1]) + 1) for b in budgets]
    every = forward.logits(model.network, inputs, schedules, rows).softmax(-1).cpu().numpy()
    outcomes = []
    for budget, seen, probabilities in zip(budgets, schedules, every, strict=True):
        sensed, newest = seen.sensed[rows], seen.ages[rows, :, 0]
        held = seen.rows[:, :, 0]
        renewed = (held != NONE) & (np.diff(held, axis=0, prepend=NONE) != 0)
        missed = (sensed & ~renewed[rows]).any(1)
        age = np.where(newest == NONE, newest.max(1, keepdims=True), newest).min(1)
        ranking = rank(probabilities)[:, :RANKS]
        probed: list[list[int]] = [[]] * len(rows)
        answers = (probabilities, ranking, probed, ranking[:, 0])
        earlier = np.flatnonzero(seen.sensed[: rows[0]].any(1))
        outcomes.append(Outcome(budget, rows, sensed, missed, age, *answers, earlier))
    return outcomes


def _slot_by_slot(
    model: Model, inputs: Inputs, budgets: list[Budget], tracks: list[Track], rows: IntArray
) -> list[Outcome]:
    end = int(rows[-1]) + 1
    # Any slot may be sensed, so all are encoded, once; a track is handed only those it asks for.
    encoded = {}
    for encoder, name in zip(model.network.encoders, model.spec.sensors, strict=True):
        if prepared := inputs.prepared.get(name):
            usable = np.flatnonzero(prepared.delivered(np.ones(end, bool)))
            table = forward.encode(encoder, prepared.values, usable, model.device).cpu().numpy()
            encoded[name] = dict(zip(usable.tolist(), table, strict=False))
    outcomes = []
    for budget, track in zip(budgets, tracks, strict=True):
        journal, reports = Journal(inputs.recording, budget), Untaken(inputs.recording)
        for row, now in enumerate(inputs.clock[:end].tolist()):
            if inputs.new_pass[row]:
                track.new_pass()
            track.advance(now)
            asked, missed = track.sense, False
            for name in asked:
                report = reports.take(name, row)
                try:
                    feature, mark = encoded[name][report], inputs.prepared[name].marks[report]
                    track.observe(name, feature, now - inputs.captured[name][report], mark)
                except (KeyError, Rejected):
                    missed = True
            journal.note(track, row, asked, missed, track.choose())
        outcomes.append(journal.outcome().within(rows))
    return outcomes
