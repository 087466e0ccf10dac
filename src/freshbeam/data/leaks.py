"""Recognising, by their content, the slots that a model has learnt from.

A model's record keeps four bytes for each such slot: a checksum of its powers, and one of each
sensor's observation with its label. A checksum proves nothing where slots repeat by themselves,
as labels or a noiseless simulation do. So only content that occurs once in its recording is kept,
and only a run of matches in the learnt order counts.
"""

import base64
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam.conventions import NONE, BoolArray, IntArray
from freshbeam.data import cache
from freshbeam.data.inputs import fingerprint
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import SENSORS, Camera

POWER = "power"
STEP_DB = 0.0437  # coarse enough to survive saving again; a logger's own steps miss its borders
SPANS = (1, 16, 64)  # slots under one checksum; several, where single ones are too alike
DISTINCT = 0.9  # of the checksums, or they cannot tell recordings apart
RUN = 8
SKIP = 30  # learnt slots between two matches of a run, in a copy with rows removed


def remember(recording: Recording, rows: IntArray, sensors: Iterable[str]) -> dict[str, Any]:
    """What recognises these rows again, for the list `learnt` in a model's record."""
    checksums = {}
    for source in (POWER, *sensors):
        places, single = _checksums(recording, source)
        for span in SPANS:
            sums = _spanning(single, span)
            once = _once(sums)
            if len(sums) and once.mean() >= DISTINCT:
                kept = sums[once & np.isin(places[span - 1 :], rows)].astype("<u4")
                checksums[source] = {"span": span, "crc32": base64.b64encode(kept.data).decode()}
                break
    return {"name": recording.name, "checksums": checksums}


def learnt_slots(record: Mapping[str, Any], recording: Recording, sensors: list[str]) -> BoolArray:
    """The slots that the model with this record, its teacher or its init has learnt from.

    `recording` is on the model's beams, and `sensors` are the model's.
    """
    learnt = np.zeros(len(recording), bool)
    found = {source: _checksums(recording, source) for source in (POWER, *sensors)}
    for entry in record.get("learnt", ()):
        checksums = entry["checksums"]
        by_power = POWER in checksums and len(found[POWER][0])
        for source in [POWER] if by_power else checksums.keys() & found.keys():
            (places, single), span = found[source], checksums[source]["span"]
            known = np.frombuffer(base64.b64decode(checksums[source]["crc32"]), "<u4")
            learnt[places[span - 1 :][_in_runs(_spanning(single, span), known)]] = True
    if "learnt" not in record:
        learnt[: _seen_in_format_1(record, recording, sensors)] = True
    return learnt


def refuse_learnt(
    record: Mapping[str, Any], recording: Recording, sensors: list[str], test: IntArray
) -> None:
    """Refuse to score the model on these test rows if it has learnt from any."""
    learnt = learnt_slots(record, recording, sensors)
    if count := int(learnt[test].sum()):
        raise UserError(
            f"{count} of the test slots of {recording.name} were learnt from by this model, its "
            f"teacher or its init; the last is slot {np.flatnonzero(learnt)[-1] + 1}. Score the "
            "recording that it was trained on, whole, or another one. on='all' (--on all) scores "
            "every slot, learnt or not."
        )


def _seen_in_format_1(record: Mapping[str, Any], recording: Recording, sensors: list[str]) -> int:
    """Such a record tells only the same recording, or one that begins with its training labels."""
    counts, data = np.array(record["beam_counts"]), record["data"]
    first = recording.labels[recording.labels != NONE][: counts.sum()]
    varied = len(data) == 1 and np.count_nonzero(counts) > 2
    if varied and np.array_equal(np.bincount(first, minlength=len(counts)), counts):
        return int(data[0]["seen"])
    return seen_of_same(record, recording, sensors)


def seen_of_same(record: Mapping[str, Any], recording: Recording, sensors: list[str]) -> int:
    """How many of the first slots the model has seen, if it was trained on just this recording."""
    if not set(sensors) <= set(recording.sensors):
        return 0
    ours = fingerprint(recording, sensors)
    return max((each["seen"] for each in record["data"] if each["fingerprint"] == ours), default=0)


def _checksums(recording: Recording, source: str) -> tuple[IntArray, IntArray]:
    """The rows at which this source says something new, and a checksum of what it says."""
    rows = np.empty(0, int)
    contents: list[int] = []
    if source == POWER and (power := recording.power) is not None:
        rows = np.flatnonzero(recording.labels != NONE)
        for part in np.array_split(rows, len(rows) // 4096 + 1):
            level = 10 * np.log10(power[part] / power[part, recording.labels[part], None])
            contents += map(zlib.crc32, np.nan_to_num(level / STEP_DB, nan=1).astype("<i4", "C"))
    elif source in recording.sensors:
        rows, seen = np.flatnonzero(recording.present(source)), recording.observations[source]
        if issubclass(SENSORS[source], Camera):
            contents = [_frame(seen[row]) for row in rows.tolist()]
        else:
            contents += map(zlib.crc32, np.nan_to_num(seen[rows]).round(8).astype("<f8", "C"))
    sums = np.array(contents, dtype=np.int64)
    new = np.diff(sums, prepend=-1) != 0
    rows, sums = rows[new], sums[new]
    return rows, sums if source == POWER else sums ^ (recording.labels[rows] + 1) << 16


def _frame(frame: Any) -> int:
    """Of a file, its size stands for its content: reading every frame would take long."""
    if isinstance(frame, str | Path):
        frame = max(cache.stamp(frame)[0], 0)
    return zlib.crc32(np.asarray(frame).tobytes())


def _spanning(sums: IntArray, span: int) -> IntArray:
    """A checksum of each `span` neighbours."""
    if span == 1 or len(sums) < span:
        return sums[span - 1 :]
    windows = np.lib.stride_tricks.sliding_window_view(sums.astype("<u4"), span)
    return np.array([zlib.crc32(window.tobytes()) for window in windows])


def _once(sums: IntArray) -> BoolArray:
    _, places, counts = np.unique(sums, return_inverse=True, return_counts=True)
    return counts[places] == 1


def _in_runs(sums: IntArray, known: IntArray) -> IntArray:
    """The places of those checksums that are known, and follow each other as the known ones do."""
    _, places, theirs = np.intersect1d(sums, known, return_indices=True)
    order = np.argsort(places)
    places, steps = places[order], np.diff(theirs[order])
    follows = (steps > 0) & (steps <= SKIP) & (np.diff(places) <= SKIP)
    runs = np.cumsum(np.r_[True, ~follows])[: len(places)]
    return places[np.bincount(runs)[runs] >= RUN]
