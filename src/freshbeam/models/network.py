"""What every network is: encoders, and a head that works on what they encoded."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from freshbeam.errors import UserError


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


def mixed_precision(module: nn.Module, like: Tensor) -> AbstractContextManager:
    """bf16 while training, on hardware that has it: emulating it is slower than float32."""
    if not module.training:
        return nullcontext()
    if like.is_cuda:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = like.is_cpu and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(like.device.type, torch.bfloat16) if native else nullcontext()


def place(network: Network, device: str | torch.device) -> Network:
    network.to(device)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    return network


def choose_device(name: str | None) -> torch.device:
    """The named device; by default CUDA where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UserError(f"The device {name!r} is not available here. Use --device cpu.") from None
    return device


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
