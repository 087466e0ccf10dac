"""Time stamps, as seconds."""

import re
import warnings
from datetime import datetime, timezone

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.data.table import Table, key

DAY = 86_400.0

_CLOCK = re.compile(r"\W*(\d\d?)([-:_])(\d\d?)[-:_](\d\d?)(?:([-_.,])(\d{1,9}))?\W*")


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


def read_times(table: Table, name: str) -> FloatArray:
    """A user's own time column: numbers, times of day, or dates with times."""
    cells = table.columns[name]
    if not all(cells):
        raise table.error(name, cells.index(""), "is empty. Every row needs a time.")
    if not np.isnan(time_of_day(cells[0])):
        seconds = across_midnight(np.array([time_of_day(cell) for cell in cells]))
    elif re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", cells[0]):
        seconds = table.numbers(name)
        if 36_000 < seconds[0] < 73_000 and 0 < np.ptp(seconds) < 1e-4 * len(seconds):
            complaint = "may be a spreadsheet's count of days. Save the column as date and time."
            raise table.error(name, 0, complaint)
        # No clock in seconds reaches 1e11: these are milli-, micro- or nanoseconds since 1970.
        thousands = int(np.searchsorted([1e11, 1e14, 1e17], seconds[0]))
        seconds = (seconds - seconds[0]) / 1000 ** (thousands or key(name).endswith("ms"))
    else:
        seconds = _dates(table, name)
    if not np.isfinite(seconds).all():
        row = int(np.isfinite(seconds).argmin())
        raise table.error(name, row, "is not a time. Write seconds, or 2027-01-31 12:00:00.1.")
    return seconds


def _dates(table: Table, name: str) -> FloatArray:
    """Only intervals matter, so day-first and month-first need to be told apart only by them."""
    cells = table.columns[name]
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
