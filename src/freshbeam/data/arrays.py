"""From arrays with a row per slot to the fields of a `Recording`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import Array, BoolArray, FloatArray, IntArray
from freshbeam.data import clock
from freshbeam.data.observations import Reports, check_reports
from freshbeam.data.passes import infer_passes
from freshbeam.data.problems import Problems
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import SENSORS


def count_slots(given: Mapping[str, Any]) -> int:
    lengths = {key: len(rows) for key, rows in given.items() if rows is not None}
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        raise UserError(f"A recording needs one row per slot in every array, but got {lengths}.")
    slots = max(lengths.values())
    if slots > limits.ROWS:
        raise UserError(f"{slots:,} slots are over the limit of {limits.ROWS:,}. Cut it in parts.")
    return slots


def take(rows: Any, order: IntArray) -> Any:
    """The rows of an array or a list in this order. None stays, and nothing is copied in vain."""
    if rows is None or np.array_equal(order, np.arange(len(rows))):
        return rows
    return rows[order] if isinstance(rows, np.ndarray) else [rows[row] for row in order.tolist()]


def by_row(rows: Any) -> Any:
    """Rows that can be indexed by position, which those of pandas cannot."""
    return rows if rows is None or isinstance(rows, list | tuple) else np.asarray(rows)


def changes(names: Array | None, slots: int) -> BoolArray:
    """The first slot, and each whose name is not that of the slot before."""
    return np.arange(slots) == 0 if names is None else np.r_[True, names[1:] != names[:-1]]


def checked_seconds(time: Any) -> FloatArray:
    time = np.asarray(time)
    if time.dtype.kind in "mM":  # NumPy's and pandas' own times
        time = (time - time[0]) / np.timedelta64(1, "s")
    if time.dtype.kind not in "iuf" or time.ndim != 1 or not np.isfinite(time).all():
        raise UserError("time must have a finite number of seconds for each slot.")
    return time.astype(float)


def capture_lags(time: Any, captured: Mapping[str, Any]) -> dict[str, FloatArray]:
    """For each sensor, the seconds from each observation's capture to its slot."""
    if captured and time is None:
        raise UserError("captured is on the clock of time. Give both.")
    lags = {}
    for sensor, times in captured.items():
        SENSORS[sensor]  # raises for a misspelt name
        lag = np.asarray(time) - np.asarray(times)
        lags[sensor] = np.nan_to_num(lag / np.timedelta64(1, "s") if lag.dtype.kind == "m" else lag)
        if (lags[sensor] < 0).any():
            row = int(lags[sensor].argmin()) + 1
            raise UserError(f"The {sensor} of row {row} was captured after that row's time.")
    return lags


def inferred_passes(
    seconds: FloatArray | None,
    observations: dict[str, Any],
    new_user: BoolArray,
    problems: Problems,
) -> IntArray:
    slots = len(new_user)
    places: dict[str, Any] = {}
    for name in ("gps", "position", "box") if seconds is None else ():
        if name in observations:
            # Each slot is taken for a pass of its own here, so that no fix counts as held yet.
            ticks, alone = np.arange(slots, dtype=float), np.ones(slots, bool)
            if reports := check_reports(name, observations[name], ticks, alone, False, Problems()):
                places[name] = reports.values
                break
    passes, evidence = infer_passes(slots, seconds, places, new_user)
    problems.add("passes not given", f"{passes[-1]} inferred from {evidence}")
    return passes


def arrange(
    slots: int, time: Any, passes: Array | None, users: Array | None
) -> tuple[IntArray, FloatArray | None]:
    """The rows in the order of the slots, and each slot's seconds."""
    seconds = None if time is None else clock.running_seconds(checked_seconds(time), passes, users)
    order = clock.pass_by_pass(slots, seconds, passes, users)
    return order, take(seconds, order)


def sensor_reports(
    observations: dict[str, Any],
    ticks: FloatArray,
    lags: dict[str, FloatArray],
    new_pass: BoolArray,
    timed: bool,
    problems: Problems,
) -> dict[str, Reports]:
    """The sensors that have anything usable, in the order of `SENSORS`. `lags` are in slots."""
    found = {}
    for name, rows in observations.items():
        captured = np.minimum((ticks - lags[name]).round(4), ticks) if name in lags else ticks
        found[name] = check_reports(name, rows, captured, new_pass, timed, problems)
    return {name: reports for name in SENSORS if (reports := found.get(name))}
