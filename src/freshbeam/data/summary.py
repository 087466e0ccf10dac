"""What a recording holds, and what is wrong with it."""

from copy import deepcopy
from itertools import pairwise, product
from typing import Any

import numpy as np

from freshbeam.conventions import NONE, BoolArray, FloatArray, IntArray, PathLike
from freshbeam.core.split import parse_split
from freshbeam.data.columns import Columns
from freshbeam.data.inputs import Prepared
from freshbeam.data.problems import Problems
from freshbeam.data.reader import load
from freshbeam.data.recording import PARTS, Recording
from freshbeam.errors import UserError, naming_missing_library
from freshbeam.sensing.sensors import SENSORS, Camera, gps_metres

UNCOVERED_METRES = 3.0
SQUARES = 6  # in that distance


@naming_missing_library()
def inspect(
    data: PathLike | Recording,
    *,
    beams: int | None = None,
    split: Any = None,
    plot: PathLike | None = None,
    overwrite: bool = False,
    columns: Columns = None,
) -> dict[str, Any]:
    """Count a recording's slots, sensors and problems. `plot` names a picture of it to write."""
    recording = load(data, columns=columns).with_beams(beams)
    problems, split = deepcopy(recording.problems), parse_split(split)
    usable = {name: _usable(recording, name, problems) for name in recording.sensors}
    parts: dict[str, IntArray] = {}
    try:
        parts = {part: recording.rows(part, split) for part in PARTS}
    except UserError as error:
        problems.add("too short to split", str(error))
    if plot is not None:
        from freshbeam.data.drawing import draw

        draw(recording, parts, plot, overwrite)
    return {
        "name": recording.name,
        "slots": len(recording),
        "passes": int(recording.new_pass.sum()),
        "users": 1 if recording.users is None else len(set(recording.users.tolist())),
        "beams": recording.beams,
        "beam_ids": recording.codebook.ids.tolist(),
        "sensors": [name for name in usable if usable[name]],
        "observations": usable,
        "labelled": int((recording.labels != NONE).sum()),
        "powers": recording.power is not None,
        "slot_seconds": recording.slot_seconds,
        "split": {part: len(rows) for part, rows in parts.items()},
        "uncovered": _uncovered(recording, parts["train"], parts["test"]) if parts else {},
        "columns": {name: how or "ignored" for name, how in recording.readings.items()},
        "ignored": recording.ignored,
        "problems": problems.summary(),
    }


def _usable(recording: Recording, name: str, problems: Problems) -> int:
    rows = recording.observations[name]
    if issubclass(SENSORS[name], Camera):
        sensor: Any = SENSORS[name].for_detector()  # so that training finds them cached
    elif not recording.present(name).any():  # boxes, of which none is known to be the user's
        return sum(len(boxes) > 0 for boxes in recording.candidates[name])
    else:
        sensor = SENSORS[name].fit([rows[recording.present(name)]])
    prepared = Prepared(recording, name, sensor)
    usable = np.flatnonzero(prepared.delivered(np.ones(len(recording), bool))).tolist()
    for row, fault in prepared.faults.items():
        problems.at(f"{name}: {fault}", row, getattr(rows[row], "name", ""))
    marks = prepared.marks
    frozen = [b for a, b in pairwise(usable) if marks[b] is not None and marks[a] == marks[b]]
    for row in frozen:
        problems.at(f"{name}: frozen", row, getattr(rows[row], "name", ""))
    return len(usable) - len(frozen)


def _uncovered(recording: Recording, train: IntArray, test: IntArray) -> dict[str, Any]:
    """The test slots' beams and positions that training never meets."""
    labels = recording.labels[test]
    unseen = labels[~np.isin(labels, recording.labels[train]) & (labels != NONE)]
    found = {
        "beams": recording.codebook.numbers[np.unique(unseen)].tolist(),
        "beam_slots": len(unseen),
    }
    if "gps" in recording.sensors:
        present, metres = recording.present("gps"), gps_metres(recording.observations["gps"])
        known, later = (metres[rows[present[rows]]] for rows in (train, test))
        found["position_slots"] = int((~_near(later, known)).sum())
    return found


def _near(places: FloatArray, known: FloatArray) -> BoolArray:
    """Whether each is within `UNCOVERED_METRES` of a known place, by squares of half a metre."""
    asked, visited = (
        (each / UNCOVERED_METRES * SQUARES).round() @ [1, 1j] for each in (places, known)
    )
    steps = [complex(*step) for step in product(range(-SQUARES, SQUARES + 1), repeat=2)]
    disc = [step for step in steps if abs(step) <= SQUARES]
    squares, which = np.unique(asked, return_inverse=True)
    visited = np.unique(visited)
    return np.any([np.isin(squares + step, visited) for step in disc], axis=0)[which]
