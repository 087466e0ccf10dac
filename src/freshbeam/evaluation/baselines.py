"""Predictors without a model, to hold a model against."""

from typing import Any

import numpy as np

from freshbeam.conventions import NONE, RANKS
from freshbeam.core.estimator import rank
from freshbeam.data.recording import Recording
from freshbeam.evaluation.metrics import summarise
from freshbeam.evaluation.outcome import Outcome


def baselines(
    recording: Recording, outcome: Outcome, beam_counts: list[int]
) -> dict[str, dict[str, Any]]:
    """The training slots' most frequent beams, and the last known best when last sensed."""
    rows = outcome.rows
    if not any(beam_counts):  # a blank model has had no training
        before = recording.labels[: rows[0]]
        beam_counts = np.bincount(before[before != NONE], minlength=recording.beams).tolist()
    frequent = np.tile(rank(np.array(beam_counts, float))[:RANKS], (len(rows), 1))
    sensed = outcome.all_sensed
    labelled = np.where(recording.labels == NONE, NONE, np.arange(len(recording)))
    known = np.maximum.accumulate(labelled)[sensed]
    last = np.r_[NONE, known][np.searchsorted(sensed, rows - outcome.ahead, "right")]
    if recording.power is None:  # the label, then its neighbours
        strength = -np.abs(np.arange(recording.beams) - recording.labels[last, None]).astype(float)
    else:
        strength = recording.power[last]
    held = np.where(last[:, None] == NONE, frequent, rank(strength)[:, :RANKS])
    rankings = {"most_frequent": frequent, "last_best": held}
    return {name: summarise(recording, rows, r, r[:, 0]) for name, r in rankings.items()}
