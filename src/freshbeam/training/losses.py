"""Distillation losses (the paper's section V-C). Each takes logits shaped (slots, beams)."""

from torch import Tensor
from torch.nn import functional

from freshbeam.registry import Registry

LOSSES = Registry("loss")


@LOSSES.add("mse")
def mse(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """The mean of (student − teacher)² over slots and beams (equation 21)."""
    return functional.mse_loss(student, teacher)


@LOSSES.add("kl")
def kl(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """τ² times the mean over slots of KL(softmax(teacher / τ) ‖ softmax(student / τ)) (20)."""
    ours, theirs = ((logits / temperature).log_softmax(-1) for logits in (student, teacher))
    return temperature**2 * functional.kl_div(ours, theirs, reduction="batchmean", log_target=True)
