"""Where a network runs. Whatever is set in torch for that is set back afterwards."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.backends import cudnn

from freshbeam.errors import UserError

log = logging.getLogger(__name__)


def why_unusable(name: str) -> str | None:
    """What goes wrong when torch computes on this device. On a GPU, this opens a context."""
    try:
        (torch.ones(1, device=name) + 1).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().splitlines()[0].rstrip(".")
    return None


def choose_device(
    name: str | None, trial: Callable[[str], str | None] = why_unusable
) -> torch.device:
    """The named device; by default CUDA, if there is a GPU that this torch can run on."""
    if name == "cpu" or (name is None and not torch.cuda.device_count()):
        return torch.device("cpu")
    if (why := trial(name or "cuda")) is None:
        return torch.device(name or "cuda")
    if name:
        raise UserError(
            f"The device {name!r} is not available here ({why}). Give device='cpu' (--device cpu)."
        )
    _warn_once(why)
    return torch.device("cpu")


@cache
def _warn_once(why: str) -> None:
    log.warning("Using the CPU, since PyTorch %s cannot use the GPU (%s).", torch.__version__, why)


def seed_torch(seed: int, device: torch.device) -> None:
    """Unlike `torch.manual_seed`, this leaves every other GPU alone."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        state = torch.Generator(device).manual_seed(seed).get_state()
        torch.get_device_module(device).set_rng_state(state, device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Train repeatably, and leave the caller's random numbers as they were."""
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type), repeatable():
        seed_torch(seed, device)
        yield


def repeatable() -> AbstractContextManager:
    return _set(cudnn, deterministic=True, benchmark=False)


@contextmanager
def exact(device: torch.device) -> Iterator[None]:
    """Convolve in full float32, as an export does. A GPU's default of TF32 gives other beams."""
    with ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(repeatable())
            stack.enter_context(_set(cudnn.conv, fp32_precision="ieee"))  # type: ignore[attr-defined]
        yield


@contextmanager
def exportable() -> Iterator[None]:
    """torch's exporter reads the flag `allow_tf32`, which raises once `fp32_precision` differs."""
    with ExitStack() as stack:
        try:
            cudnn.allow_tf32  # noqa: B018
        except RuntimeError:
            for flags in (cudnn.conv, cudnn.rnn):  # type: ignore[attr-defined]
                stack.enter_context(_set(flags, fp32_precision="tf32"))
        yield


@contextmanager
def _set(flags: Any, **values: Any) -> Iterator[None]:
    """As `cudnn.flags`, which also reads `allow_tf32`."""
    with ExitStack() as stack:
        for name, value in values.items():
            stack.callback(setattr, flags, name, getattr(flags, name))
            setattr(flags, name, value)
        yield


def bf16(device: torch.device) -> AbstractContextManager:
    """Only on hardware that has it: emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16) if native else nullcontext()


def mixed_precision(module: nn.Module, like: Tensor) -> AbstractContextManager:
    """bf16 while the module trains."""
    return bf16(like.device) if module.training else nullcontext()
