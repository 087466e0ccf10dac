"""The one in-memory form of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import NONE, Array, BoolArray, FloatArray, IntArray, to_number
from freshbeam.data import checks
from freshbeam.data.checks import Problems
from freshbeam.data.passes import infer_passes
from freshbeam.errors import UserError, unknown
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.sensors import SENSORS, Camera
from freshbeam.sensing.spec import Spec

PARTS = ("train", "validation", "test")
SCENARIO_9 = {5964: (3000, 1000)}  # the paper's own split of its recording


@dataclass
class Recording:
    """Slots in time order. Make one with `freshbeam.load` or `Recording.from_arrays`."""

    name: str
    labels: IntArray  # each slot's strongest beam, counted from 0; NONE if unknown
    power: FloatArray | None  # (slots, beams), linear; a row of NaN where unusable
    beams: int  # 0 without labels
    codebook: int | None  # the array's beams, before any were left out; None if unknown
    passes: Array  # each slot's pass
    # Per sensor: (slots, numbers) with NaN where missing; for a camera, a path or array per slot.
    observations: dict[str, Any]
    ticks: FloatArray  # each slot's time, in slots
    slot_seconds: float | None = None
    timed: bool = False  # `ticks` come from time stamps, so that gaps count toward age
    disorder: str | None = None  # why the order of time is unknown, if it is
    columns: dict[str, list[str]] = field(default_factory=dict)  # the whole index, as text
    problems: Problems = field(default_factory=Problems)

    @classmethod
    def from_arrays(
        cls,
        *,
        power: Any = None,
        beam: Any = None,
        beams: int | None = None,
        time: Any = None,
        slot_seconds: float | None = None,
        passes: Any = None,
        name: str = "recording",
        problems: Problems | None = None,
        **observations: Any,
    ) -> "Recording":
        """A recording from one row per slot, in time order.

        `power` is linear, (slots, beams). `beam` is the strongest beam, counted from 1, out of
        `beams`. `time` is in seconds; gaps in it count toward age. Observations go by sensor:
        `camera=` paths or RGB arrays, `gps=` latitude and longitude, `box=`. None or NaN marks
        what is missing.
        """
        problems = Problems() if problems is None else problems
        given = {"power": power, "beam": beam, "time": time, "passes": passes, **observations}
        slots = checks.count_slots({key: rows for key, rows in given.items() if rows is not None})
        seen = {
            sensor: checks.usable_observations(sensor, rows, problems)
            for sensor, rows in observations.items()
            if rows is not None
        }
        seen = {sensor: seen[sensor] for sensor in SENSORS if seen.get(sensor) is not None}
        power = None if power is None else checks.usable_power(power, problems)
        codebook = beams if power is None else power.shape[1]
        labels = checks.slot_labels(slots, power, beam, codebook, problems)
        beams = codebook or to_number(int(labels.max()))
        if beams > limits.BEAMS:
            raise UserError(f"{name} has {beams:,} beams; the limit is {limits.BEAMS:,}.")
        seconds = None if time is None else np.asarray(time, dtype=float)
        ticks, slot_seconds = checks.slot_times(slots, seconds, slot_seconds)
        if passes is None:
            passes, evidence = infer_passes(slots, seconds, seen)
            problems["passes not given"].append(f"{passes[-1]} inferred from {evidence}")
        recording = cls(name, labels, power, beams, codebook, np.asarray(passes), seen, ticks)
        timed = seconds is not None
        return replace(recording, slot_seconds=slot_seconds, timed=timed, problems=problems)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<Recording {self.name}: {len(self)} slots, {self.beams} beams, {self.sensors}>"

    @property
    def sensors(self) -> list[str]:
        return list(self.observations)

    def present(self, sensor: str) -> BoolArray:
        """The slots that have an observation, short of decoding it."""
        if sensor not in self.observations:
            SENSORS[sensor]  # raises for a misspelt name
            raise UserError(
                f"{self.name} has no {sensor} data; it has {', '.join(self.sensors) or 'none'}. "
                "Download the missing files or use another sensor; `freshbeam inspect` tells more."
            )
        rows = self.observations[sensor]
        if issubclass(SENSORS[sensor], Camera):
            return np.array([row is not None for row in rows])
        return ~np.isnan(rows[:, 0])

    @property
    def default_sensor(self) -> str:
        """The first sensor that covers half the slots, or else the one that covers most."""
        if not self.sensors:
            raise UserError(f"{self.name} has no sensor's files. See `freshbeam inspect`.")
        return max(self.sensors, key=lambda sensor: min(float(self.present(sensor).mean()), 0.5))

    @property
    def new_pass(self) -> BoolArray:
        return np.r_[True, self.passes[1:] != self.passes[:-1]]

    @property
    def pass_start(self) -> IntArray:
        """For each slot, the row at which its pass began."""
        return np.maximum.accumulate(np.where(self.new_pass, np.arange(len(self)), 0))

    def clock(self, slot_seconds: float | None) -> FloatArray:
        """Each slot's time, in the slots of a model whose slot is so long."""
        if self.timed and slot_seconds and self.slot_seconds:
            return self.ticks * (self.slot_seconds / slot_seconds)
        return self.ticks

    def require_order(self) -> None:
        if self.disorder:
            raise UserError(f"Ages cannot be computed for {self.name}: {self.disorder}")

    def require_labels(self) -> None:
        if (self.labels == NONE).all():
            raise UserError(
                f"{self.name} has neither powers nor beam labels, so it cannot be trained on or "
                "scored. `freshbeam predict` works on it."
            )

    def with_beams(self, beams: int | None) -> "Recording":
        """Keep `beams` of the beams at even steps from the first, and label by the strongest."""
        if beams is None or beams == self.beams:
            return self
        if not 2 <= beams <= limits.BEAMS:
            raise UserError(f"--beams {beams} is out of range. Give 2 to {limits.BEAMS:,}.")
        if (self.labels == NONE).all() or (self.codebook is None and beams > self.beams):
            return replace(self, beams=beams)
        if self.power is None:
            raise UserError(
                f"{self.name} has labels for {self.beams} beams and no powers, so the strongest "
                f"of {beams} is unknown. Use all its beams, or download the power files."
            )
        if self.beams % beams:
            raise UserError(
                f"{self.name} has {self.beams} beams, which {beams} does not divide. "
                f"Give --beams a divisor of {self.beams}."
            )
        power = self.power[:, :: self.beams // beams]
        return replace(self, beams=beams, power=power, labels=checks.strongest(power))

    def matched(self, spec: Spec) -> "Recording":
        """The recording on a model's beams; refuses another codebook, or none of its sensors."""
        codebook = self.codebook or max(self.beams, spec.codebook)
        if self.beams and codebook != spec.codebook:
            raise UserError(
                f"The model is for a codebook of {spec.codebook} beams, but {self.name} has "
                f"{codebook}. Train a model on a recording with that codebook."
            )
        if spec.window > 1 and not spec.within_pass:  # it would use the rows before
            self.require_order()
        if not set(spec.sensors) & set(self.sensors):
            self.present(next(iter(spec.sensors)))
        whole = self.with_beams(codebook) if self.beams and self.codebook is None else self
        return whole.with_beams(spec.beams)

    def check_playable(self, budgets: Sequence[Budget], probing: bool) -> None:
        if probing or any(budget.shared != 1 for budget in budgets):
            self.require_order()
        if probing and self.power is None:
            raise UserError(f"{self.name} has no powers to probe. Leave out --probes.")

    def rows(self, part: str, split: Sequence[int] | None = None) -> IntArray:
        """The rows of "train", "validation", "test" or "all"; `split` counts the first two."""
        slots = len(self)
        if part == "all":
            return np.arange(slots)
        if part not in PARTS:
            raise unknown("part of a recording", part, (*PARTS, "all"))
        half = round(0.5 * slots)
        train, validation = split or SCENARIO_9.get(slots) or (half, round(0.65 * slots) - half)
        if min(train, validation, slots - train - validation) < (1 if split else 3):
            raise UserError(
                f"{self.name} has {slots} slots: too short to split into {train} for training, "
                f"{validation} for validation and the rest for testing. Give a smaller --split "
                "or a longer recording, or score it whole with --on all."
            )
        borders = (0, train, train + validation, slots)
        return np.arange(*borders[PARTS.index(part) :][:2])
