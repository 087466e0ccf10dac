"""A recording as one model sees it: prepared observations, and who may use which."""

import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import files
from freshbeam.conventions import NONE, Array, BoolArray, FloatArray, IntArray
from freshbeam.core.estimator import Encode
from freshbeam.data import cache
from freshbeam.data.frame_cache import FrameCache
from freshbeam.data.recording import Recording
from freshbeam.errors import Rejected, UserError
from freshbeam.sensing import schedule
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.history import ages
from freshbeam.sensing.policies import make_policies
from freshbeam.sensing.sensors import Camera, Sensor
from freshbeam.sensing.spec import Spec
from freshbeam.tracking.survey import Sightings, Survey, sightings_of


def _frame_paths(rows: Any) -> list[Path | None] | None:
    """The observations as paths, if that is what they are."""
    if all(row is None or isinstance(row, str | Path) for row in rows):
        paths = (Path(row) if isinstance(row, str) else row for row in rows)
        return [path and path.absolute() for path in paths]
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
        self._cache = FrameCache(paths, sensor) if paths else None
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

    def encoded(
        self,
        name: str,
        rows: IntArray,
        encode: Encode,
        tracks: bool,
        noise: float = 0,
        seed: int = 0,
    ) -> dict[int, Array]:
        """Those of these rows' observations that are usable, as an estimator takes them.

        They get white noise of `noise` times the sensor's unit error.
        """
        prepared, its_own = self.prepared[name], (seed, zlib.crc32(name.encode()))
        sensor, rows = prepared.sensor, rows[~np.isnan(self.captured[name][rows])]
        if tracks and not isinstance(sensor, Camera):
            raw = self.recording.candidates.get(name) or self.recording.observations[name]
            found = {}
            for row in rows.tolist():
                with suppress(Rejected):
                    found[row] = seen = sensor.sightings(raw[row])
                    if noise:
                        draws = np.random.default_rng([*its_own, row]).normal(
                            size=seen[:, 1:].shape
                        )
                        seen[:, 1:] += noise * sensor.sighting_error(seen[0, 1:]) * draws
            return found
        rows = prepared.usable_reports(rows)
        rows = rows[rows != NONE]
        values: Any = prepared.values
        if noise:
            values = Noisy(values, noise * sensor.unit_error(), its_own)
        return dict(
            zip(rows.tolist(), encode(name, values, rows) if len(rows) else (), strict=True)
        )

    def survey(self, rows: IntArray, encoded: Mapping[str, Mapping[int, Array]]) -> Survey:
        """A run of slots for the tracker, with the `encoded` observations that belong to them."""
        recording, first, slot = self.recording, int(rows[0]), self.spec.slot
        sightings: dict[str, Sightings] = {}
        for name, found in encoded.items():
            reports = [
                (row - first, self.captured[name][row] * slot, found[row])
                for row in rows.tolist()
                if len(found.get(row, ()))
            ]
            sightings |= {name: sightings_of(reports)} if reports else {}
        levels = np.full((len(rows), recording.beams), np.nan, np.float32)
        if recording.power is not None:
            levels[:] = 10 * np.log10(recording.power[rows])
        passes = np.cumsum(self.new_pass[rows].astype(int))
        return Survey(self.clock[rows] * slot, passes, levels, recording.labels[rows], sightings)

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
            remembered.append(schedule.remembered_rows(self.spec, delivered, self.new_pass, marks))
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
