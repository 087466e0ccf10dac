"""Checking the arrays of a recording, and noting what is wrong with them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import NONE, Array, FloatArray, IntArray, to_index, to_number
from freshbeam.errors import Rejected, UserError
from freshbeam.sensing.sensors import SENSORS, Camera


class Problems(defaultdict[str, list[str]]):
    """What is wrong with a recording: each kind, and every place where it occurs."""

    def __init__(self, *_: Any) -> None:
        super().__init__(list)

    def at(self, kind: str, row: int, detail: object = "") -> None:
        self[kind].append(f"slot {to_number(row)}" + (f" ({detail})" if detail else ""))

    def summary(self) -> list[dict[str, Any]]:
        return [{"kind": k, "count": len(v), "examples": v[:3]} for k, v in self.items()]


def count_slots(given: Mapping[str, Any]) -> int:
    lengths = {key: len(rows) for key, rows in given.items()}
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        raise UserError(f"A recording needs one row per slot in every array, but got {lengths}.")
    slots = max(lengths.values())
    if slots > limits.ROWS:
        raise UserError(f"{slots:,} slots are over the limit of {limits.ROWS:,}. Cut it in parts.")
    return slots


def usable_observations(name: str, rows: Sequence[Any], problems: Problems) -> Any:
    """A sensor's observations with the bad ones marked missing; None if that leaves none."""
    sensor = SENSORS[name]
    if issubclass(sensor, Camera):
        return rows if any(row is not None for row in rows) else None
    good = {}
    for row, observation in enumerate(rows):
        if observation is not None:
            try:
                good[row] = sensor.check(observation)
            except Rejected as reason:
                problems.at(f"{name}: {reason}", row)
    return stack(good, len(rows), name, problems)


def stack(good: dict[int, Array], slots: int, what: str, problems: Problems) -> FloatArray | None:
    """Rows of the usual length as one array, with NaN for all others."""
    if not good:
        return None
    width = int(np.bincount([len(values) for values in good.values()]).argmax())
    stacked = np.full((slots, width), np.nan)
    for row, values in good.items():
        if len(values) == width:
            stacked[row] = values
        else:
            problems.at(f"{what}: not {width} values", row, len(values))
    return stacked


def usable_power(power: Any, problems: Problems) -> FloatArray | None:
    power = np.array(power, dtype=float)
    if power.ndim != 2 or power.shape[1] < 2:
        raise UserError(f"Powers must be shaped (slots, beams), but are {power.shape}.")
    if (power < 0).sum() > 0.05 * np.isfinite(power).sum():
        raise UserError(
            "Many powers are negative, so they seem to be in dB. Give linear powers, or name "
            "the columns power_db_1, power_db_2 and so on."
        )
    good = np.isfinite(power) & (power > 0)
    for row in np.flatnonzero(~good.any(1)).tolist():
        problems.at("power: none usable, so not scored", row)
    for row in np.flatnonzero(good.any(1) & ~good.all(1)).tolist():
        problems.at("power: some NaN or zero, so the strongest of the rest is the label", row)
    # A beam that was not measured counts as just weaker than the weakest that was.
    weakest = np.where(good, power, np.inf).min(1, keepdims=True)
    filled = np.where(good, power, np.where(np.isfinite(weakest), weakest * (1 - 1e-6), np.nan))
    return filled if good.any() else None


def strongest(power: FloatArray) -> IntArray:
    return np.where(np.isnan(power[:, 0]), NONE, power.argmax(1))


def slot_labels(
    slots: int, power: FloatArray | None, beam: Any, beams: int | None, problems: Problems
) -> IntArray:
    given = np.full(slots, np.nan) if beam is None else to_index(np.asarray(beam, dtype=float))
    known = ~np.isnan(given)
    if power is not None:
        labels = strongest(power)
        for row in np.flatnonzero(known & (labels != NONE) & (labels != given)).tolist():
            detail = f"label {to_number(given[row]):g}, strongest {to_number(labels[row])}"
            problems.at("label: disagrees with the powers, which are used", row, detail)
        return labels
    wrong = known & ((given < 0) | (given >= (beams or limits.BEAMS)) | (given != given.round()))
    if wrong.any():
        row = int(wrong.argmax())
        raise UserError(
            f"Slot {to_number(row)} has the beam {to_number(given[row]):g}. Beams are whole "
            f"numbers from 1 to {beams or limits.BEAMS}; if yours count from 0, add 1."
        )
    for row in np.flatnonzero(~known).tolist() if known.any() else []:
        problems.at("label: none, so not scored", row)
    return np.where(known, given, NONE).astype(int)


def slot_times(
    slots: int, seconds: FloatArray | None, slot_seconds: float | None
) -> tuple[FloatArray, float | None]:
    if slot_seconds is not None and not 0 < slot_seconds < np.inf:
        raise UserError(f"A slot of {slot_seconds} seconds is impossible. Give a positive length.")
    if seconds is None or slots < 2:
        return np.arange(slots, dtype=float), slot_seconds
    steps = np.diff(seconds)
    if not (steps > 0).all():
        row = int((steps > 0).argmin()) + 1
        raise UserError(
            f"The time of slot {to_number(row)} is not after that of the slot before it. Every "
            "slot needs its own time; a spreadsheet may have cut off the fractions of a second."
        )
    # Rounding removes the float error of large time stamps, so that even steps give whole ages.
    slot_seconds = slot_seconds or float(np.median(steps).round(6)) or float(np.median(steps))
    return ((seconds - seconds[0]) / slot_seconds).round(4), slot_seconds
