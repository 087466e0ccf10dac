"""The anytime network of format 1, kept so that those models still give the beams they gave.

It moves the last known place forward, and reads the beam there. Nothing trains it.
"""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from freshbeam.models.encoders import Backbone, convolution
from freshbeam.models.network import Network
from freshbeam.sensing.spec import Spec

MEMBERS = 4  # small networks, trained side by side and averaged
GUESSES = 2  # per member and sensor: on a two-way road one place has two futures
PACE = 20.0  # slots: the unit of time inside the network


class Linears(nn.Module):
    """One linear layer per member, applied to (members, n, inputs) in a single product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(MEMBERS, inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(MEMBERS, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    first, second = Linears(inputs, hidden), Linears(hidden, hidden)
    return nn.Sequential(first, nn.SiLU(), second, nn.SiLU(), Linears(hidden, outputs))


class Reader(nn.Module):
    """From a place, in one sensor's coordinates, to a bearing among the beams."""

    slope: Tensor  # a straight-line fit, which the layers only have to bend

    def __init__(self, width: int, beams: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(Linears(width, 32), nn.SiLU())
        self.bearing = Linears(32, 1)
        self.others = Linears(32, beams)  # what one bearing cannot say, such as reflections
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
        inputs = 2 + sum(window * width + 2 * window + 1 for width in widths)
        self.sizes = [GUESSES * (2 * width + 2) for width in widths]
        self.motion = _mlp(inputs, 48, sum(self.sizes))
        self.readers = nn.ModuleList(Reader(width, beams) for width in widths)
        self.bearings = nn.Parameter(torch.zeros(MEMBERS, 1, beams))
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
        inputs = [known, (since / 10).log1p(), torch.cat(timing, -1).flatten(1)]
        places, speeds = [], []
        for sensor, seen in enumerate(features):
            seen = seen.clamp(-6, 6)
            per_slot = (PACE * paired[:, sensor] / (gaps[:, sensor] + 1))[..., None]
            places.append(seen[:, 0] * present[:, sensor, :1])
            speeds.append(((seen[:, :1] - seen[:, 1:]) * per_slot).clamp(-6, 6))
            inputs += [places[-1], speeds[-1].flatten(1)]
        guesses = self.motion(torch.cat(inputs, 1).expand(MEMBERS, -1, -1)).split(self.sizes, -1)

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

    def head(self, features: list[Tensor], ages: Tensor, elapsed: Tensor) -> Tensor:
        # A clamp, not a sum: the ONNX exporter drops the addition of so small a number.
        logits = self.members(features, ages, elapsed).exp().mean(0).clamp(min=1e-9).log()
        newest = ages[..., 0]
        freshest = torch.where(newest >= 0, newest, 1e9).amin(1, keepdim=True)
        blind = freshest >= 1e9
        age = torch.where(blind, elapsed[:, None], freshest)
        capped = age.minimum(self.horizon)
        always, by_age, unseen = self.temperature
        scale = (always + torch.where(blind, unseen, by_age * (capped / 5).log1p())).exp()
        # An outage longer than any pass leaves nothing to be sure of. The ranking stays.
        confidence = 1e-3 + 0.999 / (1 + (age / (0.6 * self.horizon)).clamp(max=100) ** 8)
        sure = (logits * scale).softmax(-1)
        return (confidence * sure + (1 - confidence) / logits.shape[-1]).clamp(min=1e-12).log()


class Numbers(nn.Identity):
    """GPS and boxes are places already."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.width = shape[0]


class Spot(nn.Module):
    """A map of what differs from the empty street, at a quarter of the frame's size."""

    width = 16
    street: Tensor  # the training frames' median

    def __init__(self, shape: tuple[int, ...], background: bool = True) -> None:
        super().__init__()
        self.background = background
        self.register_buffer("street", torch.zeros(shape))
        self.layers = nn.Sequential(
            *convolution(6, 16, 3, stride=2),
            *convolution(16, 16, 3, stride=2),
            *convolution(16, 16, 3),
            *convolution(16, 16, 3, dilation=2),
        )

    def forward(self, frames: Tensor) -> Tensor:
        seen = brightness(frames)
        change = seen - brightness(self.street[None]) if self.background else seen
        return self.layers(torch.cat([seen, 3 * change], -1).permute(0, 3, 1, 2))


def brightness(frames: Tensor) -> Tensor:
    """Log intensity less the frame's mean: a change of exposure leaves it nearly as it was."""
    level = (frames.float() + 40).log()
    return level - level.mean((1, 2, 3), keepdim=True)


class Locator(nn.Module):
    """Attends to one place in a feature map: its x and y, how sure that is, and the heading."""

    width = 4
    mean: Tensor
    scale: Tensor

    def __init__(self, maps: Any, beams: int) -> None:
        super().__init__()
        self.maps = maps
        self.read = nn.Conv2d(maps.width, 4, 1)
        # Stored with the rest, though only the training used it.
        self.beam = nn.Sequential(nn.Linear(2, 32), nn.SiLU(), nn.Linear(32, beams))
        self.register_buffer("mean", torch.zeros(4))
        self.register_buffer("scale", torch.ones(4))

    def forward(self, frames: Tensor) -> Tensor:
        maps = self.read(self.maps(frames))
        y, x = ((torch.arange(n, device=maps.device) + 0.5) * (2 / n) - 1 for n in maps.shape[2:])
        cells = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1)
        heat, details = maps[:, 0].flatten(1), maps[:, 1:].flatten(2)
        attention = heat.log_softmax(1)
        # Only around the peak: the mean of two cars is a place where there is none.
        near = attention - 20 * (cells - cells[attention.argmax(1)][:, None]).square().sum(-1)
        focus = near.softmax(1)
        # A cell is coarser than a beam, so each also says where in it the user is.
        nudge, heading = (details * focus[:, None]).sum(2).tanh().split([2, 1], 1)
        found = [focus @ cells + 0.1 * nudge, near.exp().sum(1, keepdim=True), heading]
        return (torch.cat(found, 1) - self.mean) / self.scale


def build(settings: Any, spec: Spec, without: str | None) -> Network:
    """The network, without its weights. `without` names the ideas that its training left out."""
    left_out = (without or "").split(",")
    encoders: list[nn.Module] = []
    for shape in (sensor.shape for sensor in spec.sensors.values()):
        if len(shape) == 1:
            encoders.append(Numbers(shape))
        elif settings.encoder == "spot":
            encoders.append(Locator(Spot(shape, "background" not in left_out), spec.beams))
        else:
            encoders.append(
                Locator(Backbone(settings.encoder, shape, False, maps=True), spec.beams)
            )
    return AnytimeNetwork(encoders, spec.window, spec.beams, left_out)
