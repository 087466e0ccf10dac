"""Windows of observations under a sensing budget, for torch's DataLoader."""

from numbers import Integral
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from freshbeam.conventions import NONE, Array, IntArray, PathLike, to_number
from freshbeam.data.columns import Columns
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.data.windows import forecasts, looking_ahead
from freshbeam.errors import UserError
from freshbeam.sensing.budget import Budget
from freshbeam.training.recipes import settings_of
from freshbeam.training.train import complete, prepare


class Window(TypedDict):
    # (window, *shape), the newest first: uint8 (height, width, 3) for a camera, and otherwise
    # numbers that are standardised on the training slots. An empty place holds zeros.
    observations: Tensor
    ages: Tensor  # (window,) in slots; −1 at an empty place
    label: int  # the index of the strongest beam, from 0
    slot: int  # from 1, as `score` takes it


class WindowDataset(Dataset[Window]):
    """The labelled slots of a `part`, each with just what the paper's model would be shown.

    Training slots before the first observation are left out. With `ahead`, the window is that of so
    many slots before, in the same pass, and its ages count up to the labelled slot.
    """

    shape: tuple[int, ...]  # of one observation
    beams: IntArray  # each label's beam, as `score` takes it
    slots: IntArray
    labels: IntArray
    _rows: IntArray
    _ages: Array
    _values: Array

    def __init__(
        self,
        data: PathLike | Recording,
        part: str = "train",
        budget: Any = 0.1,
        *,
        window: int = 1,
        ahead: int = 0,
        policy: str = "accumulated",
        seed: int = 0,
        sensor: str | None = None,
        beams: int | None = None,
        split: Any = None,
        frame_size: int | None = None,
        columns: Columns = None,
    ) -> None:
        if not isinstance(ahead, Integral) or ahead < 0:
            raise UserError(f"ahead is {ahead!r}. Give a whole number of slots from 0.")
        given = {"recipe": "paper", "budget": budget, "policy": policy, "seed": seed}
        given |= {"window": window, "sensor": sensor, "beams": beams, "split": split}
        recording = load(data, columns=columns)
        settings = complete(settings_of(given | {"frame_size": frame_size}), recording, False)
        spec, (data_set,) = prepare([recording], settings)
        inputs = data_set.inputs
        labels = inputs.recording.labels
        rows = recording.rows(part, split)
        sensed = inputs.under(Budget.parse(budget), policy, seed, int(rows[-1]) + 1)
        rows, named = forecasts(inputs, rows[labels[rows] != NONE], [ahead])
        if part == "train":
            observed = sensed.rows[named, 0, 0] != NONE
            rows, named = rows[observed], named[observed]
        seen = looking_ahead(inputs, sensed, rows, named)
        prepared = inputs.prepared[str(settings.sensor)]
        self.shape = prepared.sensor.shape
        self.beams = spec.codebook.numbers
        self.slots, self.labels = to_number(rows), labels[rows]
        self._rows, self._ages = seen.rows[:, 0], seen.ages[:, 0]
        self._values = prepared.values

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, index: int) -> Window:
        rows = self._rows[index]
        observations = np.zeros((len(rows), *self.shape), self._values.dtype)
        observations[rows != NONE] = self._values[rows[rows != NONE]]
        return {
            "observations": torch.from_numpy(observations),
            "ages": torch.tensor(self._ages[index]),
            "label": int(self.labels[index]),
            "slot": int(self.slots[index]),
        }

    def __getstate__(self) -> dict[str, Any]:
        """A loader's worker maps the frame cache itself, instead of being sent every frame."""
        values = self._values
        mapped = isinstance(values, np.memmap) and (values.filename, values.dtype, values.shape)
        return vars(self) | {"_values": mapped or values}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["_values"], tuple):
            file, dtype, shape = state["_values"]
            self._values = np.memmap(file, dtype, "r", shape=shape)
