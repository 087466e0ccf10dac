"""What a model is shown when it names a slot's beam, in that slot or some slots before it."""

from collections.abc import Sequence

import numpy as np

from freshbeam.conventions import NONE, IntArray
from freshbeam.data.inputs import Inputs, Sensed


def forecasts(inputs: Inputs, slots: IntArray, aheads: Sequence[int]) -> tuple[IntArray, IntArray]:
    """Each slot once for each of `aheads` that stays in its pass, and the slots so much earlier."""
    targets = np.repeat(slots, len(aheads))
    named = targets - np.tile(aheads, len(slots))
    in_pass = named >= inputs.recording.pass_start[targets]
    return targets[in_pass], named[in_pass]


def looking_ahead(inputs: Inputs, sensed: Sensed, slots: IntArray, named: IntArray) -> Sensed:
    """A row for each of `slots`: the history of the slot that `named` it, so many slots older."""
    rows, ahead = sensed.rows[named], (slots - named).astype(np.float32)
    ages = np.where(rows == NONE, np.float32(NONE), sensed.ages[named] + ahead[:, None, None])
    return Sensed(sensed.sensed[named], rows, ages, inputs.elapsed[named] + ahead)
