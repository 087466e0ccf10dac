"""The training loop (the paper's Algorithms 1 and 2), which can stop and resume at any epoch."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from freshbeam import process, progress
from freshbeam.errors import UserError, option
from freshbeam.models.devices import seed_torch
from freshbeam.training.checkpoint import Checkpoint

log = logging.getLogger(__name__)

WARM_UP = 5  # epochs
WARM_UP_START = 0.1
LAST_RATE = 1e-6
IMPROVEMENT = 1e-3


def learning_rate(epoch: int, epochs: int, peak: float) -> float:
    """A linear warm-up, then cosine annealing (Table II). `epoch` counts from 0."""
    warm_up = min(WARM_UP, epochs // 2)
    if epoch < warm_up:
        return peak * (WARM_UP_START + (1 - WARM_UP_START) * epoch / warm_up)
    done = (epoch - warm_up) / (epochs - warm_up)
    return LAST_RATE + (peak - LAST_RATE) * (1 + math.cos(math.pi * done)) / 2


@dataclass
class Best:
    """The weights with the lowest validation loss so far, and the epochs since."""

    loss: float = math.inf
    waited: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass
class Stage:
    """One run of the loop."""

    network: nn.Module
    epochs: int
    seed: int
    checkpoint: Checkpoint
    title: str
    optimizer: torch.optim.Optimizer
    losses: Callable[[np.random.Generator], Iterator[Tensor]]  # an epoch's minibatches
    # The validation loss for each of the targets that are still watched, by their numbers.
    validate: Callable[[list[int]], list[float]]
    targets: int = 1
    patience: float = math.inf
    settle: bool = False  # validate only in the last third, when the steps have become small

    @property
    def parameters(self) -> list[Tensor]:
        return [each for group in self.optimizer.param_groups for each in group["params"]]


def run(stage: Stage) -> list[dict[str, Tensor]]:
    """Train until every target has run out of patience, and return each one's best weights."""
    process.keep_freed_memory()
    network, epochs = stage.network, stage.epochs
    peaks = [group["lr"] for group in stage.optimizer.param_groups]
    parameters = stage.parameters
    bests = [Best() for _ in range(stage.targets)]
    first = _resume(stage, bests)
    with progress.bar(stage.title, epochs, first) as advance:
        for epoch in range(first, epochs):
            watched = [n for n, best in enumerate(bests) if best.waited < stage.patience]
            if not watched:
                break
            # Seeded by the epoch, so that a resumed training draws what an unbroken one does.
            rng = np.random.default_rng([stage.seed, 0, epoch])
            seed_torch(int(rng.integers(2**32)), parameters[0].device)
            for group, peak in zip(stage.optimizer.param_groups, peaks, strict=True):
                group["lr"] = learning_rate(epoch, epochs, peak)
            network.train()
            losses = []
            for loss in stage.losses(rng):
                loss.backward()
                stage.optimizer.step()
                for parameter in parameters:
                    parameter.grad = None
                losses.append(loss.detach())  # read once an epoch: reading waits for a GPU
            network.eval()
            note = f"loss {torch.stack(losses).mean().item():.3f}"
            if not stage.settle or epoch >= epochs * 2 // 3:
                scores = stage.validate(watched)
                _keep_best(network, [bests[n] for n in watched], scores)
                note += f", validation {scores[0]:.3f}"
            advance(note)
            if stage.checkpoint.due:
                _save(stage, bests, epoch + 1)
    if not all(best.weights for best in bests):
        raise UserError(
            f"Training diverged: its loss is not finite. Lower {option('learning_rate')}."
        )
    return [best.weights for best in bests]


def _keep_best(network: nn.Module, bests: list[Best], scores: list[float]) -> None:
    weights = None
    for best, score in zip(bests, scores, strict=True):
        best.waited += 1
        if score < best.loss - IMPROVEMENT:
            weights = weights or {name: t.clone() for name, t in network.state_dict().items()}
            best.loss, best.waited, best.weights = score, 0, weights


def _save(stage: Stage, bests: list[Best], epoch: int) -> None:
    state = {"network": stage.network.state_dict()}
    state |= {f"optimizer {n}": each for n, each in stage.optimizer.state_dict()["state"].items()}
    state |= {f"best {n}": best.weights for n, best in enumerate(bests)}
    arrays = {group: {k: t.cpu().numpy() for k, t in its.items()} for group, its in state.items()}
    stage.checkpoint.save(arrays, {"epoch": epoch, "bests": [[b.loss, b.waited] for b in bests]})


def _resume(stage: Stage, bests: list[Best]) -> int:
    """Restore what was saved, and return the epoch to go on with."""
    saved = stage.checkpoint.load()
    if saved is None:
        return 0
    arrays, notes = saved
    state = {
        group: {k: torch.from_numpy(a) for k, a in its.items()} for group, its in arrays.items()
    }
    stage.network.load_state_dict(state["network"])
    log.info("Resuming after epoch %d.", notes["epoch"])
    for number, best in enumerate(bests):
        best.loss, best.waited = notes["bests"][number]
        best.weights = state.get(f"best {number}", {})
    moments = {}
    for number, parameter in enumerate(stage.parameters):
        # A fused optimiser needs its moments laid out in memory as the parameter is.
        moments[number] = {
            name: torch.empty_like(parameter).copy_(tensor) if tensor.dim() else tensor
            for name, tensor in state.get(f"optimizer {number}", {}).items()
        }
    optimizer = stage.optimizer.state_dict()
    stage.optimizer.load_state_dict(optimizer | {"state": {n: m for n, m in moments.items() if m}})
    return int(notes["epoch"])
