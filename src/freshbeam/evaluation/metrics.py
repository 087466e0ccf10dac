"""The metrics. Beams are indices; `ranking` is (slots, ranks), best first."""

from typing import Any

import numpy as np

from freshbeam.conventions import NONE, FloatArray, IntArray
from freshbeam.core.estimator import rank
from freshbeam.data.recording import Recording
from freshbeam.evaluation.results import METRICS


def top_k(ranking: IntArray, best: IntArray, k: int) -> float:
    """The share of slots whose strongest beam is among the first k."""
    return float((ranking[:, :k] == best[:, None]).any(1).mean())


def dba(ranking: IntArray, best: IntArray) -> float:
    """DeepSense's distance-based accuracy: the mean of Y1, Y2 and Y3.

    Yk = 1 − the mean over slots of the least min(|ranked − best| / 5, 1) in the first k ranks.
    """
    distance = np.where(ranking == NONE, 1, np.minimum(np.abs(ranking - best[:, None]) / 5, 1))
    return float(np.mean([1 - distance[:, :k].min(1).mean() for k in (1, 2, 3)]))


def power_loss_db(power: FloatArray, served: IntArray) -> FloatArray:
    """Each sweep's 10 log10(strongest power / served power), from linear (slots, beams).

    `served` has a beam per slot, or broadcasts against the slots.

    A served beam whose cell was lost counts as the sweep's weakest. It may have been lost for
    being weak, so to leave the slot out, or to guess from its neighbours, could flatter.
    """
    reached = np.fmax(power[np.arange(len(power)), served], np.fmin.reduce(power, 1))
    return 10 * np.log10(np.fmax.reduce(power, 1) / reached)


def summarise(
    recording: Recording, rows: IntArray, ranking: IntArray, served: IntArray
) -> dict[str, Any]:
    """Every metric over those of `rows` that have a label; None where it cannot be had."""
    scored = recording.labels[rows] != NONE
    rows, ranking, served = rows[scored], ranking[scored], served[scored]
    best = recording.labels[rows]
    result: dict[str, Any] = {"slots": len(rows)}
    result |= dict.fromkeys(METRICS)
    if len(rows):
        result |= {f"top{k}": top_k(ranking, best, k) for k in (1, 3, 5)}
        result["dba"] = dba(ranking, best)
    if len(rows) and recording.power is not None:
        loss = power_loss_db(recording.power[rows], served)
        result["power_loss_db"] = float(loss.mean())
        result["power_loss_db_p95"] = float(np.percentile(loss, 95))
        result["within_1db"] = float((loss <= 1).mean())
    return result


def likely_set(probabilities: FloatArray, best: IntArray, mass: float = 0.9) -> dict[str, float]:
    """The fewest beams with `mass` of the probability: do they hold the best as claimed?"""
    order = rank(probabilities)
    ranked = np.take_along_axis(probabilities, order, 1)
    inside = ranked.cumsum(1) - ranked < mass
    return {
        "set90_beams": float(inside.sum(1).mean()),
        "set90_claimed": float((ranked * inside).sum(1).mean()),
        "set90_held": float(((order == best[:, None]) & inside).any(1).mean()),
    }
