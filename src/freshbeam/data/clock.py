"""One running clock for a log whose clock restarts, or whose users overlap."""

from itertools import pairwise

import numpy as np

from freshbeam.conventions import Array, BoolArray, FloatArray, IntArray
from freshbeam.data.passes import break_seconds
from freshbeam.errors import UserError

NEAR = 2.5  # steps of the clock
CROWDED = 0.55  # of a step


def codes(names: Array) -> IntArray:
    """Equal names as equal integers, in order of first appearance."""
    first: dict[object, int] = {}
    return np.array([first.setdefault(name, len(first)) for name in names.tolist()])


def groups(names: Array | None, rows: int) -> list[IntArray]:
    """The rows of each name, in order of first appearance."""
    if names is None:
        return [np.arange(rows)]
    coded = codes(names)
    return np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])


def usual_step(steps: FloatArray) -> float:
    """The median of the forward steps; 0 if there are none."""
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def running_seconds(
    seconds: FloatArray, passes: Array | None, users: Array | None, beats: BoolArray | None = None
) -> FloatArray:
    """Times by which each user's rows can be sorted without breaking up a pass.

    A stretch whose clock has restarted is put after the one before it, with a break between.
    `beats` marks the rows that follow the slots' clock; by default all do.
    """
    beats = np.ones(len(seconds), bool) if beats is None else beats
    running = seconds.copy()
    for rows in groups(users, len(seconds)):
        times = seconds[rows]
        stretches = _stretches(times, None if passes is None else passes[rows], beats[rows])
        if len(stretches) == 1:
            continue
        steps = [np.diff(np.sort(times[each[beats[rows][each]]])) for each in stretches]
        pause = _pause(usual_step(np.concatenate(steps)))
        shift, end = 0.0, -np.inf
        for stretch in stretches:
            if times[stretch].min() + shift <= end:
                shift = end + pause - times[stretch].min()
            running[rows[stretch]] += shift
            end = times[stretch].max() + shift
    return running


def _pause(step: float) -> float:
    """Stands in for a break of unknown length: a whole count of slots, that ends any pass."""
    return round(1.5 * break_seconds(step) / step) * step if step else 1.5 * break_seconds(step)


def _stretches(seconds: FloatArray, passes: Array | None, beats: BoolArray) -> list[IntArray]:
    """The sets of rows that share a clock, in the order in which they were recorded."""
    apart = passes is not None and _overlap(seconds[beats], passes[beats])
    stretches = [
        stretch
        for rows in groups(passes if apart else None, len(seconds))
        for stretch in np.split(rows, _restarts(seconds[rows], beats[rows]))
    ]
    stretches.sort(key=lambda rows: rows[0])
    if apart and passes is not None and passes.dtype != object:
        labels = passes[beats]
        if (labels[1:] != labels[:-1]).mean() > 0.5:  # the file's order tells nothing
            stretches.sort(key=lambda rows: passes[rows[0]])
    return stretches


def _overlap(seconds: FloatArray, passes: Array) -> bool:
    """Whether sorting by time puts a row between two neighbouring slots of another pass."""
    if len(seconds) < 3:
        return False
    order = np.argsort(seconds, kind="stable")
    each = groups(passes[order], len(order))
    steps = np.concatenate([np.diff(seconds[order[rows]]) for rows in each])
    interrupted = np.concatenate([np.diff(rows) > 1 for rows in each])
    return bool((interrupted & (steps <= NEAR * usual_step(steps))).any())


def _restarts(seconds: FloatArray, beats: BoolArray) -> list[int]:
    """The rows at which the clock goes back and runs over times that it has shown before."""
    rows = np.flatnonzero(beats)
    steps = np.diff(seconds[rows])
    step = usual_step(steps)
    back = np.flatnonzero(steps < -NEAR * step)
    if not len(back) or (steps < 0).mean() > 0.2:  # in order, or shuffled
        return []
    # Rows that are only out of order fit in between the others. These do not.
    crowded = (np.diff(np.sort(seconds[rows])) < CROWDED * step).sum()
    if crowded - ((steps >= 0) & (steps < CROWDED * step)).sum() < max(2 * len(back), 3):
        return []
    return [
        rows[at] + 1 + int(np.diff(seconds[rows[at] : rows[at + 1] + 1]).argmin()) for at in back
    ]


def pass_by_pass(
    slots: int, seconds: FloatArray | None, passes: Array | None, users: Array | None
) -> IntArray:
    """The order that keeps each pass together, with the passes in the order of their beginnings."""
    times = np.arange(slots, dtype=float) if seconds is None else seconds
    drives: list[IntArray] = []
    for rows in groups(users, slots):
        rows = rows[np.argsort(times[rows], kind="stable")]
        for a, b in pairwise(rows.tolist()) if (np.diff(times[rows]) == 0).any() else ():
            if times[a] == times[b]:
                raise UserError(
                    f"Rows {a + 1} and {b + 1} have the same time. Every slot needs its own time; "
                    "if they are of different users, give users."
                )
        if passes is not None:
            breaks = passes[rows][1:] != passes[rows][:-1]
        else:
            steps = np.diff(times[rows])
            breaks = (steps > break_seconds(usual_step(steps))) & (seconds is not None)
        drives += np.split(rows, np.flatnonzero(breaks) + 1)
    return np.concatenate(sorted(drives, key=lambda rows: times[rows[0]]))


def slot_ticks(
    slots: int, seconds: FloatArray | None, new_user: BoolArray, slot_seconds: float | None
) -> tuple[FloatArray, float | None]:
    """Each slot's time in slots, always rising, and the slot's length."""
    if slot_seconds is not None and not 0 < slot_seconds < np.inf:
        raise UserError(f"slot_seconds is {slot_seconds}. Give a positive length.")
    if seconds is None or new_user.all():
        return np.arange(slots, dtype=float), slot_seconds
    steps = np.diff(seconds)
    step = usual_step(steps[~new_user[1:]])
    # Rounding removes the float error of large time stamps, so that even steps give whole ages.
    slot_seconds = slot_seconds or float(np.round(step, 6)) or step
    shifts = np.where(new_user[1:], np.maximum(_pause(slot_seconds) - steps, 0), 0)
    ticks = (seconds + np.r_[0, np.cumsum(shifts)] - seconds[0]) / slot_seconds
    crowded = (np.diff(ticks.round(4)) <= 0).any()
    return ticks if crowded else ticks.round(4), slot_seconds
