"""What happened in each slot, and its CSV form."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TextIO

import numpy as np

from freshbeam.conventions import (
    NONE,
    BoolArray,
    FloatArray,
    IntArray,
    to_index,
    to_number,
)
from freshbeam.data.recording import Recording
from freshbeam.files import as_text
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.loop import Choice, Track

COLUMNS = ("budget", "slot", "pass", "sensed", "age", "beams", "probed", "served", "best")
SLOTS_MARK = rb"\A" + ",".join(COLUMNS).encode()  # see `files.check_output`


@dataclass
class Outcome:
    """One budget's slots. Beams are indices, and a missing age is `NONE`."""

    budget: Budget
    rows: IntArray
    sensed: BoolArray  # (slots, sensors)
    missed: BoolArray  # sensed, but nothing usable came
    age: FloatArray
    probabilities: FloatArray
    ranking: IntArray
    probed: list[list[int]]
    served: IntArray
    sensed_earlier: IntArray  # the rows before these that were sensed

    def within(self, rows: IntArray) -> "Outcome":
        """The part for a run of its rows."""
        start = rows[0] - self.rows[0]
        earlier = np.r_[self.sensed_earlier, self.rows[:start][self.sensed[:start].any(1)]]
        part = slice(start, start + len(rows))
        whole = ("budget", "sensed_earlier")
        per_slot = {name: each[part] for name, each in vars(self).items() if name not in whole}
        return replace(self, sensed_earlier=earlier, **per_slot)


class Journal:
    """Collects an `Outcome` from the slot loop, and answers its probes from the recording."""

    def __init__(self, recording: Recording, budget: Budget) -> None:
        self.recording = recording
        self.budget = budget
        self.slots: list[tuple] = []

    def note(self, track: Track, row: int, asked: list[str], missed: bool, choice: Choice) -> None:
        served, power = choice.beams[0], self.recording.power
        if choice.probe and power is not None:
            # Only the probed powers leave the recording.
            served = track.measured({beam: power[row, to_index(beam)] for beam in choice.probe})
        sensed = [name in asked for name in track.spec.sensors]
        age = NONE if choice.age is None else choice.age
        probed = [to_index(beam) for beam in choice.probe]
        beams = (choice.distribution, choice.beams, probed, served)
        self.slots.append((row, sensed, missed, age, *beams))

    def outcome(self) -> Outcome:
        *slots, beams, probed, served = zip(*self.slots, strict=True)
        rows, sensed, missed, age, probabilities = map(np.array, slots)
        answers = (
            probabilities,
            to_index(np.array(beams)),
            list(probed),
            to_index(np.array(served)),
        )
        return Outcome(self.budget, rows, sensed, missed, age, *answers, rows[:0])


def write_slots(file: TextIO, recording: Recording, outcomes: Iterable[Outcome]) -> None:
    numbers = recording.codebook.numbers

    def beams(indices: list[int]) -> str:
        return " ".join(str(numbers[index]) for index in indices if index != NONE)

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    for outcome in outcomes:
        rows = outcome.rows
        columns = (
            [outcome.budget.value] * len(rows),
            to_number(rows).tolist(),
            [as_text(p) if isinstance(p, str) else p for p in recording.passes[rows].tolist()],
            outcome.sensed.any(1).astype(int).tolist(),
            ["" if age == NONE else f"{round(age, 2):.9g}" for age in outcome.age.tolist()],
            map(beams, outcome.ranking.tolist()),
            map(beams, outcome.probed),
            numbers[outcome.served].tolist(),
            [beams([label]) for label in recording.labels[rows].tolist()],
        )
        writer.writerows(zip(*columns, strict=True))
