"""A testbed's own log, as the arrays of `Recording.from_arrays`."""

from typing import Any

import numpy as np

from freshbeam.conventions import NONE, Array, BoolArray, FloatArray, IntArray
from freshbeam.core.codebook import Codebook
from freshbeam.data import clock, columns, slotting, stamps
from freshbeam.data.arrays import take
from freshbeam.data.cells import Cells, Powers, read_names
from freshbeam.data.observations import reported
from freshbeam.data.passes import BREAK_SECONDS
from freshbeam.data.table import Table
from freshbeam.errors import UserError

LONGEST_SLOT = 4.0  # seconds; a longer one is a mistake of units, unless the unit was named


def names(table: Table, meanings: tuple[str, ...], seconds: FloatArray | None) -> Array | None:
    column = table.find(*meanings)
    if column is None:
        return None
    table.readings[column] = "pass" if meanings == columns.PASSES else "user"
    return read_names(table, column, seconds)


def radio_arrays(powers: Powers | None, beam: FloatArray | None) -> dict[str, Any]:
    if powers is None:
        return {"beam": beam}
    if powers.levels.ndim == 1:  # only one beam's, which is then the strongest
        return {"beam": beam}
    kind = "power_db" if powers.in_db else "power"
    return {kind: powers.levels, "beam": beam, "beam_ids": powers.ids}


def untimed_arrays(cells: Cells) -> dict[str, Any]:
    """Every row is a slot."""
    table, powers, beam = cells.table, cells.powers(), cells.labels()
    if powers is not None and powers.levels.ndim == 1:
        if beam is not None and (np.diff(beam) != 0).mean() > 0.95:
            raise UserError(
                f"{table.path} has a row per beam, but no time tells which rows are one sweep. "
                "Name that column with columns (--columns time=NAME)."
            )
        _note_no_sweeps(cells)
    return {
        **radio_arrays(powers, beam),
        **cells.observations(),
        "passes": names(table, columns.PASSES, None),
        "users": names(table, columns.USERS, None),
        "columns": table.columns,
    }


def timed_arrays(cells: Cells, time: str, slot_seconds: float | None) -> dict[str, Any]:
    table = cells.table
    unit = stamps.time_unit(table.meaning(time))
    seconds = stamps.read_times(table, time, unit)
    powers, beam, observations = cells.powers(), cells.labels(), cells.observations()
    per_beam = powers is not None and powers.levels.ndim == 1
    radio = np.zeros(len(table), bool) if beam is None else ~np.isnan(beam)
    if powers is not None and not per_beam:
        radio |= reported(powers.levels)
    log = slotting.Rows(
        table,
        time,
        seconds,
        radio,
        {sensor: reported(rows) for sensor, rows in observations.items()},
        beam if per_beam and radio.any() else None,
        names(table, columns.PASSES, seconds),
        names(table, columns.USERS, None),
        _empty(table, columns.PASSES),
        _empty(table, columns.USERS),
    )
    slots = slotting.gather(log)
    rows, now = slots.rows, slots.seconds[slots.rows]
    if not (unit or slot_seconds) and table.readings[time] == "time, in s":
        _check_unit(table, time, now)
    if powers is not None and log.beam is not None:
        arrays = _by_beam(cells, powers, log.beam, slots)
    else:
        arrays = radio_arrays(powers, beam)
        arrays = {k: v if k == "beam_ids" else take(v, rows) for k, v in arrays.items()}
    arrays["captured"] = {}
    for sensor, newest in slots.reports.items():
        arrays[sensor] = _reports(observations[sensor], newest)
        captured = slots.seconds - _delays(cells, sensor, unit, seconds)
        arrays["captured"][sensor] = np.where(newest == NONE, np.nan, captured[newest])
    return arrays | {
        "time": now,
        "passes": take(log.passes, rows),
        "users": take(log.users, rows),
        "columns": {name: take(text, rows) for name, text in table.columns.items()},
    }


def _empty(table: Table, meanings: tuple[str, ...]) -> BoolArray:
    column = table.find(*meanings)
    return np.array(
        [not cell for cell in table.columns[column]] if column else [False] * len(table)
    )


def _check_unit(table: Table, time: str, seconds: FloatArray) -> None:
    if (step := clock.usual_step(np.diff(seconds))) > LONGEST_SLOT:
        raise UserError(
            f"{table.path} would have slots of {step:g} s, if {time!r} is in seconds. Give its "
            f"unit with columns (--columns time_ms={time}, or time_us, time_ns or time_s)."
        )


def _note_no_sweeps(cells: Cells) -> None:
    cells.problems.add("power: no sweeps", "each row's beam is taken for the strongest")


def _by_beam(
    cells: Cells, powers: Powers, beam: FloatArray, slots: slotting.Slots
) -> dict[str, Any]:
    """The powers of a log with a row per beam."""
    rows = np.flatnonzero(~np.isnan(beam))
    if np.bincount(slots.slot_of_row[rows]).max() == 1:
        _note_no_sweeps(cells)
        return {"beam": beam[slots.rows]}
    ids, places = np.unique(beam[rows].astype(int), return_inverse=True)
    codebook = Codebook(tuple(ids.tolist()))
    levels = np.full((len(slots.rows), len(codebook)), np.nan)
    levels[slots.slot_of_row[rows], places] = powers.levels[rows]
    cells.table.readings[cells.table.find(*columns.LABELS) or ""] = "beam: the measured beam's id"
    return radio_arrays(Powers(levels, powers.in_db, ids.tolist()), None)


def _reports(observations: Any, newest: IntArray) -> Any:
    if isinstance(observations, np.ndarray):
        return np.where(newest[:, None] == NONE, np.nan, observations[newest])
    return [None if row == NONE else observations[row] for row in newest.tolist()]


def _delays(cells: Cells, sensor: str, unit: str | None, seconds: FloatArray) -> FloatArray:
    """How long before its row each observation was captured, where a column tells."""
    table, delays = cells.table, np.zeros(len(seconds))
    column = table.find(*columns.capture_times(sensor))
    if column is None:
        return delays
    rows = np.flatnonzero([bool(cell) for cell in table.columns[column]])
    time = table.find(*columns.TIMES) or ""
    # Read as one column, so that both count from the same origin.
    both = table.take(np.r_[np.arange(len(table)), rows])
    both.columns[column][: len(table)] = table.columns[time]
    moments = stamps.read_times(both, column, unit)
    delays[rows] = moments[rows] - moments[len(table) :]
    if delays.min() < -1e-3 or np.median(delays[rows]) > BREAK_SECONDS:
        raise UserError(
            f"{table.path}: {column!r} is not on the clock of {time!r}. Put both on one clock, "
            f"or leave it out with columns (--columns {sensor}_time=)."
        )
    table.readings[column] = f"{sensor}: time of capture"
    return delays.clip(0)
