"""The anytime recipe's first stage: teaching a camera's encoder where the user is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from freshbeam.conventions import IntArray
from freshbeam.errors import UserError
from freshbeam.models import forward
from freshbeam.models.locators import Locator, Spot, brightness
from freshbeam.training import loop
from freshbeam.training.augment import augment
from freshbeam.training.lesson import Lesson, Part
from freshbeam.training.source import Source

STEPS = 32  # minibatches in an epoch
FRAMES = 32  # in a minibatch
LEAD = 12  # slots before and after, over which a heading is measured
SAMPLE = 512  # frames that the empty street and the scaling are estimated from


def _usable(part: Part, sensor: str, rows: IntArray) -> IntArray:
    return rows[part.inputs.prepared[sensor].delivered(np.ones(part.end, bool))[rows]]


def _sample(rows: IntArray) -> IntArray:
    """At most `SAMPLE` of the rows, evenly spread."""
    return rows[:: -(-len(rows) // SAMPLE) or 1]


def _headings(part: Part) -> Tensor:
    """Toward 1 in slots where the best beam is rising, and toward −1 where it is falling."""
    labels, start = part.labels, part.inputs.recording.pass_start
    heading = np.zeros(part.end)
    for rows in (part.train, part.validation):
        for drive in np.split(rows, np.flatnonzero(np.diff(start[rows])) + 1):
            padded = np.pad(labels[drive], LEAD, "edge")
            heading[drive] = np.tanh((padded[2 * LEAD :] - padded[: -2 * LEAD]) / 2)
    return torch.from_numpy(heading).float()


def _ballots(samples: list[Tensor], streets: list[Tensor], targets: Tensor, grid: Any) -> Tensor:
    """For each cell of the map, the beams that were best while something was there."""
    changes = [
        (brightness(frames) - brightness(street[None])).abs().mean(-1)
        for frames, street in zip(samples, streets, strict=True)
    ]
    change = functional.adaptive_avg_pool2d(torch.cat(changes), grid).flatten(1)
    counts = (change - change.median(0).values).clamp(min=0).square().T @ targets
    counts += 0.02 * counts.sum(1).max() / counts.shape[1] + 1e-9  # a still cell has no opinion
    return counts / counts.sum(1, keepdim=True)


def fit_locator(
    lesson: Lesson, number: int, sensor: str, targets: list[Tensor], augmented: bool
) -> None:
    """Train the encoder on fresh frames. `targets` has each part's wanted beam probabilities."""
    locator = lesson.network.encoders[number]
    assert isinstance(locator, Locator)
    rows = [_usable(part, sensor, part.train) for part in lesson.parts]
    if not all(map(len, rows)):
        raise UserError("No training frame can be used. `freshbeam inspect` tells why.")
    values = [part.inputs.prepared[sensor].values for part in lesson.parts]
    sources = [Source(v, r, lesson.device) for v, r in zip(values, rows, strict=True)]
    samples = [s[_sample(r)] for s, r in zip(sources, rows, strict=True)]
    streets = [sample.median(0).values.float() for sample in samples]
    if isinstance(locator.maps, Spot):
        locator.maps.street.copy_(torch.stack(streets).mean(0))
    shown = [target[_sample(r)] for target, r in zip(targets, rows, strict=True)]
    with torch.no_grad():
        grid = locator.maps.eval()(samples[0][:1]).shape[2:]
    ballots = _ballots(samples, streets, torch.cat(shown), grid)
    shares = np.array([len(r) for r in rows]) / sum(map(len, rows))

    headings = [_headings(part).to(lesson.device) for part in lesson.parts]

    def loss(frames: Tensor, moved: Tensor, part: int, batch: IntArray) -> Tensor:
        found, attention = locator.locate(frames)
        # Every cell votes for its beam, so the right one is rewarded from the first step on.
        votes = (attention @ ballots + 1e-9).log()
        read = locator.beam(3 * (found[:, :2] - moved)).log_softmax(-1)
        turned = functional.mse_loss(found[:, 3], headings[part][batch])
        return (turned - ((votes + read) * targets[part][batch]).sum(1).mean()) / 2

    def losses(rng: np.random.Generator) -> Iterator[Tensor]:
        for part in rng.choice(len(rows), STEPS, p=shares).tolist():
            batch = rng.choice(rows[part], FRAMES)
            frames, moved = sources[part][batch], torch.zeros(1, device=lesson.device)
            if augmented:
                frames, moved = augment(frames, streets[part])
            yield loss(frames, moved, part, batch)

    @torch.no_grad()
    def validate(_: list[int]) -> list[float]:
        each = []
        for number, (part, frames) in enumerate(zip(lesson.parts, values, strict=True)):
            held = _usable(part, sensor, part.validation)
            for batch in np.array_split(_sample(held), 4):
                if len(batch):
                    pixels = torch.from_numpy(frames[batch]).to(lesson.device)
                    each.append(loss(pixels, pixels.new_zeros(1), number, batch).item())
        return [float(np.mean(each or [0.0]))]

    settings = lesson.settings
    groups = [{"params": [*locator.read.parameters(), *locator.beam.parameters()]}]
    # Pretrained weights are only nudged.
    rate = settings.learning_rate * (1 if isinstance(locator.maps, Spot) else 0.05)
    groups.append({"params": list(locator.maps.parameters()), "lr": rate})
    optimizer = torch.optim.AdamW(
        groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    stage = loop.Stage(number, "Finding the user", optimizer, losses, validate, settle=True)
    lesson.network.load_state_dict(loop.run(lesson, stage)[0])
    lesson.network.eval()
    with torch.no_grad():
        chunks = torch.cat(samples).split(FRAMES)
        places = torch.cat([locator.locate(chunk)[0] for chunk in chunks])
    spread = max(places[:, :2].std(0, correction=0).max().item(), 1e-3)
    locator.mean.copy_(places.mean(0))
    locator.scale.copy_(torch.tensor([spread, 0.3 * spread, 0.5, 1.0]))


def encode_all(lesson: Lesson, part: Part, number: int, sensor: str) -> Tensor:
    """Every training and validation slot's encoding, then a row of zeros for `NONE`."""
    prepared = part.inputs.prepared[sensor]
    rows = np.flatnonzero(prepared.delivered(np.ones(part.end, bool)))
    encoded = forward.encode(lesson.network.encoders[number], prepared.values, rows, lesson.device)
    table = encoded.new_zeros(part.end + 1, encoded.shape[1])
    table[rows] = encoded[:-1]
    return table
