"""The paper's recipe: one model per budget, trained on what that budget senses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from freshbeam.conventions import NONE, IntArray
from freshbeam.data.inputs import Inputs, Sensed
from freshbeam.data.windows import forecasts, looking_ahead
from freshbeam.errors import UserError, option
from freshbeam.models import forward
from freshbeam.models.fusions import FUSIONS
from freshbeam.models.network import Network
from freshbeam.models.paper import PaperNetwork, build_paper
from freshbeam.models.recipe import RECIPES, Recipe
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.spec import Spec
from freshbeam.settings import PaperSettings
from freshbeam.training import loop
from freshbeam.training.losses import LOSSES
from freshbeam.training.networks import NetworkTask
from freshbeam.training.source import Source
from freshbeam.training.task import TrainingSet

DISTILLATION: dict[str, Any] = {"kd_loss": "mse", "kd_weight": 0.1, "kd_temperature": 4.0}


@dataclass
class Minibatch:
    """Consecutive slots. They share few observations, and each of those is encoded once."""

    source: Source
    observations: IntArray  # their distinct rows
    places: Tensor  # (slots, window): which of those each slot uses
    ages: Tensor
    elapsed: Tensor
    labels: Tensor
    teacher: Tensor | None  # its logits


@RECIPES.add("paper")
class Paper(Recipe):
    Settings = PaperSettings

    def complete(self, settings: PaperSettings, taught: bool) -> PaperSettings:
        if len(settings.sensors) > 1:
            raise UserError(
                "The paper's model has one sensor. Give one, or use the anytime recipe."
            )
        if settings.full_sampling and settings.fusion not in (None, "none"):
            raise UserError(
                "With full_sampling (--full-sampling) every age is 0, so age fusion cannot be "
                "trained. Give fusion='none' (--fusion none)."
            )
        if settings.full_sampling and taught:
            raise UserError(f"A student trains under its budget. Drop {option('full_sampling')}.")
        given = settings.given()
        if not taught and (needless := [name for name in DISTILLATION if name in given]):
            raise UserError(f"{option(needless[0])} needs a teacher (--teacher MODEL).")
        defaults: dict[str, Any] = (DISTILLATION if taught else {}) | {
            "fusion": "none" if settings.full_sampling else "gate",
            "encoder": "resnet18" if settings.sensor == "camera" else "mlp",
        }
        done = replace(settings, **defaults | given)
        FUSIONS[str(done.fusion)], LOSSES[done.kd_loss or "mse"]  # raise for a misspelt name
        if done.horizon and done.fusion == "none":
            raise UserError(
                "A model tells how far ahead it looks by the age, so horizon (--horizon) needs "
                "a fusion other than none."
            )
        return done

    def build(self, settings: PaperSettings, spec: Spec, pretrained: bool) -> Network:
        return build_paper(settings, spec, pretrained)

    def fit(self, task: NetworkTask) -> list[dict[str, Tensor]]:
        network, settings = task.network, task.settings
        if isinstance(network, PaperNetwork):
            counts = torch.from_numpy(task.beam_counts)
            network.log_prior.copy_((counts / counts.sum()).clamp(min=1e-9).log())
        batches = [batch for data in task.sets for batch in _minibatches(task, data)]
        if not batches:
            raise UserError(
                f"No training slot has an observation at the budget {settings.budget}. Raise "
                "budget (--budget), or see what is missing with `freshbeam inspect`."
            )
        watched = [
            [_schedule(data.inputs, target, data.end) for target in task.targets]
            for data in task.sets
        ]

        def losses(rng: np.random.Generator) -> Iterator[Tensor]:
            for number in rng.permutation(len(batches)).tolist():
                yield self.loss(network, batches[number], settings)

        def validate(targets: list[int]) -> list[float]:
            each = []
            for data, schedules in zip(task.sets, watched, strict=True):
                slots, named = forecasts(data.inputs, data.validation, _aheads(settings))
                chosen = [looking_ahead(data.inputs, schedules[n], slots, named) for n in targets]
                logits = forward.logits(network, data.inputs, chosen, rough=True)
                each.append(-logits.log_softmax(-1)[:, np.arange(len(slots)), data.labels[slots]])
            return torch.cat(each, 1).mean(1).tolist()

        optimizer = torch.optim.Adam(
            network.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        run = (network, settings.epochs, settings.seed, task.checkpoint, "Training", optimizer)
        return loop.run(loop.Stage(*run, losses, validate, len(task.targets), settings.patience))

    def logits(self, network: Network, batch: Minibatch) -> Tensor:
        encoded = network.encoders[0](batch.source[batch.observations])
        # Unlike indexing, an embedding sums its gradients in the same order on every run.
        features = functional.embedding(batch.places, encoded)
        return network.head([features], batch.ages, batch.elapsed)

    def loss(self, network: Network, batch: Minibatch, settings: PaperSettings) -> Tensor:
        """Cross-entropy (equation 18), mixed with the distillation loss by γ (19)."""
        logits = self.logits(network, batch)
        task = functional.cross_entropy(logits, batch.labels)
        if batch.teacher is None:
            return task
        assert settings.kd_loss and settings.kd_weight is not None
        taught = LOSSES[settings.kd_loss](logits, batch.teacher, settings.kd_temperature)
        return torch.lerp(task, taught, settings.kd_weight)


def _schedule(inputs: Inputs, settings: PaperSettings, slots: int) -> Sensed:
    return inputs.under(Budget.parse(settings.budget), settings.policy, settings.seed, slots)


def _aheads(settings: PaperSettings) -> range:
    return range((settings.horizon or 0) + 1)


def _minibatches(task: NetworkTask, data: TrainingSet) -> Iterator[Minibatch]:
    settings, device, teacher = task.settings, task.device, task.teacher
    if settings.full_sampling:
        settings = replace(settings, budget=1, policy="accumulated")
    end = int(data.train[-1]) + 1
    sensed = _schedule(data.inputs, settings, end)
    slots, named = forecasts(data.inputs, data.train, _aheads(settings))
    newest = sensed.rows[named, 0, 0]
    usable = newest != NONE
    if settings.full_sampling:
        usable &= newest == data.inputs.recording.newest_reports(settings.sensor)[named]
    slots, named = slots[usable], named[usable]
    if not len(slots):
        return
    seen, taught = looking_ahead(data.inputs, sensed, slots, named), None
    if teacher:
        # Frozen, and shown the student's stale input: its logits never change.
        its = Inputs(data.inputs.recording, teacher.spec)
        shown = looking_ahead(its, _schedule(its, settings, end), slots, named)
        (taught,) = forward.logits(teacher.network, its, [shown])
    (prepared,) = data.inputs.prepared.values()
    source = Source(prepared.values, forward.distinct(seen.rows)[0], device)
    starts = np.searchsorted(slots, np.unique(slots)[:: settings.batch_size]).tolist()
    for span in map(slice, starts, [*starts[1:], None]):
        observations, places = forward.distinct(seen.rows[span, 0])
        arrays = (places.clip(0), seen.ages[span], seen.elapsed[span], data.labels[slots[span]])
        where, ages, elapsed, labels = (torch.from_numpy(array).to(device) for array in arrays)
        logits = None if taught is None else taught[span]
        yield Minibatch(source, observations, where, ages, elapsed, labels, logits)
