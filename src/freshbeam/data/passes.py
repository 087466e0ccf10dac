"""Finding the passes of a recording that does not name them."""

from typing import Any

import numpy as np

from freshbeam.conventions import BoolArray, FloatArray, IntArray

# A shorter gap is an outage within a pass. DeepSense's drives are 20 s or more apart.
BREAK_SECONDS = 10.0
BREAK_SLOTS = 20
JUMP = 4.0  # times the steps around it


def infer_passes(
    slots: int, seconds: FloatArray | None, observations: dict[str, Any]
) -> tuple[IntArray, str]:
    """Each slot's pass, counted from 1, and the evidence for it."""
    if seconds is not None and slots > 1:
        steps = np.diff(seconds)
        breaks = steps > max(BREAK_SECONDS, BREAK_SLOTS * float(np.median(steps)))
        return np.cumsum(np.r_[True, breaks]), "gaps in time"
    for sensor in ("gps", "position", "box"):
        if sensor in observations:
            return np.cumsum(_jumps(observations[sensor][:, :2])), f"jumps in {sensor}"
    return np.ones(slots, dtype=int), "nothing: there are no times or positions"


def _jumps(positions: FloatArray) -> BoolArray:
    """Where the position leaps and stays away, as one bad fix does not."""
    starts = np.arange(len(positions)) == 0
    rows = np.flatnonzero(~np.isnan(positions[:, 0]))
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
