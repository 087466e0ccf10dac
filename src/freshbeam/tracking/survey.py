"""What a site is fitted to: slots with their powers, and what the sensors saw."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from freshbeam.conventions import NONE, FloatArray, IntArray
from freshbeam.core.estimator import Diary
from freshbeam.errors import UserError

REMEMBERED_SLOTS = 3000
REMEMBERED_POWERS = 100_000  # slots times beams


class TooLittle(UserError):
    """A survey has too few slots with both a place and a beam."""


def capacity(beams: int) -> int:
    """How many slots a model keeps of its training, and a learner of its service."""
    return max(min(REMEMBERED_SLOTS, REMEMBERED_POWERS // beams), 300)


class Sightings(NamedTuple):
    """One sensor's candidates, in the order of the slots. A slot may have several."""

    slots: IntArray
    seconds: FloatArray  # of capture
    scores: FloatArray  # how much each looks like the user, up to 1
    numbers: FloatArray  # (candidates, numbers)

    def take(self, which: np.ndarray) -> "Sightings":
        return Sightings(*(each[which] for each in self))


class Survey(NamedTuple):
    """Slots, pass by pass. Time rises within a pass."""

    seconds: FloatArray
    passes: IntArray  # rising from one pass to the next
    levels: FloatArray  # (slots, beams) in dB; NaN where not measured
    labels: IntArray  # the strongest beam, from a sweep or a log; else NONE
    sightings: dict[str, Sightings]

    def strongest(self, least: int = 2) -> IntArray:
        """The label, or else the strongest beam of a slot that measured at `least` so many."""
        heard = ~np.isnan(self.levels)
        best = np.where(
            heard.sum(1) >= least, np.where(heard, self.levels, -np.inf).argmax(1), NONE
        )
        return np.where(self.labels != NONE, self.labels, best)

    def newest(self) -> "Survey":
        """As many of the last slots as are remembered."""
        return self.take(np.arange(len(self.seconds))[-capacity(self.levels.shape[1]) :])

    def take(self, slots: IntArray) -> "Survey":
        """These slots, which rise."""
        renumbered = np.full(len(self.seconds), NONE)
        renumbered[slots] = np.arange(len(slots))
        sightings = {}
        for name, seen in self.sightings.items():
            moved = seen._replace(slots=renumbered[seen.slots])
            sightings[name] = moved.take(moved.slots != NONE)
        per_slot = (self.seconds, self.passes, self.levels, self.labels)
        return Survey(*(each[slots] for each in per_slot), sightings)  # type: ignore[call-arg,arg-type]


def join(surveys: list[Survey]) -> Survey:
    """One survey after the other."""
    firsts = np.cumsum([0, *(len(each.seconds) for each in surveys)])
    begins = [np.diff(each.passes, prepend=each.passes[:1] - 1) != 0 for each in surveys]
    sightings = {}
    for name in dict.fromkeys(name for each in surveys for name in each.sightings):
        seen = [
            its._replace(slots=its.slots + first)
            for each, first in zip(surveys, firsts, strict=False)
            if (its := each.sightings.get(name)) is not None
        ]
        sightings[name] = Sightings(*map(np.concatenate, zip(*seen, strict=True)))
    return Survey(
        np.concatenate([each.seconds for each in surveys]),
        np.concatenate(begins).cumsum(),
        np.concatenate([each.levels for each in surveys]),
        np.concatenate([each.labels for each in surveys]),
        sightings,
    )


def runs(passes: IntArray) -> list[slice]:
    """The slots of each pass."""
    borders = [0, *(np.flatnonzero(np.diff(passes)) + 1).tolist(), len(passes)]
    return [slice(a, b) for a, b in pairwise(borders) if a < b]


def clock(seconds: FloatArray, passes: IntArray) -> FloatArray:
    """A time that rises through all passes, with so long between them that none sees another."""
    return seconds + passes * (np.ptp(seconds) + 1e4)


def from_diary(diary: Diary, beams: int) -> Survey:
    """A stretch of slots in service. Each measurement goes to the slot nearest its capture."""
    seconds = np.array(diary.times)
    borders = (seconds[1:] + seconds[:-1]) / 2
    levels = np.full((len(seconds), beams), np.nan, np.float32)
    # One that is late for the stretch before would be wrong in this one.
    measurements = [each for each in diary.measurements if each.seconds > seconds[0] - 1e-3]
    measurements.sort(key=lambda each: each.seconds)
    slots = np.searchsorted(borders, [each.seconds for each in measurements]).tolist()
    reports: dict[str, list[tuple[int, float, FloatArray]]] = {}
    for slot, (source, captured, value, heard) in zip(slots, measurements, strict=True):
        if heard is not None:
            levels[slot, heard] = value
        else:
            reports.setdefault(source, []).append((slot, captured, value))
    sightings = {name: sightings_of(each) for name, each in reports.items()}
    return Survey(
        seconds, np.zeros(len(seconds), int), levels, np.full(len(seconds), NONE), sightings
    )


def sightings_of(reports: list[tuple[int, float, FloatArray]]) -> Sightings:
    """From each report's slot, time of capture, and a row of score and numbers per candidate."""
    slots, captured, values = zip(*reports, strict=True)
    counts, rows = [len(each) for each in values], np.concatenate(values)
    return Sightings(np.repeat(slots, counts), np.repeat(captured, counts), rows[:, 0], rows[:, 1:])
