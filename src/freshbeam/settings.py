"""What a training can be told: the same names in Python, in a study and on the command line."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from freshbeam.errors import UserError, unknown
from freshbeam.sensing.budget import Budget

_RANGES = {
    "beams": (2, math.inf),
    "epochs": (1, math.inf),
    "seed": (0, 2**32),
    "frame_size": (48, 1024),
    "train_passes": (1, math.inf),
    "batch_size": (1, math.inf),
    "window": (1, 64),
    "patience": (1, math.inf),
    "learning_rate": (1e-9, 10.0),
    "weight_decay": (0.0, 10.0),
    "kd_weight": (0.0, 1.0),
    "kd_temperature": (1e-3, 1e3),
}


@dataclass(frozen=True)
class Settings:
    """A setting left out takes its recipe's default."""

    recipe: str = "anytime"
    """anytime (one model for every budget) or paper."""
    sensor: str | None = None
    """camera, box, gps, position, lidar or radar; anytime takes several, as camera,gps.
    Default: the first present."""
    beams: int | None = None
    """Keep this many of the beams, at even steps. Default: all."""
    split: str | None = None
    """Slots for training and validation, as 3000,1000. Default: 50% and 15%."""
    epochs: int | None = None
    """The most epochs. Default: 100 for paper, 24 for anytime's detector."""
    seed: int = 0
    """Fixes the weights, the order of minibatches and the random policy."""
    encoder: str | None = None
    """resnet18, mlp, compact, spot, or any timm backbone."""
    frame_size: int | None = None
    """Width in pixels that frames are reduced to. Default: 224, or 112 for spot."""
    train_passes: int | None = None
    """Learn from only the last so many passes of the training slots."""
    learning_rate: float | None = None
    """Default: 0.001 for paper, 0.02 for anytime's detector."""
    weight_decay: float | None = None
    """Default: 0.0001 for paper, 0.05 for anytime's detector."""
    batch_size: int | None = None
    """Default: 64 for paper, 24 for anytime's detector."""
    window: int | None = None
    """Paper: observations in the history. Default: 1."""
    budget: float | str | None = None
    """Paper: the share of slots that may be sensed. Default: 0.1."""
    policy: str | None = None
    """Paper: accumulated (default), uniform, random or bursty."""
    fusion: str | None = None
    """Paper: how age joins in: gate (default), add, concat, multiply or none."""
    full_sampling: bool | None = None
    """Paper: train on fresh observations, without age; validate under the budget."""
    patience: int | None = None
    """Paper: epochs without improvement before stopping. Default: 10."""
    kd_loss: str | None = None
    """Paper, with a teacher: mse (default) or kl."""
    kd_weight: float | None = None
    """Paper, with a teacher: its share of the loss. Default: 0.5."""
    kd_temperature: float | None = None
    """Paper, with a teacher: softens kl. Default: 4."""
    independent_passes: bool | None = None
    """Anytime: do not learn which way a pass goes from the way that the last one went."""

    def __post_init__(self) -> None:
        # One spelling of each value, so that equal settings compare equal.
        if split := parse_split(self.split):
            object.__setattr__(self, "split", f"{split[0]},{split[1]}")
        if (value := self.sensor) is not None:
            words = value if isinstance(value, list | tuple) else str(value).split(",")
            joined = ",".join(dict.fromkeys(str(word).strip() for word in words))
            object.__setattr__(self, "sensor", joined)
        if self.budget is not None:
            object.__setattr__(self, "budget", str(Budget.parse(self.budget)))
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is None:
                continue
            whole = isinstance(low, int)
            number = isinstance(value, Integral if whole else Real)
            if not number or not low <= value <= high:
                kind = "a whole number" if whole else "a number"
                limit = f" to {high:g}" if high < math.inf else ""
                raise UserError(f"{option(name)} is {value!r}. Give {kind} from {low:g}{limit}.")
            object.__setattr__(self, name, int(value) if whole else float(value))

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Settings":
        for name in given:
            if name not in NAMES:
                raise unknown("setting", name, NAMES)
        return cls(**given)

    @property
    def sensors(self) -> list[str]:
        return self.sensor.split(",") if self.sensor else []

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


NAMES = [field.name for field in fields(Settings)]


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_split(split: Any) -> tuple[int, int] | None:
    if split is None:
        return None
    words = split if isinstance(split, list | tuple) else str(split).split(",")
    counts = [str(word).strip() for word in words]
    if len(counts) != 2 or not all(count.isdecimal() and int(count) for count in counts):
        raise UserError(
            f"--split is {split!r}. Give the slots for training and for validation, as 3000,1000."
        )
    return int(counts[0]), int(counts[1])
