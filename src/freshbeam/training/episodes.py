"""Training examples for every budget at once: slots of a full recording, under random schedules."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from freshbeam.conventions import NONE, BoolArray, FloatArray, IntArray
from freshbeam.sensing.sensors import Gps
from freshbeam.training.lesson import Part

LOWEST_RATE = 0.025
STRETCH = 4096  # slots per schedule; a long recording gives a random stretch of so many
WARP = 0.12  # spread of the log of the speed
DRIFT = 0.3  # an error that all of a history shares, in the sensor's unit errors
FAR_DRIFT = 4.0  # the same for GPS, when another sensor can show it up
JITTER = 0.1
JOINED_LATE = 0.3
UNANNOUNCED = 0.1
WRONG = 0.03  # chance that an observation is of something else


@dataclass
class Examples:
    features: list[Tensor]
    ages: Tensor
    elapsed: Tensor
    targets: Tensor

    def __getitem__(self, rows: slice | Tensor) -> "Examples":
        features = [feature[rows] for feature in self.features]
        return Examples(features, self.ages[rows], self.elapsed[rows], self.targets[rows])

    @classmethod
    def join(cls, many: list["Examples"]) -> "Examples":
        features = [torch.cat(each) for each in zip(*(e.features for e in many), strict=True)]
        rest = zip(*((e.ages, e.elapsed, e.targets) for e in many), strict=True)
        return cls(features, *map(torch.cat, rest))


def _schedule(runs: IntArray, rng: np.random.Generator) -> BoolArray:
    """Each run of slots gets a rate of its own, kept evenly or at random."""
    rate = (LOWEST_RATE ** rng.random(runs[-1] + 1))[runs]
    even = np.diff(np.floor(np.r_[0, rate.cumsum()] + rng.random())) > 0
    return np.where((rng.random(runs[-1] + 1) < 0.6)[runs], even, rng.random(len(runs)) < rate)


@dataclass
class Episodes:
    """Draws examples from one recording, whose observations are already encoded."""

    part: Part
    tables: list[Tensor]  # per sensor, a row per slot
    errors: list[FloatArray]  # per sensor, the unit error of each encoded number
    targets: Tensor
    without: Collection[str]

    def draw(self, rows: IntArray, rng: np.random.Generator) -> Examples:
        """These slots under one random schedule, at other speeds and with sensor errors."""
        inputs, end = self.part.inputs, int(rows[-1]) + 1
        first = int(rng.integers(max(len(rows) - STRETCH, 0) + 1))
        rows = rows[first : first + STRETCH]
        runs = np.cumsum(inputs.new_pass[:end] | (inputs.elapsed[:end].round() % 200 == 0))
        sensed = np.column_stack([_schedule(runs, rng) for _ in self.tables])
        if len(self.tables) > 1:  # together, each alone, or each on its own schedule
            style = rng.integers(len(self.tables) + 3, size=runs[-1] + 1)[runs, None]
            sensed = np.where(style == len(self.tables), sensed[:, :1], sensed)
            sensed &= (style >= len(self.tables)) | (style == np.arange(len(self.tables)))
        sensed[: inputs.recording.pass_start[rows[0]]] = False
        sensed[rows[-1] + 1 :] = False
        seen = inputs.given(sensed)
        places, ages, elapsed = seen.rows[rows], seen.ages[rows], seen.elapsed[rows]
        ages, elapsed = self._retime(ages, elapsed, rng)
        device = self.targets.device
        features = []
        for sensor, table in enumerate(self.tables):
            features.append(table[places[:, sensor]])
            if "errors" not in self.without:
                features[-1] = self._misplace(features[-1], sensor, ages, rng)
        age, since = (torch.from_numpy(a.astype(np.float32)).to(device) for a in (ages, elapsed))
        return Examples(features, age, since, self.targets[rows])

    def _retime(
        self, ages: FloatArray, elapsed: FloatArray, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """The same drive at another speed, joined later, or with its beginning unannounced."""
        count = len(elapsed)
        unseen = elapsed - ages.max((1, 2)).clip(0)
        elapsed = elapsed - unseen * rng.random(count) * (rng.random(count) < JOINED_LATE)
        warp = np.exp(rng.normal(0, 0 if "speeds" in self.without else WARP, count))
        ages = np.where(ages == NONE, NONE, ages * warp[:, None, None])
        return ages, np.where(rng.random(count) < UNANNOUNCED, 1e6, elapsed * warp)

    def _misplace(
        self, features: Tensor, sensor: int, ages: FloatArray, rng: np.random.Generator
    ) -> Tensor:
        count, places, width = features.shape
        drift = np.full(count, DRIFT)
        if isinstance([*self.part.inputs.spec.sensors.values()][sensor], Gps):
            checked = (np.delete(ages[..., 0], sensor, 1) != NONE).any(1)
            drift = np.where(checked, FAR_DRIFT, DRIFT)
        error = rng.normal(size=(count, 1, width)) * drift[:, None, None]
        error = (error + rng.normal(0, JITTER, features.shape)) * self.errors[sensor]
        chance = 0 if "outliers" in self.without else WRONG
        wrong = torch.from_numpy(rng.random((count, places, 1)) < chance).to(features.device)
        others = features[rng.integers(count, size=count)]
        return torch.where(wrong, others, features) + torch.from_numpy(error).to(features)
