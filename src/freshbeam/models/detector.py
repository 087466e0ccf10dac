"""A small network that finds every vehicle in a frame, or in a lidar's or radar's picture."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from freshbeam.errors import UserError
from freshbeam.models.encoders import ENCODERS, Backbone

CANDIDATES = 16
LEAST_SCORE = 0.02  # of a candidate that is reported
CELL = 2  # pixels along a cell of the map
NUDGE = 1.5  # pixels that a cell's point may lie from its middle
CHANNELS = 16
BACKBONE_STRIDE = 16


def brightness(frames: Tensor) -> Tensor:
    """Log intensity less each colour's mean, as (n, 3, height, width).

    A change of exposure or of white balance leaves it nearly as it was.
    """
    level = (frames.permute(0, 3, 1, 2).float().contiguous() + 40).log()
    return level - level.mean((2, 3), keepdim=True)


class Spot(nn.Module):
    """A map of the frame and of how it differs from the empty street. A cell sees 32×16 pixels."""

    streets: Tensor

    def __init__(self, streets: Tensor) -> None:
        super().__init__()
        self.register_buffer("streets", brightness(streets))
        self.layers = nn.Sequential(
            *_layer(6, (2 * CELL, 2 * CELL), stride=CELL, padding=CELL // 2),
            *_layer(CHANNELS, (3, 3), padding=1),
            *_layer(CHANNELS, (3, 3), padding=2, dilation=2),
            *_layer(CHANNELS, (1, 3), padding=(0, 4), dilation=(1, 4)),  # cars are long
        )

    def forward(self, frames: Tensor) -> Tensor:
        seen, street = brightness(frames), self.streets
        if len(street) > 1:  # the one that each frame is most like
            street = street[(seen[:, None] - street).abs().mean((2, 3, 4)).argmin(1)]
        both = torch.cat([seen, 3 * (seen - street)], 1)
        return self.layers(both.contiguous(memory_format=torch.channels_last))


def _layer(inputs: int, kernel: tuple[int, int], **options: Any) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, CHANNELS, kernel, bias=False, **options)
    return [layer, nn.BatchNorm2d(CHANNELS), nn.ReLU(inplace=True)]


class Backed(nn.Module):
    """A timm backbone's map, with `Spot`'s added: its own cells are as wide as a car."""

    def __init__(self, name: str, streets: Tensor) -> None:
        super().__init__()
        height, width = streets.shape[1:3]
        below, beside = -height % BACKBONE_STRIDE, -width % BACKBONE_STRIDE
        self.padding = (0, 0, 0, beside, 0, below)
        self.backbone = Backbone(name, (height + below, width + beside, 3), True, maps=True)
        self.narrow = nn.Sequential(*_layer(self.backbone.width, (1, 1)))
        self.fine = Spot(streets)
        self.join = nn.Sequential(*_layer(2 * CHANNELS, (1, 1)))

    def forward(self, frames: Tensor) -> Tensor:
        padded, fine = functional.pad(frames.float(), self.padding), self.fine(frames)
        size = [pixels // CELL for pixels in padded.shape[1:3]]
        coarse = functional.interpolate(self.narrow(self.backbone(padded)), size, mode="bilinear")
        return self.join(torch.cat([fine, coarse[:, :, : fine.shape[2], : fine.shape[3]]], 1))


class Detector(nn.Module):
    """From uint8 frames (n, height, width, 3) to candidates (n, CANDIDATES, 4), the best first.

    A candidate is x and y in fractions of the frame, a heading from −1 (toward smaller x) to 1,
    and a score from 0 to 1. Where there are no more candidates, all four are 0.

    `streets` has each recording's frame without vehicles. Only the rows in `band` are read, so
    a frame may end after them.
    """

    def __init__(self, streets: Tensor, band: slice, encoder: str = "spot") -> None:
        super().__init__()
        if encoder in ENCODERS:
            raise UserError(
                f"The encoder {encoder} gives a vector, and the detector needs a map of the "
                "frame. Use spot or a timm backbone, or the recipe paper."
            )
        self.band = band
        self.height, self.width = streets.shape[1:3]
        streets = streets[:, band]
        self.maps = Spot(streets) if encoder == "spot" else Backed(encoder, streets)
        self.read = nn.Conv2d(CHANNELS, 4, 1)
        assert self.read.bias is not None
        with torch.no_grad():  # at first there is nothing anywhere
            self.read.weight.mul_(0.3)
            self.read.bias.copy_(torch.tensor([-6.0, 0, 0, 0]))

    def search(self, band: Tensor) -> tuple[Tensor, Tensor]:
        """The candidates in frames cut to the band, placed in its pixels; and the cells' heat.

        Each cell c has a heat h, a point and a heading. A cell that is hotter than its neighbours
        is a candidate, and speaks for the 3×3 cells around it:

            score = m / (1 + m),    point = Σ exp(h_c) point_c / m,    m = Σ exp(h_c)
        """
        heat, details = self.read(self.maps(band)).contiguous().split([1, 3], 1)
        y, x = ((torch.arange(n, device=heat.device) + 0.5) * CELL for n in heat.shape[2:])
        nudge, heading = details.tanh().split([2, 1], 1)
        points = torch.stack(torch.meshgrid(x, y, indexing="xy")) + NUDGE * nudge
        weight = heat.clamp(-30, 30).exp()
        weighted = torch.cat([weight * points, weight * heading, weight], 1)
        sums = 9 * functional.avg_pool2d(weighted, 3, 1, 1)
        hottest = heat >= functional.max_pool2d(heat.detach(), 3, 1, 1)
        mass, cells = (sums[:, 3:] * hottest).flatten(2).topk(CANDIDATES)
        sums = sums.flatten(2).gather(2, cells.expand(-1, 4, -1))
        found = torch.cat([sums[:, :3] / sums[:, 3:], mass / (1 + mass)], 1)
        return found.transpose(1, 2), heat.flatten(1)

    def forward(self, frames: Tensor) -> Tensor:
        x, y, heading, score = self.search(frames[:, self.band])[0].unbind(-1)
        place = x / self.width, (y + self.band.start) / self.height
        return torch.stack([*place, heading, score], -1) * (score >= LEAST_SCORE)[..., None]
