"""The training loop (the paper's Algorithms 1 and 2), which can stop and resume at any epoch."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from freshbeam import progress
from freshbeam.errors import UserError
from freshbeam.training.lesson import Lesson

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
    """One run of the loop. A recipe numbers its stages in the order that it runs them."""

    number: int
    title: str
    optimizer: torch.optim.Optimizer
    losses: Callable[[np.random.Generator], Iterator[Tensor]]  # an epoch's minibatches
    # The validation loss for each of the targets that are still watched, by their numbers.
    validate: Callable[[list[int]], list[float]]
    patience: float = math.inf
    clip: float | None = None
    settle: bool = False  # validate only in the last third, when the steps have become small

    @property
    def parameters(self) -> list[Tensor]:
        return [each for group in self.optimizer.param_groups for each in group["params"]]


def run(lesson: Lesson, stage: Stage) -> list[dict[str, Tensor]]:
    """Train until every target has run out of patience, and return each one's best weights."""
    network, epochs = lesson.network, lesson.settings.epochs
    peaks = [group["lr"] for group in stage.optimizer.param_groups]
    parameters = stage.parameters
    bests = [Best() for _ in lesson.targets]
    first = _resume(lesson, stage, bests)
    with progress.bar(stage.title, epochs, first) as advance:
        for epoch in range(first, epochs):
            watched = [n for n, best in enumerate(bests) if best.waited < stage.patience]
            if not watched:
                break
            # Seeded by the epoch, so that a resumed training draws what an unbroken one does.
            rng = np.random.default_rng([lesson.settings.seed, stage.number, epoch])
            torch.manual_seed(int(rng.integers(2**32)))
            for group, peak in zip(stage.optimizer.param_groups, peaks, strict=True):
                group["lr"] = learning_rate(epoch, epochs, peak)
            network.train()
            losses = []
            for loss in stage.losses(rng):
                loss.backward()
                if stage.clip:
                    torch.nn.utils.clip_grad_norm_(parameters, stage.clip, foreach=True)
                stage.optimizer.step()
                for parameter in parameters:
                    parameter.grad = None
                losses.append(loss.detach())  # read once an epoch: reading waits for a GPU
            network.eval()
            note = f"loss {torch.stack(losses).mean().item():.3f}"
            if not stage.settle or epoch >= epochs * 2 // 3:
                scores = stage.validate(watched)
                _keep_best(lesson, [bests[n] for n in watched], scores)
                note += f", validation {scores[0]:.3f}"
            advance(note)
            if lesson.checkpoint.due:
                _save(lesson, stage, bests, epoch + 1)
    if not all(best.weights for best in bests):
        raise UserError("Training diverged: its loss is not finite. Lower --learning-rate.")
    return [best.weights for best in bests]


def _weights(lesson: Lesson) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in lesson.network.state_dict().items()}


def _keep_best(lesson: Lesson, bests: list[Best], scores: list[float]) -> None:
    weights = None
    for best, score in zip(bests, scores, strict=True):
        best.waited += 1
        if score < best.loss - IMPROVEMENT:
            weights = weights or _weights(lesson)
            best.loss, best.waited, best.weights = score, 0, weights


def _save(lesson: Lesson, stage: Stage, bests: list[Best], epoch: int) -> None:
    state = {"network": lesson.network.state_dict()}
    state |= {f"optimizer {n}": each for n, each in stage.optimizer.state_dict()["state"].items()}
    state |= {
        f"best {n}": {k: t.clone() for k, t in b.weights.items()} for n, b in enumerate(bests)
    }
    watched = [[best.loss, best.waited] for best in bests]
    notes = {"stage": stage.number, "epoch": epoch, "bests": watched}
    lesson.checkpoint.save(state, notes)


def _resume(lesson: Lesson, stage: Stage, bests: list[Best]) -> int:
    """Restore what was saved of this stage, and return the epoch to go on with."""
    saved = lesson.checkpoint.load()
    if saved is None or saved[1]["stage"] < stage.number:
        return 0
    state, notes = saved
    lesson.network.load_state_dict(state["network"])
    if notes["stage"] > stage.number:  # this stage's result is in the later one's network
        for best in bests:
            best.weights = _weights(lesson)
        return int(lesson.settings.epochs)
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
