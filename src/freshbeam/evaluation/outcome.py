"""What happened in each slot, and its CSV form."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TextIO

import numpy as np

from freshbeam.conventions import NONE, RANKS, Array, BoolArray, FloatArray, IntArray, to_number
from freshbeam.core.estimator import Estimator
from freshbeam.data.inputs import Inputs
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.files import as_text
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.track import Track

COLUMNS = ("budget", "slot", "pass", "sensed", "age", "beams", "probed", "served", "best")
SLOTS_MARK = rb"\A" + ",".join(COLUMNS).encode()  # see `files.check_output`
BATCH = 256  # beliefs that are read together


@dataclass
class Outcome:
    """One budget's slots. Beams are indices, and a missing age is `NONE`."""

    budget: Budget
    ahead: int  # the beams were named so many slots earlier
    all_sensed: IntArray  # the rows that were sensed, also those before these
    encoded: Mapping[str, Mapping[int, Array]]  # the observations, by sensor and row
    rows: IntArray
    sensed: BoolArray  # (slots, sensors)
    missed: BoolArray  # sensed, but nothing usable came
    age: FloatArray
    stale: BoolArray
    vehicles: Array  # of objects: by sensor, where it saw the user
    probed: Array  # of lists
    probabilities: FloatArray
    ranking: IntArray
    served: IntArray

    def within(self, rows: IntArray) -> "Outcome":
        """The part for these rows."""
        kept, whole = np.isin(self.rows, rows), ("budget", "ahead", "all_sensed", "encoded")
        return replace(self, **{n: each[kept] for n, each in vars(self).items() if n not in whole})


class Journal:
    """Collects outcomes from the slot loop.

    A belief that the loop had no need to read is read later, with many others. It cannot have
    changed by then, and a network takes many as quickly as one.
    """

    def __init__(
        self,
        estimator: Estimator,
        inputs: Inputs,
        budget: Budget,
        rows: IntArray,
        aheads: Sequence[int],
    ) -> None:
        self.estimator, self.budget, self.sensors = estimator, budget, [*inputs.spec.sensors]
        self.wanted, self.starts = set(rows.tolist()), inputs.recording.pass_start.tolist()
        self.sensed: list[int] = []
        self.slots: dict[int, tuple] = {}
        # For each `ahead` and row: the age, the probabilities, the ranking and the served beam.
        self.named: dict[int, dict[int, tuple]] = {ahead: {} for ahead in aheads}
        self.unread: list[tuple[int, int, float, Any]] = []

    def note(self, row: int, track: Track, belief: Any, asked: list[str], missed: bool) -> None:
        """`belief` is the track's before this slot's powers."""
        if asked:
            self.sensed.append(row)
        if row in self.wanted:
            sensed = [name in asked for name in self.sensors]
            self.slots[row] = (sensed, missed, self.estimator.stale, track.vehicles, track.probe)
        for ahead in self.named:
            if row + ahead in self.wanted and self.starts[row + ahead] <= row:
                ages = [age for name in self.sensors if (age := track.age(name, ahead)) is not None]
                age = min(ages, default=NONE)
                if ahead or track.prediction is None:
                    self.unread.append(
                        (ahead, row + ahead, age, track.forecast(ahead) if ahead else belief)
                    )
                else:
                    chances, ranking, *_ = track.prediction
                    self.named[0][row] = (age, chances, ranking[:RANKS], track.served)
        if len(self.unread) >= BATCH:
            self._read()

    def _read(self) -> None:
        predictions = self.estimator.read([each[-1] for each in self.unread]) if self.unread else []
        for (ahead, row, age, _), (chances, ranking, *_) in zip(
            self.unread, predictions, strict=True
        ):
            self.named[ahead][row] = (age, chances, ranking[:RANKS], ranking[0])
        self.unread = []

    def outcomes(self, encoded: Mapping[str, Mapping[int, Array]]) -> list[Outcome]:
        self._read()
        outcomes = []
        for ahead, named in self.named.items():
            if not named:
                raise UserError(
                    f"No pass is longer than {ahead} slots. Give a smaller ahead (--ahead)."
                )
            rows = sorted(named)
            age, chances, ranking, served = zip(*(named[row] for row in rows), strict=True)
            sensed, missed, stale, vehicles, probed = zip(
                *(self.slots[r] for r in rows), strict=True
            )
            arrays = {"rows": rows, "sensed": sensed, "missed": missed, "age": age, "stale": stale}
            arrays |= {"probabilities": chances, "ranking": ranking, "served": served}
            outcome = Outcome(
                self.budget,
                ahead,
                np.sort(np.array(self.sensed, int)),
                encoded,
                vehicles=np.fromiter(vehicles, object),
                probed=np.fromiter(probed, object),
                **{name: np.array(each) for name, each in arrays.items()},
            )
            outcomes.append(outcome)
        return outcomes


def write_slots(file: TextIO, recording: Recording, outcomes: Sequence[Outcome]) -> None:
    numbers, with_ahead = recording.codebook.numbers, any(each.ahead for each in outcomes)

    def beams(indices: list[int]) -> str:
        return " ".join(str(numbers[index]) for index in indices if index != NONE)

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow((*COLUMNS, "ahead") if with_ahead else COLUMNS)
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
            *([[outcome.ahead] * len(rows)] if with_ahead else []),
        )
        writer.writerows(zip(*columns, strict=True))
