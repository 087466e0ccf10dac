"""From an index and the files that it names to a `Recording`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam.conventions import PathLike
from freshbeam.data import deepsense, layout, logs, order
from freshbeam.data.cells import Cells
from freshbeam.data.columns import TIMES, Columns, Vocabulary
from freshbeam.data.problems import Problems
from freshbeam.data.recording import Recording
from freshbeam.data.recording_cache import RecordingCache
from freshbeam.data.table import Table
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import SENSORS

log = logging.getLogger(__name__)


def load(
    data: "PathLike | Recording", slot_seconds: float | None = None, *, columns: Columns = None
) -> Recording:
    """Read a DeepSense folder or index, or a testbed's own log.

    The slot length is the median step of the time stamps, unless `slot_seconds` gives it.
    `columns` maps freshbeam's names to the log's, as `{"beam": "best_sector", "time_ms": "t"}`.
    """
    if isinstance(data, Recording):
        if columns:
            raise UserError(f"{data.name} is already loaded. Give columns to freshbeam.load.")
        return data
    try:
        return _read(Path(data), Vocabulary.of(columns), slot_seconds)
    except MemoryError:
        pass  # leaving this block frees what was read, and the message needs memory too
    raise UserError(f"{data} is too large for the memory's limit. Cut it in parts, or free some.")


def _read(data: Path, vocabulary: Vocabulary, slot_seconds: float | None) -> Recording:
    indexes = layout.find_indexes(data, vocabulary)
    cached = RecordingCache(indexes, [vocabulary.given, slot_seconds])
    if (recording := cached.read()) is None:
        folder = layout.Folder(indexes[0].resolve().parent)
        recording = _parse(indexes, folder, vocabulary, slot_seconds)
        cached.write(recording, folder.watched)
    return recording


def _parse(
    indexes: list[Path], folder: layout.Folder, vocabulary: Vocabulary, slot_seconds: float | None
) -> Recording:
    table, indexes = layout.read_index(indexes, vocabulary)
    if len(indexes) > 1:
        log.info("Reading %s as one recording.", ", ".join(index.name for index in indexes))
    problems = Problems()
    cells = Cells(_without_repeats(table, problems), vocabulary, folder, problems)
    recording = (_read_deepsense if layout.is_deepsense(table) else _read_log)(cells, slot_seconds)
    recording.sources = [*map(str, indexes), *folder.found]
    if len(indexes) > 1:
        recording.name = folder.root.name
    if not recording.sensors and not recording.beams:
        raise UserError(
            f"{table.path} gives no powers, labels or observations."
            f"{problems.causes('power', *SENSORS)}{recording.explain()}"
        )
    if not recording.beams:
        recording.problems.add("no powers or labels", "nothing can be trained or scored")
    return recording


def _read_log(cells: Cells, slot_seconds: float | None) -> Recording:
    if time := cells.table.find(*TIMES):
        return _assemble(cells, logs.timed_arrays(cells, time, slot_seconds), slot_seconds)
    again = replace(cells, problems=Problems())
    recording = _assemble(cells, logs.untimed_arrays(cells), slot_seconds)
    if order.looks_shuffled(recording):
        again.table = cells.table.take(order.numbered_order(cells.table))
        recording = _assemble(again, logs.untimed_arrays(again), slot_seconds)
    return _refuse_shuffled(recording, "Add a time column, or give columns (--columns time=NAME).")


def _read_deepsense(cells: Cells, slot_seconds: float | None) -> Recording:
    table = cells.table
    if table.aliased(*TIMES) and order.deepsense_stamps(table) is None:
        return _read_log(cells, slot_seconds)  # a log that only borrows some of DeepSense's names
    cells.table = table.take(order.numbered_order(table))
    arrays, seconds = deepsense.deepsense_arrays(cells)
    recording = _assemble(cells, arrays, slot_seconds)
    if not recording.timed:
        deepsense.count_rows(recording, cells.table, seconds)
    if recording.seconds is not None:
        return recording
    return _refuse_shuffled(recording, "Use the scenario's own index, which has time stamps.")


def _assemble(cells: Cells, arrays: dict[str, Any], slot_seconds: float | None) -> Recording:
    table = cells.table
    try:
        recording = Recording.from_arrays(
            name=table.path.stem, slot_seconds=slot_seconds, problems=cells.problems, **arrays
        )
    except UserError as error:
        raise UserError(f"{table.path}: {error}") from None
    readings = {table.find("index"): "the row's number"} | table.readings
    for name, text in table.columns.items():
        recording.readings[name] = readings.get(name) if any(text) else "empty"
    recording.readings |= {name: readings[name] for name in table.numeric}
    return recording


def _refuse_shuffled(recording: Recording, remedy: str) -> Recording:
    if not order.looks_shuffled(recording):
        return recording
    why = f"its rows look shuffled, and no time stamp or file number restores their order. {remedy}"
    recording.problems.pop("passes not given", None)
    recording.problems.add("time order unknown", why)
    return replace(recording, disorder=why, passes=np.arange(len(recording)) + 1)


def _without_repeats(table: Table, problems: Problems) -> Table:
    """A row pasted twice is one slot. Without a time or index, equal rows may be two."""
    if not table.find("index", *TIMES):
        return table
    first: dict[tuple, int] = {}
    powers = (hash(values.tobytes()) for values in table.values)
    for row, cells in enumerate(zip(powers, *table.columns.values(), strict=True)):
        if first.setdefault(cells, row) != row:
            problems.add("row repeated, and read once", f"line {table.lines[row]}")
    return table if len(first) == len(table) else table.take(np.array([*first.values()]))
