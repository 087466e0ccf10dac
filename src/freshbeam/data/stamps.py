"""Time stamps, as seconds."""

import re
import warnings
from datetime import datetime, timedelta, timezone

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.data.columns import DATES, PER_SECOND
from freshbeam.data.table import Table

DAY = 86_400.0

_CLOCK = re.compile(r"\W*(\d\d?)([-:_])(\d\d?)[-:_](\d\d?)(?:([-_.,])(\d{1,9}))?\W*")
GROUPED = re.compile(r"\d{1,3}([.,]\d{3})?")  # as 30,100 for 30100


def time_of_day(stamp: str) -> float:
    """Seconds since midnight; NaN if the stamp is not a time of day.

    ['00-37-02-5'] ends in a count of milliseconds, 01:22:30-405771 in one of microseconds, and
    01:22:30.4 in a fraction.
    """
    match = _CLOCK.fullmatch(stamp)
    if not match:
        return np.nan
    hours, style, minutes, seconds, mark, tail = match.groups()
    if int(hours) > 23 or int(minutes) > 59 or int(seconds) > 60:
        return np.nan
    digits = 0 if not tail else len(tail) if mark in ".," else 6 if style == ":" else 3
    fraction = int(tail) / 10 ** max(digits, len(tail)) if tail else 0
    return int(hours) * 3600 + int(minutes) * 60 + int(seconds) + fraction


def across_midnight(seconds: FloatArray) -> FloatArray:
    """Times of day as running seconds. The recording began after its longest pause."""
    times = np.unique(seconds[~np.isnan(seconds)])
    if not len(times):
        return seconds
    start = times[np.diff(times, prepend=times[-1] - DAY).argmax()]
    return (seconds - start) % DAY


def time_unit(meaning: str) -> str | None:
    """The unit that a time column's name ends in."""
    units = [unit for unit in PER_SECOND if meaning.endswith(unit)]
    return max(units, key=len, default=None)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", cell))


def read_times(table: Table, name: str, unit: str | None) -> FloatArray:
    """A user's own time column, in seconds: numbers, times of day, or dates with times."""
    cells = table.columns[name]
    if not all(cells):
        raise table.error(name, cells.index(""), "is empty. Every row needs a time.")
    if is_number(cells[0]):
        seconds, unit = _counted(table, name, unit)
        table.readings[name] = f"time, in {unit}"
    elif np.isnan(time_of_day(cells[0])):
        seconds = _dates(table, name, cells)
        table.readings[name] = "date and time"
    else:
        seconds = np.array([time_of_day(cell) for cell in cells])
        table.readings[name] = "time of day"
        date = table.find(*DATES)
        if date and np.isfinite(seconds).all():
            seconds = _with_dates(table, date, seconds)
        else:
            seconds = across_midnight(seconds)
    if not np.isfinite(seconds).all():
        row = int(np.isfinite(seconds).argmin())
        raise table.error(name, row, "is not a time. Write seconds, or 2027-01-31 12:00:00.1.")
    return seconds


def _counted(table: Table, name: str, unit: str | None) -> tuple[FloatArray, str]:
    counts = table.numbers(name)
    if not unit and 36_000 < counts[0] < 73_000 and 0 < np.ptp(counts) < 1e-4 * len(counts):
        complaint = "may be a spreadsheet's count of days. Save the column as date and time."
        raise table.error(name, 0, complaint)
    if unit in (None, "s", "sec"):
        # No clock in seconds reaches 1e11: these are milli-, micro- or nanoseconds since 1970.
        unit = ("s", "ms", "us", "ns")[int(np.searchsorted([1e11, 1e14, 1e17], counts[0]))]
    elif all(map(GROUPED.fullmatch, cells := table.columns[name])):
        grouped = [row for row, cell in enumerate(cells) if not cell.isdecimal()]
        if len(grouped) > 1 and np.median(abs(np.diff(counts[grouped]))) < 1:
            complaint = "may have a thousands separator. Save the column without, or in seconds."
            raise table.error(name, grouped[0], complaint)
    return counts / PER_SECOND[str(unit)], str(unit)


def _with_dates(table: Table, name: str, seconds: FloatArray) -> FloatArray:
    """Times of day, on the days of a column of dates. An empty cell continues the day above."""
    cells = table.columns[name]
    filled = np.maximum.accumulate([row if cell else 0 for row, cell in enumerate(cells)])
    days = [cells[row] for row in filled]
    moments = [
        f"{day} {datetime.min + timedelta(seconds=second):%H:%M:%S.%f}"
        for day, second in zip(days, seconds.tolist(), strict=True)
    ]
    table.readings[name] = "date"
    seconds = _dates(table, name, moments) if days[0] else np.full(len(days), np.nan)
    if np.isnan(seconds).any():
        raise table.error(name, int(np.isnan(seconds).argmax()), "is no date, such as 2027-01-31.")
    return seconds


def _dates(table: Table, name: str, cells: list[str]) -> FloatArray:
    """Only intervals matter, so day-first and month-first need to be told apart only by them."""
    try:
        return np.array([_seconds(datetime.fromisoformat(cell)) for cell in cells])
    except ValueError:
        pass
    readings = [np.array([_spelt(cell, first) for cell in cells]) for first in (False, True)]
    short, long = sorted(readings, key=np.ptp)
    # Either reading of 01/02 and 02/02 can be meant, unless one makes the recording run on.
    if np.ptp(short) > DAY / 2 and not np.allclose(short - short[0], long - long[0]):
        row = int((short != long).argmax())
        raise table.error(name, row, "may be day-first or month-first. Write it as 2027-01-31.")
    return short


def _spelt(cell: str, day_first: bool) -> float:
    from dateutil import parser

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an unknown zone's name shifts all rows alike
            return _seconds(parser.parse(cell, dayfirst=day_first and not cell[:4].isdigit()))
    except (ValueError, OverflowError):
        return np.nan


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
