"""Putting an index's rows back in time order."""

import re

import numpy as np

from freshbeam.conventions import NONE, FloatArray, IntArray
from freshbeam.data.cells import holds_numbers
from freshbeam.data.columns import LABELS, POWERS, TIMES
from freshbeam.data.recording import Recording
from freshbeam.data.stamps import DAY, across_midnight, time_of_day
from freshbeam.data.table import Table
from freshbeam.sensing.sensors import SENSORS

_FILE_NUMBER = re.compile(r"(?<![A-Za-z\d])\d{1,18}")  # not the 1 of "BS1"
_NAMED_TIME = re.compile(r"_(\d\d_\d\d_\d\d)\.\w+$")  # image_BS1_259_03_20_31.jpg


def file_numbers(table: Table) -> IntArray | None:
    """The running number in each row's file name, if some column has a different one per row."""
    sensors = [name for sensor in SENSORS for name in (sensor, *SENSORS[sensor].columns)]
    for name in (*POWERS, *sensors):
        if (column := table.find(name)) and not holds_numbers(table, column):
            names = (cell.replace("\\", "/").rpartition("/")[2] for cell in table.columns[column])
            found = map(_FILE_NUMBER.search, names)
            numbers = [int(match[0]) for match in found if match]
            if len(set(numbers)) == len(table):
                return np.array(numbers)
    return None


def index_numbers(table: Table) -> IntArray | None:
    """The column `index`, if it has a different number in each row."""
    column = table.find("index")
    counts = table.numbers(column) if column else np.empty(0)
    whole = len(np.unique(counts[counts % 1 == 0])) == len(table)
    return counts.astype(int) if whole else None


def deepsense_stamps(table: Table) -> FloatArray | None:
    """Each row's time of day, NaN where unreadable; None if most are."""
    column = table.find(*TIMES)
    seconds = np.array(
        [time_of_day(cell) for cell in table.columns[column]] if column else [np.nan]
    )
    return seconds if np.isnan(seconds).mean() < 0.5 else None


def frame_stamps(table: Table) -> FloatArray | None:
    """The times of day in the frames' names, to the second."""
    column = table.find(*SENSORS["camera"].columns)
    found = [_NAMED_TIME.search(cell) for cell in table.columns[column]] if column else [None]
    seconds = np.array([time_of_day(match[1]) if match else np.nan for match in found])
    return None if np.isnan(seconds).any() else seconds


def numbered_order(table: Table) -> IntArray:
    """The rows in time order: by file number or `index`, whichever the stamps bear out."""
    numberings = (file_numbers(table), index_numbers(table))
    orders = [np.argsort(numbers) for numbers in numberings if numbers is not None]
    stamps = deepsense_stamps(table)
    if stamps is None:
        label = table.find(*LABELS)
        beams = table.numbers(label) if label else np.full(len(table), np.nan)
        sound = (order for order in orders if not _scattered(beams[order, None]))
        return next(sound, orders[0] if orders else np.arange(len(table)))

    def backward(order: IntArray) -> int:
        return int((np.diff(stamps[order]) % DAY > DAY / 2).sum())

    # A few backward steps are a clock's glitches, or a new day; the numbering knows better.
    if orders and backward(best := min(orders, key=backward)) <= 0.02 * len(table):
        return best
    return np.argsort(across_midnight(stamps), kind="stable")


def since_first(stamps: FloatArray) -> FloatArray:
    """Times of day in recording order, as seconds since the first. Unreadable ones are filled."""
    rows = np.flatnonzero(~np.isnan(stamps))
    steps = np.diff(stamps[rows]) % DAY
    steps[steps > DAY - 60] = 0  # a clock that was set back
    return np.interp(np.arange(len(stamps)), rows, np.r_[0, np.cumsum(steps)])


def _scattered(sign: FloatArray | None) -> bool | None:
    """Whether neighbouring rows are as far apart as random ones; None if too few can tell."""
    values = np.empty((0, 1)) if sign is None else sign[~np.isnan(sign[:, 0])]
    if len(values) < 30:
        return None
    mixed = np.random.default_rng(0).permutation(values)
    near, far = (np.abs(np.diff(rows, axis=0)).sum(1).mean() for rows in (values, mixed))
    return bool(near > 0.75 * far)


def looks_shuffled(recording: Recording) -> bool:
    """Whether rows of different passes are mixed, or every other sign is scattered."""
    runs = int(recording.new_pass.sum())
    if runs > max(len(recording) / 5, 2 * len(set(recording.passes.tolist()))):
        return True
    signs = [recording.observations.get(sensor) for sensor in ("gps", "position", "box")]
    signs.append(np.where(recording.labels == NONE, np.nan, recording.labels)[:, None])
    return {_scattered(sign) for sign in signs} - {None} == {True}
