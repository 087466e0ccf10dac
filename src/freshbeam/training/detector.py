"""Teaching the detector from beams alone.

Nothing tells which vehicle is the user. But the user's vehicle is the one at a place where the
beam that was measured is usual, so each labelled frame rewards its candidate that explains the
beam best, and every candidate pays for its score:

    loss = −log(max_k score_k p(beam | place_k) / p(beam) + MISSED) + PRICE Σ_k score_k

A vehicle whose looks make it the user in a share q of frames thus gets a score near q / PRICE,
and a second candidate on one vehicle only pays. p(beam | place) is a kernel estimate from where
the user was last found in other frames, which assumes no order of the beams.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from freshbeam.conventions import Array, FloatArray, IntArray
from freshbeam.errors import UserError
from freshbeam.models.detector import CELL, Backed, Detector, brightness
from freshbeam.models.devices import seeded
from freshbeam.training import loop
from freshbeam.training.augment import augment, overlay
from freshbeam.training.checkpoint import Checkpoint

EPOCHS = 24
STEPS = 24  # minibatches in an epoch
OVERLAID = 3  # one in so many frames also gets another's vehicles, so that traffic is never new
BACKBONE_RATE = 0.001  # pretrained weights are only nudged
SAMPLE = 512  # frames of a recording that its street, band and beams' places are estimated from
PRICE = 0.7
MISSED = 0.02  # keeps a frame whose user is hidden from steering the training
SHARPNESS = 15  # a beam's share of a label goes with this power of its power
BAND_LEVEL = 0.1  # of the busiest row's evidence, above which a row is searched
BAND_MARGIN = 2  # cells
LEAD = 25  # the most labelled slots before and after, over which a heading is measured
# σ in pixels along x and y, within which a point is drawn to the middle of what has changed.
# Any taller, and two cars in neighbouring lanes are drawn together into one.
WINDOW = (3.0, 1.0)


@dataclass
class Footage:
    """One recording. Only the rows in `train` and `validation` are read.

    Those have a label and a usable frame, and are in time order.
    """

    frames: Array  # (rows, height, width, 3) of uint8, or whatever gives that for an index array
    train: IntArray
    validation: IntArray
    labels: IntArray  # (rows,), from 0
    passes: Array  # (rows,): numbers or names; users who are there at once have their own
    power: FloatArray | None = None  # (rows, beams), linear; NaN where a beam was not measured

    def targets(self, rows: IntArray) -> Tensor:
        """Each row's label as shares of the beams: those nearly as strong as the best get some."""
        if self.power is None:
            beams = max(self.labels[self.train].max(), self.labels[self.validation].max(initial=0))
            shares = np.zeros((len(rows), beams + 1))
        else:
            power = np.nan_to_num(self.power[rows]).clip(0)
            best = power.max(1, keepdims=True)
            shares = (power / np.where(best > 0, best, 1)) ** SHARPNESS
        shares[np.arange(len(rows)), self.labels[rows]] = 1
        return torch.from_numpy(shares / shares.sum(1, keepdims=True)).float()


class Scenery:
    """What a sample of a recording's training frames shows before any network has seen them."""

    def __init__(self, footage: Footage) -> None:
        self.footage = footage
        self.rows = _spread(footage.train, SAMPLE)
        self.targets = footage.targets(self.rows)
        self.prior = self.targets.mean(0)
        frames = torch.from_numpy(footage.frames[self.rows])
        self.street = frames[_spread(np.arange(len(frames)), 256)].median(0).values.float()
        # Each stretch is held against its own street, since light and shadows move with the hours.
        parts = frames.tensor_split(max(len(frames) // 64, 1))
        chunks = (_change(part, part.median(0).values) for part in parts)
        change = torch.cat([functional.avg_pool2d(chunk, CELL) for chunk in chunks])
        # (frames, rows, columns): how much more than usual each cell differs from the street.
        self.change = _smooth((change - change.median(0).values).clamp(min=0))
        # (beams, rows, columns): the same, squared, when each beam is the best; its peak is 1.
        excess = torch.tensordot(self.targets.T, self.change - self.change.mean(0), 1)
        excess = (excess / (self.targets.sum(0) + 2)[:, None, None]).clamp(min=0).square()
        self.evidence = excess / (excess.amax((1, 2), keepdim=True) + 1e-12)

    def busy_rows(self) -> Tensor:
        """Whether each row of cells has changes that go with the beam."""
        busy = torch.tensordot(self.prior, self.evidence, 1).amax(1)
        return busy >= BAND_LEVEL * busy.max()


class Supervisor(nn.Module):
    """Judges the candidates in one recording's frames by its beams. Places are the band's pixels.

    It is a module so that what it learns is saved with a checkpoint.
    """

    street: Tensor
    targets: Tensor  # (sample, beams)
    prior: Tensor
    headings: Tensor  # of every row
    rough: Tensor  # (beams, cells): p(beam | the user is in the cell), from the scenery alone
    places: Tensor  # (sample, 2): where the user was last found

    def __init__(self, scenery: Scenery, band: slice) -> None:
        super().__init__()
        self.footage, self.rows = scenery.footage, scenery.rows
        cells = slice(band.start // CELL, band.stop // CELL)
        evidence, change = scenery.evidence[:, cells], scenery.change[:, cells]
        counts = scenery.prior[:, None] * evidence.flatten(1)
        counts += (0.01 * counts.sum(0).max() + 1e-9) * scenery.prior[:, None]  # for still cells
        constants = {
            "street": scenery.street[band],
            "targets": scenery.targets,
            "prior": scenery.prior,
            "headings": _headings(self.footage, _peak(evidence)[:, 0].numpy()),
            "rough": counts / counts.sum(0),
        }
        for name, tensor in constants.items():
            self.register_buffer(name, tensor, persistent=False)
        self.register_buffer(
            "places", _peak(change * torch.tensordot(scenery.targets, evidence, 1))
        )
        self.log_bandwidth = nn.Parameter(torch.full((2,), 2.0).log())

    def forward(self, found: Tensor, heat: Tensor, rows: IntArray, frames: Tensor) -> Tensor:
        """The summed loss of these rows, but for the price. In training, `places` is updated."""
        targets = self.footage.targets(rows).to(found.device)
        chance = targets @ self.prior + 1e-6
        wanted = self.headings[rows, None]
        # The direction of travel counts as part of the label: two cars that meet stay two.
        alike = targets @ self.targets.T * (1 + 0.8 * wanted * self.headings[self.rows])
        others = torch.from_numpy(rows[:, None] != self.rows).to(found.device)
        odds = self._odds(found[..., :2], alike / chance[:, None], others.float())
        explains = found[..., 3] * odds * (1 + 0.5 * wanted * found[..., 2])
        best, which = explains.max(1)
        place, heading, _ = found[torch.arange(len(rows)), which].split([2, 1, 1], 1)
        sure = (best / (explains.sum(1) + MISSED)).detach()
        # Beams leave the point free to lie anywhere near the vehicle, and say little about y.
        middle = _middle(_change(frames, self.street), place.detach())
        off = functional.smooth_l1_loss(place, middle, reduction="none", beta=0.5)
        details = 0.25 * off[:, 0] + 0.5 * off[:, 1] + 0.5 * (heading - wanted)[:, 0].square()
        # Every cell takes part in this term, so the right one is rewarded from the first step on.
        roughly = (heat.softmax(1) * (targets @ self.rough)).sum(1) / chance
        if self.training:
            row, kept = torch.nonzero(~others & (best > 0.3)[:, None], as_tuple=True)
            self.places = self.places.index_put((kept,), place.detach()[row])
        return (sure * details - (best + MISSED).log() - 0.5 * (roughly + 1e-3).log()).sum()

    def _odds(self, places: Tensor, alike: Tensor, counted: Tensor) -> Tensor:
        """p(label | place) / p(label) = Σ k_j alike_j / Σ k_j over the sample, (n, candidates).

        k = (1 + d² / 4)⁻⁴ for a distance of d bandwidths. Far from all known places it gives 1.
        """
        scale = (-self.log_bandwidth).exp() / 2
        (x, y), (known_x, known_y) = (places * scale).split(1, -1), (self.places * scale).T
        kernel = (1 + (x - known_x).square() + (y - known_y).square()).pow(-2).square()
        sums = kernel @ torch.stack([alike * counted, counted], -1) + 0.02
        return sums[..., 0] / sums[..., 1]


def train_detector(
    recordings: Sequence[Footage],
    encoder: str = "spot",
    epochs: int = EPOCHS,
    seed: int = 0,
    device: torch.device | str = "cpu",
    checkpoint: Checkpoint | None = None,
    batch_size: int = 24,
    learning_rate: float = 0.02,
    weight_decay: float = 0.05,
) -> Detector:
    """A detector for these recordings' frames, which have one size, about 120 pixels wide.

    It comes back on the CPU, ready to export. Its `checkpoint` must be its own.
    """
    recordings = [footage for footage in recordings if len(footage.train)]
    if not recordings:
        raise UserError("No training frame can be used. `freshbeam inspect` tells why.")
    sceneries = [Scenery(footage) for footage in recordings]
    band = _band(sceneries)
    with seeded(seed, torch.device("cpu")):
        detector = Detector(torch.stack([each.street for each in sceneries]), band, encoder)
    supervisors = [Supervisor(scenery, band) for scenery in sceneries]
    network = nn.ModuleList([detector, *supervisors]).to(device)
    counts = np.array([len(footage.train) for footage in recordings])

    def frames_of(supervisor: Supervisor, rows: IntArray) -> Tensor:
        return torch.from_numpy(supervisor.footage.frames[rows][:, band]).to(device).float()

    def losses(rng: np.random.Generator) -> Iterator[Tensor]:
        for number in rng.choice(len(counts), STEPS, p=counts / counts.sum()).tolist():
            supervisor = supervisors[number]
            rows = rng.choice(supervisor.footage.train, batch_size)
            yield _training_loss(detector, supervisor, rows, frames_of(supervisor, rows))

    @torch.no_grad()
    def validate(_: list[int]) -> list[float]:
        each = []
        for supervisor in supervisors:
            footage = supervisor.footage
            rows = _spread(footage.validation if len(footage.validation) else footage.train, 192)
            frames = frames_of(supervisor, rows)
            found, heat = detector.search(frames)
            loss = supervisor(found, heat, rows, frames) + PRICE * found[..., 3].sum()
            each.append(loss.item() / len(rows))
        return [float(np.mean(each))]

    maps = detector.maps
    pretrained = set(maps.backbone.parameters() if isinstance(maps, Backed) else ())
    groups: list[dict[str, Any]] = [
        {"params": [each for each in network.parameters() if each not in pretrained]},
        {"params": [each for each in maps.parameters() if each in pretrained], "lr": BACKBONE_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, learning_rate, weight_decay=weight_decay, fused=True)
    run = (network, epochs, seed, checkpoint or Checkpoint(None), "Finding vehicles")
    with seeded(seed, torch.device(device)):
        (weights,) = loop.run(loop.Stage(*run, optimizer, losses, validate, settle=True))
    network.load_state_dict(weights)
    return detector.cpu().eval()


def _training_loss(
    detector: Detector, supervisor: Supervisor, rows: IntArray, frames: Tensor
) -> Tensor:
    """The loss of a minibatch, changed as another hour would, with an empty street among it."""
    street = supervisor.street
    count, overlaid = len(rows), len(rows) // OVERLAID
    busy = overlay(frames[:overlaid], frames[count - overlaid :], street)
    shown, moved = augment(torch.cat([busy, frames[overlaid:], street[None]]), street)
    found, heat = detector.search(shown)
    half = moved.new_tensor([street.shape[1], street.shape[0]]) / 2
    found = found - functional.pad(moved * half, (0, 2))[:, None]
    # An overlaid frame has two labels: its own, and that of the frame that was laid over it.
    seen, labelled = np.r_[:count, :overlaid], np.r_[:count, count - overlaid : count]
    loss = supervisor(found[seen], heat[seen], rows[labelled], frames[labelled])
    return (loss + PRICE * found[..., 3].sum()) / len(seen)


def _spread(rows: IntArray, most: int) -> IntArray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _smooth(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, 3, 1, 1)


def _change(frames: Tensor, street: Tensor) -> Tensor:
    """How much each pixel differs from the empty street, (n, height, width)."""
    return (brightness(frames) - brightness(street[None])).abs().mean(1)


def _peak(maps: Tensor) -> Tensor:
    """The middle of each map's highest cell, as x and y in pixels."""
    cell, columns = maps.flatten(1).argmax(1), maps.shape[2]
    return (torch.stack([cell % columns, cell // columns], 1) + 0.5) * CELL


def _band(sceneries: list[Scenery]) -> slice:
    """The rows of pixels in which users drive. A road is often a quarter of the picture."""
    busy = torch.stack([scenery.busy_rows() for scenery in sceneries]).any(0)
    rows = torch.nonzero(busy)[:, 0].tolist()
    first, last = max(rows[0] - BAND_MARGIN, 0), min(rows[-1] + BAND_MARGIN + 1, len(busy))
    return slice(first * CELL, last * CELL)


def _headings(footage: Footage, beam_x: FloatArray) -> Tensor:
    """For each row, toward 1 while the labels move to beams at a larger x, and −1 the other way."""
    headings = np.zeros(len(footage.labels), np.float32)
    for rows in (footage.train, footage.validation):
        rows = rows[np.argsort(footage.passes[rows], kind="stable")]
        for drive in np.split(rows, np.unique(footage.passes[rows], return_index=True)[1]):
            if len(drive):
                lead = int(np.clip(len(drive) // 5, 1, LEAD))
                x = np.pad(beam_x[footage.labels[drive]], lead, "edge")
                headings[drive] = np.tanh((x[2 * lead :] - x[: -2 * lead]) / CELL)
    return torch.from_numpy(headings)


def _middle(change: Tensor, places: Tensor) -> Tensor:
    """One step of mean shift: the middle of what has changed around each place."""
    noise = 2 * change.mean((1, 2), keepdim=True).clamp(max=0.05)
    mask = (change - noise).clamp(0, 0.2) + 1e-4  # capped, or a headlight would draw the point
    x, y = (torch.arange(n, device=change.device) + 0.5 for n in change.shape[:0:-1])
    near_x = (-0.5 * ((x - places[:, :1]) / WINDOW[0]).square()).exp()
    near_y = (-0.5 * ((y - places[:, 1:]) / WINDOW[1]).square()).exp()
    weight = mask * near_x[:, None] * near_y[..., None]
    return torch.stack([weight.sum(1) @ x, weight.sum(2) @ y], 1) / weight.sum((1, 2))[:, None]
