"""Running a network over many slots at once, with each observation encoded once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from freshbeam.conventions import NONE, Array, IntArray
from freshbeam.data.inputs import Inputs, Sensed
from freshbeam.models.devices import bf16, exact
from freshbeam.models.encoders import Backbone
from freshbeam.models.network import Network

_VALUES = 2**20  # per batch of observations: a few frames, which stay in the processor's cache
_SLOTS = 1024


@torch.no_grad()
def encode(
    encoder: Any, values: Array, rows: IntArray, device: torch.device, rough: bool = False
) -> Tensor:
    """The encodings of these rows, then a row of zeros, which index `NONE` reaches.

    If `rough`, a backbone has the precision that it trains in. That is enough to compare epochs.
    """
    step = max(_VALUES * (1 if device.type == "cpu" else 16) // int(np.prod(values.shape[1:])), 1)
    batches = (values[rows[start : start + step]] for start in range(0, len(rows), step))
    with bf16(device) if rough and isinstance(encoder, Backbone) else exact(device):
        encoded = [encoder(torch.from_numpy(batch).to(device)) for batch in batches]
    return torch.cat([*encoded, torch.zeros(1, encoder.width, device=device)])


def distinct(rows: IntArray) -> tuple[IntArray, IntArray]:
    """The rows that occur, and where in them each entry of `rows` is; `NONE` stays."""
    needed = np.unique(rows[rows != NONE])
    return needed, np.where(rows == NONE, NONE, np.searchsorted(needed, rows))


@torch.no_grad()
def logits(
    network: Network, inputs: Inputs, schedules: list[Sensed], rough: bool = False
) -> Tensor:
    """The network's logits in the slots of each schedule: (schedules, slots, beams)."""
    device = next(network.parameters()).device
    rows = np.concatenate([schedule.rows for schedule in schedules])
    ages = torch.from_numpy(np.concatenate([schedule.ages for schedule in schedules]))
    elapsed = torch.from_numpy(np.concatenate([schedule.elapsed for schedule in schedules]))
    tables, places = [], []
    for sensor, name in enumerate(inputs.spec.sensors):
        needed, where = distinct(rows[:, sensor])
        values = inputs.prepared[name].values if len(needed) else np.empty((0, 1))
        tables.append(encode(network.encoders[sensor], values, needed, device, rough))
        places.append(torch.from_numpy(where).to(device))
    results = []
    for start in range(0, len(rows), _SLOTS):
        part = slice(start, start + _SLOTS)
        features = [table[where[part]] for table, where in zip(tables, places, strict=True)]
        results.append(network.head(features, ages[part].to(device), elapsed[part].to(device)))
    return torch.cat(results).view(len(schedules), len(schedules[0].rows), -1)
