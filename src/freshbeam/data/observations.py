"""Each sensor's reports: which are usable, which are misses, and which are only repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam.conventions import Array, BoolArray, FloatArray
from freshbeam.data.problems import Problems
from freshbeam.errors import Rejected, UserError
from freshbeam.sensing.held import HeldFixes, usual_period
from freshbeam.sensing.sensors import SENSORS, Box, Camera, Gps, Position

SLOWER = 1.5  # slots between a sensor's new values, from which its repeats are surely held


@dataclass(frozen=True)
class Miss:
    """A report that cannot be used, such as a damaged file."""

    reason: str
    source: str = ""


@dataclass
class Reports:
    """One sensor, slot by slot."""

    values: Any  # as in `Recording.observations`
    captured: FloatArray  # NaN where nothing new was reported
    candidates: list[FloatArray] | None = None


def reported(rows: Sequence[Any] | Array) -> BoolArray:
    """The rows that hold anything, usable or not. None and NaN are nothing new."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "f":
        return np.asarray(~np.isnan(rows.reshape(len(rows), -1)).all(1))
    return np.array([not is_nothing(row) for row in rows])


def is_nothing(row: Any) -> bool:
    if isinstance(row, np.ndarray):
        blank = row.size and row.dtype.kind == "f" and math.isnan(row.flat[0])
        return bool(blank and np.isnan(row).all())
    if isinstance(row, list | tuple):
        return bool(row) and all(map(is_nothing, row))
    return row is None or (isinstance(row, float) and row != row)


def check_reports(
    name: str, rows: Any, captured: FloatArray, new_pass: BoolArray, timed: bool, problems: Problems
) -> Reports | None:
    """A sensor's rows, captured at these ticks, as reports; None if none is usable."""
    sensor = SENSORS[name]
    captured = np.where(reported(rows), captured, np.nan)
    captured[1:][captured[1:] <= np.fmax.accumulate(captured)[:-1]] = np.nan  # nothing newer
    usable = {}
    for row in np.flatnonzero(~np.isnan(captured)).tolist():
        if isinstance(report := rows[row], Miss):
            problems.at(f"{name}: {report.reason}", row, report.source)
        else:
            usable[row] = report
    if issubclass(sensor, Camera):
        return _frames(rows, usable, captured)
    candidates = _candidates(sensor, usable, len(rows)) if issubclass(sensor, Box) else None
    values = _numbers(name, usable, len(rows), problems)
    if values is None and candidates and any(map(len, candidates)):
        values = np.full((len(rows), 4), np.nan)
    if values is None:
        return None
    reports = Reports(values, captured, candidates)
    _drop_held(name, reports, new_pass, timed, problems)
    return reports


def _frames(rows: Any, usable: dict[int, Any], captured: FloatArray) -> Reports | None:
    if isinstance(rows, np.ndarray) and rows.dtype == np.uint8:
        return Reports(rows, captured)
    frames, last = [None] * len(rows), None
    for row, frame in usable.items():
        path = frame if isinstance(frame, str | Path) else None
        if path is not None and path == last:  # the logger names its newest frame in every row
            captured[row] = np.nan
        else:
            frames[row], last = frame, path
    return Reports(frames, captured) if usable else None


def _candidates(sensor: type[Box], usable: dict[int, Any], slots: int) -> list[FloatArray]:
    candidates: list[FloatArray] = [np.empty((0, 4))] * slots
    for row, boxes in usable.items():
        try:
            candidates[row] = sensor.candidates(boxes)
        except Rejected:
            continue  # `check` names the reason
    return candidates


def _numbers(
    name: str, usable: dict[int, Any], slots: int, problems: Problems
) -> FloatArray | None:
    sensor, good, swapped = SENSORS[name], {}, 0
    for row, observation in usable.items():
        try:
            good[row] = sensor.check(observation)
        except Rejected as reason:
            problems.at(f"{name}: {reason}", row)
            swapped += str(reason) == Gps.SWAPPED
    if swapped > len(good):
        raise UserError(
            "Latitude and longitude are swapped: the latitudes lie beyond 90 degrees. Swap their "
            "columns' names, or give columns (--columns lat=lon,lon=lat)."
        )
    if issubclass(sensor, Gps) and any(len(fix) == 3 for fix in good.values()):
        good = {row: fix if len(fix) == 3 else np.r_[fix, np.nan] for row, fix in good.items()}
    return stack(good, slots, name, problems)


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


def _drop_held(
    name: str, reports: Reports, new_pass: BoolArray, timed: bool, problems: Problems
) -> None:
    period = usual_period(reports.values, reports.captured, new_pass)
    # Where age is a count of rows, as in the paper, a chance repeat stays a fresh observation.
    if period < SLOWER and not (timed and issubclass(SENSORS[name], Gps | Position)):
        return
    receiver, passes, last_pass, held = HeldFixes(period), np.cumsum(new_pass), 0, []
    for row in np.flatnonzero(~np.isnan(reports.values[:, 0])).tolist():
        if passes[row] != last_pass:
            receiver.new_pass()
            last_pass = passes[row]
        if not receiver.is_news(reports.values[row], reports.captured[row]):
            held.append(row)
            if reports.candidates:
                reports.candidates[row] = np.empty((0, 4))
    reports.values[held] = reports.captured[held] = np.nan
    problems.at_each(f"{name}: held from an earlier slot, so no news", np.array(held))
