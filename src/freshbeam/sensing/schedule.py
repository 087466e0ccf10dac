"""A policy that ignores predictions, played over a whole recording and kept as index arrays.

Training a network needs this, on the same policies and `History` as the slot loop.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from freshbeam.conventions import NONE, BoolArray, FloatArray, IntArray
from freshbeam.errors import Rejected
from freshbeam.sensing.history import History
from freshbeam.sensing.policies import Policy
from freshbeam.sensing.spec import Spec


def sensed_slots(policy: Policy, slots: int) -> BoolArray:
    return np.array([policy.decide(None) for _ in range(slots)], dtype=bool)


def remembered_rows(
    spec: Spec,
    delivered: IntArray,
    new_pass: BoolArray,
    marks: Sequence[int | None],
) -> IntArray:
    """For each slot, the rows in the history's places: (slots, places), `NONE` where empty.

    `delivered` has the row of the observation that reached each slot, or `NONE`.
    """
    changed = (delivered != NONE) | new_pass[: len(delivered)]
    history = History(spec.window)
    states = [[NONE] * history.window]
    for row in np.flatnonzero(changed).tolist():
        if new_pass[row]:
            history = history.new_pass(spec.within_pass)
        if (report := int(delivered[row])) != NONE:
            with suppress(Rejected):
                history = history.add(report, report, marks[report])
        states.append([kept for _, kept in history.places(NONE)])
    return np.array(states)[np.cumsum(changed)]


def capture_times(clock: FloatArray, rows: IntArray) -> FloatArray:
    return np.where(rows == NONE, np.nan, clock[rows])
