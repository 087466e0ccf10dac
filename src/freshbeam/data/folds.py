"""Cross-validation over passes.

A fold is the recording turned like a ring, so that its block of test passes comes last. Training,
validation and test slots then follow each other as in any split, and history runs only forward.
"""

from dataclasses import replace
from numbers import Integral

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.core.split import Split
from freshbeam.data.arrays import take
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError

VALIDATION = 0.2  # of the passes that a fold does not test
PAUSE = 600  # slots between the recording's last pass and its first


def folds_of(recording: Recording, count: int) -> list[tuple[Recording, Split]]:
    """Each fold with its split. Every pass is tested in exactly one."""
    starts = np.flatnonzero(recording.new_pass)
    if not isinstance(count, Integral) or count < 2:
        raise UserError(f"folds (--folds) is {count!r}. Give a whole number from 2.")
    if count > len(starts) or len(starts) * (count - 1) // count < 2:
        raise UserError(
            f"{recording.name} has {len(starts)} passes: too few for {count} folds (--folds), each "
            "of which needs a pass to train on, one to validate and one to test."
        )
    folds = []
    for block in np.array_split(np.arange(len(starts)), count):
        others = len(starts) - len(block)
        validation = max(round(VALIDATION * others), 1)
        first = int(starts[(block[-1] + 1) % len(starts)])
        folds.append((_turned(recording, first), Split(others - validation, validation, True)))
    return folds


def _turned(recording: Recording, first: int) -> Recording:
    """The recording from the row `first`, followed by the rows before it."""
    order = np.roll(np.arange(len(recording)), -first)

    def later(times: FloatArray, clock: FloatArray, slot: float = 1) -> FloatArray:
        return times[order] + (order < first) * np.ceil(np.ptp(clock) / slot + PAUSE) * slot

    ticks, seconds = recording.ticks, recording.seconds
    return replace(
        recording,
        labels=take(recording.labels, order),
        power=take(recording.power, order),
        passes=np.cumsum(recording.new_pass)[order],  # the first and last may have had one name
        users=take(recording.users, order),
        ticks=later(ticks, ticks),
        seconds=None if seconds is None else later(seconds, seconds, recording.slot_seconds or 1),
        captured={name: later(times, ticks) for name, times in recording.captured.items()},
        observations={name: take(rows, order) for name, rows in recording.observations.items()},
        candidates={name: take(rows, order) for name, rows in recording.candidates.items()},
        columns={name: take(cells, order) for name, cells in recording.columns.items()},
    )
