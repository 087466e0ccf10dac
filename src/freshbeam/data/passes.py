"""Finding the passes of a recording that does not name them."""

from typing import Any

import numpy as np

from freshbeam.conventions import BoolArray, FloatArray, IntArray

# A shorter gap is an outage within a pass. DeepSense's drives are 20 s or more apart.
BREAK_SECONDS = 10.0
BREAK_SLOTS = 20
JUMP = 4.0  # times the steps around it


def break_seconds(step: float) -> float:
    """The longest gap within a pass, for slots of `step` seconds."""
    return max(BREAK_SECONDS, BREAK_SLOTS * step)


def infer_passes(
    slots: int,
    seconds: FloatArray | None,
    observations: dict[str, Any],
    new_user: BoolArray | None = None,
) -> tuple[IntArray, str]:
    """Each slot's pass, counted from 1, and the evidence for it."""
    starts = np.arange(slots) == 0 if new_user is None else new_user
    if seconds is not None and not starts.all():
        steps = np.diff(seconds)
        breaks = steps > break_seconds(float(np.median(steps[~starts[1:]])))
        return np.cumsum(starts | np.r_[True, breaks]), "gaps in time"
    for sensor in ("gps", "position", "box"):
        if sensor in observations:
            return np.cumsum(starts | _jumps(observations[sensor][:, :2])), f"jumps in {sensor}"
    return np.cumsum(starts), "nothing: there are no times or positions"


def _jumps(positions: FloatArray) -> BoolArray:
    """Where the position leaps and stays away, as one bad fix does not."""
    starts = np.arange(len(positions)) == 0
    rows = np.flatnonzero(~np.isnan(positions[:, 0]))
    rows = rows[np.r_[True, np.diff(positions[rows], axis=0).any(1)][: len(rows)]]  # not held ones
    if len(rows) < 3:
        return starts
    steps = np.diff(positions[rows], axis=0)
    lengths = np.linalg.norm(steps, axis=1) / np.diff(rows)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(lengths, 4, "reflect"), 9)
    leaps = lengths > JUMP * np.maximum(np.median(around, axis=1), np.median(lengths) / 2)
    undone = leaps[:-1] & leaps[1:]
    leaps[:-1] &= ~undone
    leaps[1:] &= ~undone
    starts[rows[1:][leaps]] = True
    return starts
