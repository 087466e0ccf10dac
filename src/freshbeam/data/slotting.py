"""From a timed log's rows to slots.

A row need not be a slot: a log may have a row per beam, and sensors may write rows of their own.
"""

from dataclasses import dataclass

import numpy as np

from freshbeam.conventions import NONE, Array, BoolArray, FloatArray, IntArray
from freshbeam.data import clock
from freshbeam.data.passes import break_seconds
from freshbeam.data.powers import SWEPT
from freshbeam.data.table import Table

OFF_BEAT = 0.7  # of a slot: a row nearer than this to a slot is not a slot itself
SWEEP_GAP = 10  # steps between the rows of one sweep


@dataclass
class Rows:
    """What each row of a log holds."""

    table: Table
    time: str  # the name of that column
    seconds: FloatArray
    radio: BoolArray  # has a power or a label
    reports: dict[str, BoolArray]  # by sensor
    beam: FloatArray | None  # in a log with a row per beam
    passes: Array | None
    users: Array | None
    no_pass: BoolArray  # its cell is empty
    no_user: BoolArray


@dataclass
class Slots:
    rows: IntArray  # the row that stands for each slot
    seconds: FloatArray  # of every row, on a clock that never restarts
    slot_of_row: IntArray  # `NONE` for a sensor's own row
    reports: dict[str, IntArray]  # by sensor, the newest row that reached each slot, or `NONE`


def gather(log: Rows) -> Slots:
    count = len(log.seconds)
    beats = log.radio if log.radio.any() else np.ones(count, bool)
    if log.beam is not None:
        ids, counts = np.unique(log.beam[log.radio], return_counts=True)
        beats = log.beam == ids[counts.argmax()]
    seconds = clock.running_seconds(log.seconds, log.passes, log.users, beats)
    reporting = np.any([np.zeros(count, bool), *log.reports.values()], axis=0)
    # A frame in a row that names no user shows them all.
    shared = log.no_user & reporting & ~log.radio & log.radio.any()
    slot_of_row, leaders, total = np.full(count, NONE), [], 0
    reports: dict[str, list[IntArray]] = {sensor: [] for sensor in log.reports}
    for own in clock.groups(log.users, count):
        rows = np.union1d(own, np.flatnonzero(shared))
        rows = rows[np.lexsort((log.radio[rows], seconds[rows]))]  # the radio's row ends a slot
        slot_rows = rows[~(shared[rows] | _own_rows(log, seconds, rows))]
        if not len(slot_rows):
            continue
        starts = _slot_starts(log, seconds, slot_rows)
        slots = np.cumsum(starts) - 1
        _refuse_clashes(log, slot_rows, slots)
        slot_of_row[slot_rows] = total + slots
        leaders.append(slot_rows[np.r_[starts[1:], True]])
        total += len(leaders[-1])
        for sensor, present in log.reports.items():
            reports[sensor].append(_newest(log, seconds, rows[present[rows]], leaders[-1]))
    joined = {sensor: np.concatenate(each) for sensor, each in reports.items()}
    return Slots(np.concatenate(leaders), seconds, slot_of_row, joined)


def _own_rows(log: Rows, seconds: FloatArray, rows: IntArray) -> BoolArray:
    """Which of one user's rows were written by a sensor with a clock of its own."""
    radio, times = log.radio[rows], seconds[rows]
    reports = [present[rows] for present in log.reports.values()]
    if not radio.any() or not reports:
        return np.zeros(len(rows), bool)
    sensors_only = np.any(reports, axis=0) & ~radio
    beats = np.unique(times[~sensors_only])
    after = np.searchsorted(beats, times)
    around = beats[np.clip([after - 1, after], 0, len(beats) - 1)]
    off_beat = np.abs(around - times).min(0) < OFF_BEAT * _slot_length(log, beats)
    own = sensors_only
    for present in reports:
        with_radio = len(np.unique(times[present & radio]))
        in_most_sweeps = with_radio >= len(np.unique(times[radio])) / 2
        if in_most_sweeps or (present & sensors_only & off_beat).sum() <= with_radio:
            own = own & ~present  # it keeps the slots' time, also where the radio measured nothing
    return own


def _slot_length(log: Rows, beats: FloatArray) -> float:
    steps = np.diff(beats)
    step = clock.usual_step(steps)
    between = steps[steps > SWEEP_GAP * step]  # where each beam's row has its own time
    brief = log.beam is not None and len(between) and np.median(between) < break_seconds(step)
    return float(np.median(between)) if brief else step


def _slot_starts(log: Rows, seconds: FloatArray, rows: IntArray) -> BoolArray:
    """Rows of one time are a slot. So is a sweep whose beams are stamped one after another."""
    steps = np.diff(seconds[rows])
    starts = np.r_[True, steps > 0]
    if log.beam is None:
        return starts
    beams = log.beam[rows]
    enough = max(SWEPT * len(np.unique(beams[~np.isnan(beams)])), 2)

    def in_sweeps(starts: BoolArray) -> int:
        sizes = np.bincount(np.cumsum(starts))
        return int(sizes[sizes >= enough].sum())

    runs = np.r_[True, steps > SWEEP_GAP * clock.usual_step(steps)]
    heard: set[float] = set()
    for place, beam in enumerate(beams.tolist() if in_sweeps(starts) < len(rows) / 2 else ()):
        if runs[place] or (beam in heard and starts[place]):
            runs[place], heard = True, set()
        heard.add(beam)
    return runs if heard and in_sweeps(runs) > len(rows) / 2 else starts


def _refuse_clashes(log: Rows, rows: IntArray, slots: IntArray) -> None:
    """Rows of one slot must add to each other, not say the same thing twice."""
    if log.beam is None:
        kinds = [log.radio, *log.reports.values()]
        cells = [(rows[kind[rows]], slots[kind[rows]]) for kind in kinds]
    else:
        named = log.radio[rows]
        beams = clock.codes(log.beam[rows[named]]) if named.any() else slots[named]
        cells = [(rows[named], slots[named] * (beams.max(initial=0) + 1) + beams)]
    for these, cell in cells:
        order = np.argsort(cell, kind="stable")
        if len(twice := np.flatnonzero(np.diff(cell[order]) == 0)):
            first, second = these[order[twice[0] :][:2]].tolist()
            raise log.table.error(
                log.time,
                second,
                f"is also the time of line {log.table.lines[first]}. Every slot needs its own "
                "time. A spreadsheet may have cut off the fractions of a second; if the rows are "
                "of different users, name that column with columns (--columns user=NAME).",
            )


def _newest(log: Rows, seconds: FloatArray, rows: IntArray, leaders: IntArray) -> IntArray:
    """For each slot, the last of these rows since the slot before, if it is of the same pass."""
    if not len(rows):
        return np.full(len(leaders), NONE)
    now = seconds[leaders]
    last = np.searchsorted(seconds[rows], now, "right") - 1
    newest = rows[last]
    fresh = np.diff(last, prepend=-1) > 0
    fresh &= now - seconds[newest] <= break_seconds(clock.usual_step(np.diff(now)))
    if log.passes is not None:
        fresh &= log.no_pass[newest] | (log.passes[newest] == log.passes[leaders])
    return np.where(fresh, newest, NONE)
