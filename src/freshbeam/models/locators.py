"""Encoders of the anytime recipe. For a frame they say where the user is, which pooling forgets."""

from typing import Any

import torch
from torch import Tensor, nn

from freshbeam.errors import UserError
from freshbeam.models.encoders import ENCODERS, Backbone, convolution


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
        # The beam at each place. It only teaches the attention where to look.
        self.beam = nn.Sequential(nn.Linear(2, 32), nn.SiLU(), nn.Linear(32, beams))
        self.register_buffer("mean", torch.zeros(4))
        self.register_buffer("scale", torch.ones(4))

    def locate(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The four numbers, with x and y in (−1, 1), and the attention (n, cells)."""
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
        return torch.cat(found, 1), attention.exp()

    def forward(self, frames: Tensor) -> Tensor:
        return (self.locate(frames)[0] - self.mean) / self.scale


def make_locator(
    name: str, shape: tuple[int, ...], beams: int, pretrained: bool, background: bool
) -> nn.Module:
    if len(shape) == 1:
        return Numbers(shape)
    if name == "spot":
        return Locator(Spot(shape, background), beams)
    if name not in ENCODERS:
        return Locator(Backbone(name, shape, pretrained, maps=True), beams)
    raise UserError(
        f"The encoder {name} gives a vector, and the anytime recipe needs a map of the frame. "
        "Use spot or a timm backbone, or add --recipe paper."
    )
