"""A DeepSense index, whose ages count rows unless some have been removed."""

from typing import Any

import numpy as np

from freshbeam.conventions import BoolArray, FloatArray, IntArray
from freshbeam.data import columns, order
from freshbeam.data.arrays import changes
from freshbeam.data.cells import Cells
from freshbeam.data.logs import untimed_arrays
from freshbeam.data.passes import BREAK_SLOTS, infer_passes
from freshbeam.data.recording import Recording
from freshbeam.data.table import Table

BEAMS = 64
DROPPED = 0.05  # a whole index skips a few files, where its camera dropped a frame or two
LONGEST_DROP = 3


def deepsense_arrays(cells: Cells) -> tuple[dict[str, Any], FloatArray | None]:
    """The arrays of an index in time order, and its rows' seconds if anything tells them."""
    table, arrays = cells.table, untimed_arrays(cells)
    stamps = order.deepsense_stamps(table)
    rough = order.frame_stamps(table) if stamps is None else stamps
    seconds = None if rough is None else order.since_first(rough)
    if arrays["passes"] is None and seconds is not None:
        passes, evidence = infer_passes(len(table), seconds, {})
        cells.problems.add("passes not given", f"{passes[-1]} inferred from {evidence}")
        arrays["passes"] = passes
    # Without its power files, a download still has all beams; a baseline's labels may be of 32.
    if table.find(*columns.POWERS) and arrays["beam"] is not None:
        arrays["beams"] = BEAMS if BEAMS / 2 < np.nanmax(arrays["beam"]) <= BEAMS else None
    if stamps is not None and seconds is not None:
        within = ~changes(arrays["passes"], len(table))[1:]
        distinct = (np.diff(seconds) > 0).mean() > 0.9 if len(table) > 1 else False
        if distinct and _skips(table, within) is not None:
            arrays["time"] = np.r_[0, np.cumsum(np.maximum(np.diff(seconds), 1e-3))]
        use = "age, as rows are missing" if "time" in arrays else "order; age counts rows"
        table.readings[table.find(*columns.TIMES) or ""] = f"time of day, for {use}"
    return arrays, seconds


def _skips(table: Table, within: BoolArray) -> IntArray | None:
    """The steps from row to row in the whole index; None if no row is missing within a pass."""
    index, numbers = order.index_numbers(table), order.file_numbers(table)
    if table.find("beam_index_1"):  # a task release deals its rows out, and numbers them anew
        return None if numbers is None else np.diff(numbers)
    if index is not None and (np.diff(index) > 0).all() and (np.diff(index)[within] > 1).any():
        return np.diff(index)
    if numbers is None or not within.any() or (np.diff(numbers)[within] < 0).mean() > DROPPED:
        return None
    steps = np.diff(numbers)[within]
    return np.diff(numbers) if (steps > 1).mean() > DROPPED or steps.max() > LONGEST_DROP else None


def count_rows(recording: Recording, table: Table, seconds: FloatArray | None) -> None:
    """Time an index by its rows, the absent ones among them, and find the slot's length."""
    within = ~recording.new_pass[1:]
    if (steps := _skips(table, within)) is not None:
        longest = BREAK_SLOTS * max(float(np.median(steps)), 1) if len(steps) else 0
        steps[(steps > longest) | (steps < 1) | ~within] = 1
        recording.ticks = np.r_[0.0, np.cumsum(steps)]
        for sensor, rows in recording.captured.items():
            recording.captured[sensor] = np.where(np.isnan(rows), np.nan, recording.ticks)
    exact = order.deepsense_stamps(table) is not None
    recording.seconds = seconds if exact else None
    if seconds is not None and recording.slot_seconds is None and within.any():
        lengths = (np.diff(seconds) / np.diff(recording.ticks))[within]
        recording.slot_seconds = round(float((np.median if exact else np.mean)(lengths)), 4) or None
