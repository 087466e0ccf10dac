"""What every network is: encoders, and a head that works on what they encoded."""

from typing import Any

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """`encoders` has one module per sensor, each with the `width` of its output.

    A frame is encoded once however many slots use it; a slot without one costs only `head`.
    """

    encoders: Any  # an nn.ModuleList

    def head(self, features: list[Tensor], ages: Tensor, elapsed: Tensor) -> Tensor:
        """Logits (n, beams).

        `features` has per sensor (n, places, width), newest first. `ages` is (n, sensors,
        places), in slots, and negative where a place is empty. `elapsed` (n,) counts the slots
        since the pass began.
        """
        raise NotImplementedError


def place(network: Network, device: str | torch.device) -> Network:
    network.to(device)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    return network


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
