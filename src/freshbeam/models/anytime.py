"""The anytime predictor: it moves the last known place forward, and reads the beam there."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from freshbeam.models.network import Network

MEMBERS = 4  # small networks, trained side by side and averaged
GUESSES = 2  # per member and sensor: on a two-way road one place has two futures
PACE = 20.0  # slots: the unit of time inside the network


class Linears(nn.Module):
    """One linear layer per member, applied to (members, n, inputs) in a single product."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / inputs**0.5
        self.weight = nn.Parameter(torch.empty(MEMBERS, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(MEMBERS, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


def _mlp(inputs: int, hidden: int, outputs: int, gain: float) -> nn.Sequential:
    first, second = Linears(inputs, hidden), Linears(hidden, hidden)
    return nn.Sequential(first, nn.SiLU(), second, nn.SiLU(), Linears(hidden, outputs, gain))


class Reader(nn.Module):
    """From a place, in one sensor's coordinates, to a bearing among the beams."""

    slope: Tensor  # a straight-line fit, which the layers only have to bend

    def __init__(self, width: int, beams: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(Linears(width, 32), nn.SiLU())
        self.bearing = Linears(32, 1)
        self.others = Linears(
            32, beams, 0.1
        )  # what one bearing cannot say: reflections, 2-D arrays
        self.register_buffer("slope", torch.zeros(width, 1))

    def forward(self, places: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(places)
        return places @ self.slope + self.bearing(hidden), self.others(hidden)


class AnytimeNetwork(Network):
    horizon: Tensor  # slots: what training has seen of a pass
    temperature: Tensor  # the logits' log scale: always, per log age, and with no observation

    def __init__(
        self, encoders: list[Any], window: int, beams: int, without: Collection[str]
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders)
        self.without = without
        widths = [encoder.width for encoder in encoders]
        clues = 2 + sum(window * width + 2 * window + 1 for width in widths)
        self.sizes = [GUESSES * (2 * width + 2) for width in widths]
        self.motion = _mlp(clues, 48, sum(self.sizes), 0.3)
        self.readers = nn.ModuleList(Reader(width, beams) for width in widths)
        self.bearings = nn.Parameter(torch.linspace(-1.7, 1.7, beams).repeat(MEMBERS, 1, 1))
        self.register_buffer("horizon", torch.tensor(100.0))
        self.register_buffer("temperature", torch.zeros(3))

    def members(self, features: list[Tensor], ages: Tensor, elapsed: Tensor) -> Tensor:
        """Each member's log-probabilities, (members, n, beams)."""
        # Past the horizon a pass's beginning says nothing, as when nobody announces passes.
        known = (elapsed[:, None] <= self.horizon).float() * ("start" not in self.without)
        since = elapsed[:, None] * known
        present = ages >= 0
        age = torch.where(present[..., :1], ages[..., :1], since[:, None]).minimum(self.horizon)
        gaps = ages[..., 1:] - ages[..., :1]
        paired = (present[..., 1:] & (gaps <= self.horizon)).float() * (
            "motion" not in self.without
        )
        gaps = gaps * paired
        timing = [present[..., :1].float(), age / PACE, age.log1p() / 2, paired, gaps.log1p() / 3]
        clues = [known, (since / 10).log1p(), torch.cat(timing, -1).flatten(1)]
        places, speeds = [], []
        for sensor, seen in enumerate(features):
            seen = seen.clamp(-6, 6)
            per_slot = (PACE * paired[:, sensor] / (gaps[:, sensor] + 1))[..., None]
            places.append(seen[:, 0] * present[:, sensor, :1])
            speeds.append(((seen[:, :1] - seen[:, 1:]) * per_slot).clamp(-6, 6))
            clues += [places[-1], speeds[-1].flatten(1)]
        guesses = self.motion(torch.cat(clues, 1).expand(MEMBERS, -1, -1)).split(self.sizes, -1)

        anything = present[..., 0].any(1, keepdim=True)
        beams, weights = [], []
        for sensor, (guess, reader) in enumerate(zip(guesses, self.readers, strict=True)):
            width = places[sensor].shape[1]
            shift, speed, sharpness, weight = guess.unflatten(-1, (GUESSES, -1)).split(
                [width, width, 1, 1], -1
            )
            speed = speed + speeds[sensor][:, :1].sum(1, keepdim=True)
            moved = places[sensor][:, None] + shift + speed * (age[:, sensor, None] / PACE)
            bearing, others = reader(moved.flatten(1, 2))
            # A Student's t around the bearing: its tails allow for a wrong observation.
            miss = (bearing - self.bearings) * (sharpness.flatten(1, 2).clamp(max=4) + 1.5).exp()
            logits = others - 1.5 * (miss.square() / 2).log1p()
            beams.append(logits.log_softmax(-1).unflatten(1, (-1, GUESSES)))
            silent = anything & ~present[:, sensor, :1]
            weights.append(weight - 30.0 * silent[..., None])
        return (torch.cat(beams, 2) + torch.cat(weights, 2).log_softmax(2)).logsumexp(2)

    def pooled(self, features: list[Tensor], ages: Tensor, elapsed: Tensor) -> Tensor:
        # A clamp, not a sum: the ONNX exporter drops the addition of so small a number.
        return self.members(features, ages, elapsed).exp().mean(0).clamp(min=1e-9).log()

    def head(self, features: list[Tensor], ages: Tensor, elapsed: Tensor) -> Tensor:
        return self.calibrated(self.pooled(features, ages, elapsed), ages, elapsed)

    def calibrated(self, logits: Tensor, ages: Tensor, elapsed: Tensor) -> Tensor:
        newest = ages[..., 0]
        freshest = torch.where(newest >= 0, newest, 1e9).amin(1, keepdim=True)
        blind = freshest >= 1e9
        age = torch.where(blind, elapsed[:, None], freshest)
        capped = age.minimum(self.horizon)
        always, by_age, unseen = self.temperature
        scale = (always + torch.where(blind, unseen, by_age * (capped / 5).log1p())).exp()
        # An outage longer than any pass leaves nothing to be sure of. The ranking stays.
        trust = 1e-3 + 0.999 / (1 + (age / (0.6 * self.horizon)).clamp(max=100) ** 8)
        sure = (logits * scale).softmax(-1)
        return (trust * sure + (1 - trust) / logits.shape[-1]).clamp(min=1e-12).log()
