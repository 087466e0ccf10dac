"""The anytime recipe: one training, on a fully sensed recording, for every budget and policy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from freshbeam.data.inputs import Inputs
from freshbeam.errors import UserError, unknown
from freshbeam.models import forward
from freshbeam.models.anytime import AnytimeNetwork
from freshbeam.models.locators import Locator, make_locator
from freshbeam.models.network import Network
from freshbeam.models.recipe import RECIPES, Recipe
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.sensors import Camera
from freshbeam.sensing.spec import Spec
from freshbeam.settings import Settings
from freshbeam.training import loop
from freshbeam.training.episodes import Episodes, Examples
from freshbeam.training.lesson import Lesson, Part
from freshbeam.training.locate import encode_all, fit_locator
from freshbeam.training.power_map import fit_power_map

IDEAS = (
    "motion",
    "start",
    "speeds",
    "errors",
    "power",
    "calibration",
    "background",
    "augmentation",
)
STEPS = 25  # minibatches in an epoch
VALIDATION_EXAMPLES = 4000
POWER_TEMPERATURE_DB = 0.15
LONGEST_HORIZON = 400  # slots
PLACE_ERROR = np.array([0.02, 0.1, 0.3, 0.5])  # of a camera's encoding, like a sensor's unit error


def _left_out(settings: Settings) -> list[str]:
    return settings.without.split(",") if settings.without else []


@RECIPES.add("anytime")
class Anytime(Recipe):
    within_pass = True
    defaults: ClassVar[dict[str, Any]] = {
        "window": 3,
        "epochs": 32,
        "batch_size": 256,
        "learning_rate": 1e-2,
        "weight_decay": 0.05,
        "kd_weight": 0.5,
        "without": None,
    }

    def complete(self, settings: Settings, taught: bool) -> Settings:
        for idea in _left_out(settings):
            if idea not in IDEAS:
                raise unknown("idea", idea, IDEAS)
        if "camera" in settings.sensors:
            settings = replace(settings, encoder=settings.encoder or "spot")
        elif settings.encoder:
            raise UserError(
                f"The anytime recipe needs no encoder for {settings.sensor}. Leave out --encoder, "
                "or add --recipe paper."
            )
        return super().complete(settings, taught)

    def camera(self, settings: Settings) -> Camera:
        width = settings.frame_size or (112 if settings.encoder == "spot" else 224)
        return Camera(size=(width, width * 4 // 7), coarse=True)

    def build(self, settings: Any, spec: Spec, pretrained: bool) -> Network:
        without = _left_out(settings)
        options = (spec.beams, pretrained, "background" not in without)
        encoders = [
            make_locator(settings.encoder, s.shape, *options) for s in spec.sensors.values()
        ]
        return AnytimeNetwork(encoders, spec.window, spec.beams, without)

    def fit(self, lesson: Lesson) -> list[dict[str, Tensor]]:
        network, without = lesson.network, _left_out(lesson.settings)
        assert isinstance(network, AnytimeNetwork)
        targets = [_targets(lesson, part, without) for part in lesson.parts]
        errors = []
        for number, (name, sensor) in enumerate(lesson.spec.sensors.items()):
            located = isinstance(network.encoders[number], Locator)
            errors.append(PLACE_ERROR if located else sensor.unit_error())
            if located:
                fit_locator(lesson, number, name, targets, "augmentation" not in without)
        episodes = []
        for part, target in zip(lesson.parts, targets, strict=True):
            tables = [encode_all(lesson, part, *each) for each in enumerate(lesson.spec.sensors)]
            episodes.append(Episodes(part, tables, errors, target, without))
        _fit_scales(network, episodes)
        held = _validation_examples(episodes, lesson.settings.seed)
        network.load_state_dict(_fit_motion(lesson, network, episodes, held))
        if "calibration" not in without:
            _calibrate(network, held)
        _map_powers(lesson)
        return [network.state_dict()]


def _targets(lesson: Lesson, part: Part, without: list[str]) -> Tensor:
    """What to predict in each slot: the label, blended with the powers and a teacher's view."""
    labels = torch.from_numpy(part.labels.clip(0))
    target = functional.one_hot(labels, lesson.spec.beams).float()
    power = part.inputs.recording.power
    if power is not None and "power" not in without:
        level = 10 * torch.from_numpy(np.nan_to_num(power[part.train])).log10()
        soft = (level / POWER_TEMPERATURE_DB).softmax(1).float()
        target[part.train] = target[part.train].lerp(soft, 0.5)
    target = target.to(lesson.device)
    if teacher := lesson.teacher:
        # The teacher sees each slot's fresh observation; the student will see stale ones.
        its = Inputs(part.inputs.recording, teacher.spec)
        fresh = its.under(Budget.parse(1), "accumulated", 0, part.end)
        view = forward.logits(teacher.network, its, [fresh], part.train)[0].softmax(1)
        target[part.train] = target[part.train].lerp(view, lesson.settings.kd_weight)
    return target


@torch.no_grad()
def _fit_scales(network: AnytimeNetwork, episodes: list[Episodes]) -> None:
    """Set what needs no gradient: the horizon, and a first guess of the bearing at each place."""
    longest = max(float(e.part.inputs.elapsed[e.part.train].max()) for e in episodes)
    network.horizon.fill_(min(1.5 * longest + 10, LONGEST_HORIZON))
    network.temperature.zero_()
    labels = torch.cat([e.targets[e.part.train].argmax(1) for e in episodes])
    bearings = network.bearings[0, 0, labels, None]
    for sensor, reader in enumerate(network.readers):
        places = torch.cat([e.tables[sensor][e.part.train] for e in episodes])
        ridge = 0.05 * len(places) * torch.eye(places.shape[1], device=places.device)
        slope = torch.linalg.solve(places.T @ places + ridge, places.T @ bearings)
        reader.slope.copy_(slope)  # type: ignore[operator]


def _validation_examples(episodes: list[Episodes], seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    draws = -(-VALIDATION_EXAMPLES // sum(len(e.part.validation) for e in episodes))
    # Drift stays in: validation follows training so closely that it shows less than use will.
    calm = [replace(each, without=[*each.without, "speeds", "outliers"]) for each in episodes]
    repeated = calm * min(draws, 50)
    return Examples.join([each.draw(each.part.validation, rng) for each in repeated])


def _fit_motion(
    lesson: Lesson, network: AnytimeNetwork, episodes: list[Episodes], held: Examples
) -> dict[str, Tensor]:
    settings = lesson.settings
    size = settings.batch_size

    def losses(rng: np.random.Generator) -> Iterator[Tensor]:
        drawn: list[Examples] = []
        while sum(len(each.ages) for each in drawn) < STEPS * size and len(drawn) < 100:
            drawn += [each.draw(each.part.train, rng) for each in episodes]
        examples = Examples.join(drawn)
        examples = examples[torch.randperm(len(examples.ages))[: STEPS * size]]
        for start in range(0, len(examples.ages), size):
            batch = examples[start : start + size]
            members = network.members(batch.features, batch.ages, batch.elapsed)
            yield -(members * batch.targets).sum(-1).mean()

    @torch.no_grad()
    def validate(_: list[int]) -> list[float]:
        logits = network.head(held.features, held.ages, held.elapsed)
        return [functional.cross_entropy(logits, held.targets).item()]

    parameters = [p for name, p in network.named_parameters() if not name.startswith("encoders.")]
    optimizer = torch.optim.AdamW(
        parameters, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    number = len(network.encoders)
    stage = loop.Stage(
        number, "Learning motion", optimizer, losses, validate, clip=1.0, settle=True
    )
    return loop.run(lesson, stage)[0]


def _calibrate(network: AnytimeNetwork, held: Examples) -> None:
    """Choose the temperature at each age that makes the validation labels likeliest."""
    with torch.no_grad():
        logits = network.pooled(held.features, held.ages, held.elapsed)
    temperature = network.temperature.requires_grad_()
    optimizer = torch.optim.LBFGS([temperature], line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        calibrated = network.calibrated(logits, held.ages, held.elapsed)
        # The penalty stands in for the passes that a short validation lacks.
        total = functional.cross_entropy(calibrated, held.targets)
        total = total + 0.05 * temperature.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    network.temperature = temperature.detach()


def _map_powers(lesson: Lesson) -> None:
    powers, passes = [], []
    for number, part in enumerate(lesson.parts):
        recording = part.inputs.recording
        if recording.power is not None:
            power = recording.power[part.train]
            powers.append(np.fmax(power, np.nanmin(power, 1, keepdims=True)))
            passes.append(recording.pass_start[part.train] * len(lesson.parts) + number)
    if powers:
        arrays = (np.concatenate(powers), np.concatenate(passes))
        lesson.spec.power_map = fit_power_map(*arrays, lesson.settings.seed)
