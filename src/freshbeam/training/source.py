"""Prepared observations on their way to the device."""

import numpy as np
import torch
from torch import Tensor

from freshbeam.conventions import Array, IntArray

_CHUNK = 256


class Source:
    """Hands out rows of `values`. On a GPU the `needed` rows stay there, if they fit."""

    def __init__(self, values: Array, needed: IntArray, device: torch.device) -> None:
        self.values = np.asarray(values)  # a plain view: indexing a memmap is slower
        self.needed = np.unique(needed)
        self.device = device
        self.resident: Tensor | None = None
        size = len(self.needed) * self.values[0].nbytes
        if device.type == "cuda" and size < torch.cuda.mem_get_info(device)[0] / 4:
            chunks = np.array_split(self.needed, -(-len(self.needed) // _CHUNK))
            self.resident = torch.cat([self[chunk] for chunk in chunks])

    def __getitem__(self, rows: IntArray) -> Tensor:
        if self.resident is None:
            return torch.from_numpy(self.values[rows]).to(self.device, non_blocking=True)
        places = torch.from_numpy(np.searchsorted(self.needed, rows))
        return self.resident[places.to(self.device, non_blocking=True)]
