"""From an index and the files that it names to a `Recording`."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import Array, FloatArray, PathLike
from freshbeam.data import layout, order
from freshbeam.data.checks import Problems, stack
from freshbeam.data.passes import BREAK_SLOTS, infer_passes
from freshbeam.data.recording import Recording
from freshbeam.data.stamps import read_times
from freshbeam.data.table import Table, key
from freshbeam.errors import Rejected, UserError
from freshbeam.sensing.sensors import SENSORS, Camera, Sensor, parse_numbers

log = logging.getLogger(__name__)


def load(data: "PathLike | Recording", slot_seconds: float | None = None) -> Recording:
    """Read a DeepSense folder, or an index CSV in DeepSense's or the plain layout.

    The slot length is the median step of the time stamps, unless `slot_seconds` gives it.
    """
    if isinstance(data, Recording):
        return data
    table, indexes = layout.read_index(Path(data))
    problems = Problems()
    if len(indexes) > 1:
        log.info("Reading %s as one recording.", ", ".join(index.name for index in indexes))
    table = _without_repeats(table, problems)
    read = _read_deepsense if layout.is_deepsense(table) else _read_plain
    recording = read(table, problems, slot_seconds)
    if len(indexes) > 1:
        recording.name = table.path.resolve().parent.name
    return recording


def _read_plain(table: Table, problems: Problems, slot_seconds: float | None) -> Recording:
    time = None
    if column := table.find(*layout.TIMES):
        time = read_times(table, column)
        rows = np.argsort(time, kind="stable")
        table, time = table.take(rows), time[rows]
    recording = _assemble(table, problems, _passes(table), time=time, slot_seconds=slot_seconds)
    return recording if column else _refuse_shuffled(recording, "Add a time column.")


def _read_deepsense(table: Table, problems: Problems, slot_seconds: float | None) -> Recording:
    table = table.take(order.deepsense_order(table))
    stamps = order.deepsense_stamps(table)
    rough = order.frame_stamps(table) if stamps is None else stamps
    seconds = None if rough is None else order.running_seconds(rough)
    passes = _passes(table)
    if passes is None and seconds is not None:
        passes, evidence = infer_passes(len(table), seconds, {})
        problems["passes not given"].append(f"{passes[-1]} inferred from {evidence}")
    recording = _assemble(table, problems, passes, beams=layout.DEEPSENSE_BEAMS)
    numbers = order.file_numbers(table)
    if numbers is not None and table.find("beam_index_1"):
        # A task release deals its rows out at random, so an absent row was still a slot.
        steps = np.diff(numbers)
        steps[(steps > BREAK_SLOTS) | (steps < 1) | recording.new_pass[1:]] = 1
        recording.ticks = np.r_[0.0, np.cumsum(steps)]
    if seconds is not None and slot_seconds is None:
        steps = (np.diff(seconds) / np.diff(recording.ticks))[~recording.new_pass[1:]]
        typical = np.mean if stamps is None else np.median
        slot_seconds = (round(float(typical(steps)), 4) or None) if len(steps) else None
    recording.slot_seconds = slot_seconds
    if stamps is not None:
        return recording
    return _refuse_shuffled(recording, "Use the scenario's own index, which has time stamps.")


def _refuse_shuffled(recording: Recording, remedy: str) -> Recording:
    if not order.looks_shuffled(recording):
        return recording
    why = f"its rows look shuffled, and no time stamp or file number restores their order. {remedy}"
    recording.problems.pop("passes not given", None)
    recording.problems["time order unknown"].append(why)
    return replace(recording, disorder=why, passes=np.arange(len(recording)) + 1)


def _without_repeats(table: Table, problems: Problems) -> Table:
    """A row pasted twice is one slot. Without a time or index, equal rows may be two."""
    if not table.find("index", *layout.TIMES):
        return table
    first: dict[tuple[str, ...], int] = {}
    for row, cells in enumerate(zip(*table.columns.values(), strict=True)):
        if first.setdefault(cells, row) != row:
            problems["row repeated, and read once"].append(f"line {table.lines[row]}")
    return table if len(first) == len(table) else table.take(np.array([*first.values()]))


def _passes(table: Table) -> Array | None:
    """Each row's pass, by number where it has one. An empty cell continues the pass above."""
    column = table.find(*layout.PASSES)
    if column is None:
        return None
    cells = table.columns[column]
    last = np.maximum.accumulate([row if cell else 0 for row, cell in enumerate(cells)])
    last = np.maximum(last, next(row for row, cell in enumerate(cells) if cell))
    try:
        numbers = table.numbers(column)[last]
    except UserError:
        spelt: dict[str, str] = {}  # "North" and "north" are one pass
        names = [spelt.setdefault(key(cell), cell) for cell in cells]
        return np.array(names, dtype=object)[last]
    return numbers.astype(int) if (numbers % 1 == 0).all() else numbers


def _assemble(table: Table, problems: Problems, passes: Array | None, **timing: Any) -> Recording:
    folder = layout.Folder(table.path.resolve().parent)
    label = table.find(*layout.LABELS)
    observations = {name: _observations(table, folder, name, problems) for name in SENSORS}
    power = _power(table, folder, problems)
    beam = table.numbers(label) if label else None
    if power is None and beam is None and not any(o is not None for o in observations.values()):
        raise UserError(
            f"{table.path} gives no powers, labels or observations. Keep the index beside the "
            "folders that it names, and check its column names."
        )
    try:
        recording = Recording.from_arrays(
            name=table.path.stem,
            power=power,
            beam=beam,
            passes=passes,
            problems=problems,
            **timing,
            **observations,
        )
    except UserError as error:
        raise UserError(f"{table.path}: {error}") from None
    recording.columns = table.columns
    return recording


def _observations(table: Table, folder: layout.Folder, name: str, problems: Problems) -> Any:
    sensor = SENSORS[name]
    for column in filter(None, map(table.find, sensor.columns)):
        read = (lambda path: path) if issubclass(sensor, Camera) else sensor.read
        if found := _read_files(table.columns[column], folder, read, name, problems):
            return [found.get(row) for row in range(len(table))]
    fields = [table.find(*field.split("|")) for field in sensor.fields]
    if any(fields) and not all(fields):
        lacking = sensor.fields[fields.index(None)].split("|")[0]
        problems[f"{name}: unavailable"].append(f"the column {lacking} is missing")
    elif any(fields):
        return np.column_stack([table.numbers(field) for field in fields if field])
    return None


def _read_files(
    cells: list[str],
    folder: layout.Folder,
    read: Callable[[Path], Any],
    what: str,
    problems: Problems,
) -> dict[int, Any]:
    """What `read` makes of each row's file, for the rows where that works."""
    paths = [folder.find(cell) if cell else None for cell in cells]
    if not any(paths):
        problems[f"{what}: all files absent"].append(next(filter(None, cells)))
        return {}
    found = {}
    for row, path in enumerate(paths):
        try:
            if path is None or not path.is_file():
                raise Rejected("file absent")
            found[row] = read(path)
        except (Rejected, OSError) as reason:
            problems.at(f"{what}: {getattr(reason, 'strerror', reason)}", row, cells[row])
    return found


def _power(table: Table, folder: layout.Folder, problems: Problems) -> FloatArray | None:
    matches = {name: layout.POWER_COLUMN.fullmatch(key(name)) for name in table.columns}
    wide = sorted((int(m[2]), name, bool(m[1] or m[3])) for name, m in matches.items() if m)
    if wide:
        first = min(wide[0][0], 1)
        if [beam for beam, _, _ in wide] != list(range(first, first + len(wide))):
            raise UserError(f"{table.path} skips or repeats a power column. Give one per beam.")
        _check_beams(table, len(wide))
        levels = [(table.numbers(name), in_db) for _, name, in_db in wide]
        return np.column_stack([10 ** (level / 10) if in_db else level for level, in_db in levels])
    column = table.find(*layout.POWER_FILES)
    if column is None:
        return None

    def counted(values: FloatArray) -> FloatArray:
        _check_beams(table, len(values))
        return values

    cells = table.columns[column]
    try:
        found = {row: counted(parse_numbers(cell)) for row, cell in enumerate(cells) if cell}
    except Rejected:
        found = _read_files(cells, folder, lambda p: counted(Sensor.read(p)), "power", problems)
    return stack({row: v for row, v in found.items() if len(v)}, len(table), "power", problems)


def _check_beams(table: Table, beams: int) -> None:
    if beams > limits.BEAMS:
        raise UserError(f"{table.path} has {beams:,} beams; the limit is {limits.BEAMS:,}.")
