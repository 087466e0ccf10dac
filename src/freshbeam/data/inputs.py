"""A recording as one model sees it: prepared observations, and who may use which."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import files
from freshbeam.conventions import NONE, Array, BoolArray, FloatArray, IntArray
from freshbeam.data import cache
from freshbeam.data.recording import Recording
from freshbeam.errors import Rejected, UserError
from freshbeam.sensing import schedule
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.history import ages
from freshbeam.sensing.policies import make_policies
from freshbeam.sensing.sensors import Camera, Sensor
from freshbeam.sensing.spec import Spec


def _frame_paths(rows: Any) -> list[Path | None] | None:
    """The observations as paths, if that is what they are."""
    if all(row is None or isinstance(row, str | Path) for row in rows):
        return [None if row is None else Path(row).absolute() for row in rows]
    return None


class Noisy:
    """Observations with noise that depends on seed and row alone, added as they are read."""

    def __init__(self, values: Array, spread: FloatArray, seed: Sequence[int]) -> None:
        self.values, self.spread, self.seed = values, spread, seed
        self.shape = values.shape

    def __getitem__(self, rows: IntArray) -> Array:
        draws = [np.random.default_rng([*self.seed, row]) for row in rows.tolist()]
        noise = np.array([rng.standard_normal(self.shape[1:], np.float32) for rng in draws])
        noisy = self.values[rows] + noise * self.spread
        pixels = self.values.dtype == np.uint8
        return (noisy.round().clip(0, 255) if pixels else noisy).astype(self.values.dtype)


class Prepared:
    """One sensor's observations as network inputs, each made when it is first needed."""

    def __init__(self, recording: Recording, name: str, sensor: Sensor) -> None:
        self.name, self.sensor = name, sensor
        self.usable = recording.present(name)  # so far as is known
        self.marks: list[int | None] = [None] * len(recording)
        self.faults: dict[int, str] = {}
        self._raw = recording.observations[name]
        self._pending = self.usable.copy()
        paths = _frame_paths(self._raw) if isinstance(sensor, Camera) else None
        self._cache = cache.FrameCache(paths, sensor) if paths else None
        shape = (0 if paths else len(recording), *sensor.shape)
        self.values: Array = np.zeros(shape, sensor.dtype)

    def delivered(self, sensed: BoolArray) -> BoolArray:
        """Which of these sensed slots yield an observation. Only they are decoded."""
        rows = np.flatnonzero(sensed & self._pending[: len(sensed)])
        if self._cache and len(rows):
            self._cache.fill(rows)
            self.values = self._cache.pixels
        for row in rows.tolist():
            try:
                self.marks[row] = self._prepare(row)
            except Rejected as reason:
                self.usable[row], self.faults[row] = False, str(reason)
        self._pending[rows] = False
        return sensed & self.usable[: len(sensed)]

    def usable_reports(self, reports: IntArray) -> IntArray:
        """These rows, with `NONE` in place of those that yield no observation."""
        wanted = np.zeros(len(self.usable), bool)
        wanted[reports[reports != NONE]] = True
        return np.where(self.delivered(wanted)[reports], reports, NONE)

    def disturb(self, level: float, seed: int) -> None:
        """Add white noise of `level` times the sensor's unit error to every observation."""
        self.delivered(np.ones(len(self.usable), bool))
        its_own = (seed, zlib.crc32(self.name.encode()))
        self.values = Noisy(self.values, level * self.sensor.unit_error(), its_own)  # type: ignore[assignment]

    def _prepare(self, row: int) -> int | None:
        if self._cache is None:
            self.values[row] = prepared = self.sensor.prepare(self._raw[row])
            return self.sensor.mark(prepared)
        _, mark, fault = self._cache.notes[row]
        if fault:
            raise Rejected(fault.decode())
        return int(mark)


@dataclass
class Sensed:
    """What a fixed policy lets a model see in each slot."""

    sensed: BoolArray  # (slots, sensors)
    rows: IntArray  # (slots, sensors, places): the observations in the history
    ages: FloatArray  # like `rows`
    elapsed: FloatArray  # (slots,) since the pass began


class Inputs:
    def __init__(self, recording: Recording, spec: Spec, absent_ok: bool = False) -> None:
        self.recording = recording
        self.spec = spec
        self.clock = recording.clock(spec.slot_seconds)
        self.new_pass = recording.new_pass
        self.elapsed = (self.clock - self.clock[recording.pass_start]).astype(np.float32)
        self.prepared = {
            name: Prepared(recording, name, sensor)
            for name, sensor in spec.sensors.items()
            if not absent_ok or name in recording.sensors
        }
        self.captured = {name: recording.clock(spec.slot_seconds, name) for name in self.prepared}

    def under(self, budget: Budget, policy: str, seed: int, slots: int | None = None) -> Sensed:
        """Play a policy over the first `slots` slots."""
        policies = make_policies(policy, budget, [*self.spec.sensors], seed)
        if any(each.watches for each in policies):
            raise UserError(
                f"The policy {policy} needs a trained model's predictions, so it cannot be trained "
                "under. Train under another, and give this one to `evaluate`."
            )
        count = slots or len(self.recording)
        return self.given(np.column_stack([schedule.sensed_slots(p, count) for p in policies]))

    def given(self, sensed: BoolArray) -> Sensed:
        remembered, captured = [], []
        for name, column in zip(self.spec.sensors, sensed.T, strict=True):
            delivered, marks = np.full(len(column), NONE), []
            if prepared := self.prepared.get(name):
                delivered = prepared.usable_reports(self.recording.taken_reports(name, column))
                marks = prepared.marks
            history = self.spec.history()
            remembered.append(schedule.remembered_rows(history, delivered, self.new_pass, marks))
            times = self.captured.get(name, self.clock)
            captured.append(schedule.capture_times(times, remembered[-1]))
        rows = np.stack(remembered, 1)
        age = ages(self.clock[: len(rows), None, None], np.stack(captured, 1))
        return Sensed(sensed, rows, age, self.elapsed[: len(rows)])


def fingerprint(recording: Recording, sensors: Sequence[str]) -> str:
    """A digest of all the content that training on these sensors can depend on."""
    power = np.empty(0) if recording.power is None else recording.power
    arrays = [recording.labels, power, recording.new_pass, recording.ticks]
    # What format 1 could not hold is added only where it occurs, so that its studies are found.
    ids = recording.codebook.describe()["codebook"]
    counted = isinstance(ids, int) and not recording.codebook_known
    parts: list[Any] = [recording.slot_seconds, None if counted else ids]
    for name in sensors:
        recording.present(name)
        rows, captured = recording.observations[name], recording.captured[name]
        if (captured < recording.ticks).any():
            arrays.append(captured)
        boxes = recording.candidates.get(name, ())
        arrays += [each for each in boxes if len(each) > 1]
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "fu":
            arrays.append(rows)
        elif paths := _frame_paths(rows):
            parts.append(cache.content_digest(paths))
        else:
            parts += [files.digest(np.asarray(row).tobytes()) for row in rows if row is not None]
    return files.digest(parts, *(np.ascontiguousarray(array).data for array in arrays))
