"""The slot loop: decide, observe, predict, probe, update. Evaluation and the runtime drive it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from freshbeam.conventions import RANKS, Array, FloatArray, IntArray, to_index, to_number
from freshbeam.errors import Rejected, UserError
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.feedback import make_search
from freshbeam.sensing.history import ages
from freshbeam.sensing.policies import Outlook, make_policies
from freshbeam.sensing.spec import PowerMap, Spec

# While nothing arrives, the head is run for this many slots at once: one call costs about the
# same as many rows. The rows differ only in age, so none knows anything of the future.
FORECAST = 16


class Backend(Protocol):
    """A network behind NumPy arrays: torch in evaluation, ONNX Runtime in serving."""

    spec: Spec

    @property
    def widths(self) -> list[int]:
        """Of each sensor's encoded observation."""

    def head(self, features: list[Array], ages: Array, elapsed: Array) -> FloatArray:
        """Each beam's probability, (n, beams).

        Takes per sensor (n, places, width); their ages (n, sensors, places); and the slots since
        the pass began (n,).
        """


def rank(probabilities: FloatArray) -> IntArray:
    return np.argsort(-probabilities, axis=-1, kind="stable")


@dataclass(slots=True)
class Choice:
    """One slot's answer. Beams are numbered from 1."""

    beams: list[int]  # the five best, best first
    probabilities: list[float]  # that each of those is the strongest
    distribution: FloatArray = field(repr=False)  # the same for every beam, in codebook order
    ages: dict[str, float | None]  # of each sensor's newest observation, in slots
    probe: list[int]  # beams to measure in this slot
    sense: list[str]  # sensors to ask in the next slot
    lost: bool  # the last probes found the beam gone
    _spec: Spec = field(repr=False)
    _state: FloatArray | None = field(repr=False)
    rejected: dict[str, str] = field(default_factory=dict)  # what was not used, and why

    @property
    def age(self) -> float | None:
        return min((age for age in self.ages.values() if age is not None), default=None)

    @property
    def sense_next(self) -> bool:
        return bool(self.sense)

    @property
    def codebook_beams(self) -> list[int]:
        """`beams` by the array's own numbers."""
        return [int(self._spec.codebook.ids[to_index(beam)]) for beam in self.beams]

    @property
    def state(self) -> FloatArray | None:
        """Belief over the states of the model's power map; None if it has none."""
        if self._state is None and self._spec.power_map:
            return self.distribution @ self._spec.power_map.state_given_best
        return self._state

    @property
    def expected_power_db(self) -> FloatArray | None:
        """Each beam's expected power against the strongest, in codebook order."""
        power_map, state = self._spec.power_map, self.state
        return None if power_map is None or state is None else state @ power_map.level


class Track:
    """One user's way through the slots: `advance`, `observe`, `choose`, then `measured`."""

    def __init__(
        self,
        backend: Backend,
        budget: Budget | None = None,
        policy: str = "accumulated",
        probes: int = 0,
        search: str | None = None,
        seed: int = 0,
    ) -> None:
        self.backend = backend
        self.spec = spec = backend.spec
        self.histories = {name: spec.history() for name in spec.sensors}
        self.policies = make_policies(policy, budget or Budget.parse(1), [*spec.sensors], seed)
        self.search = make_search(search, spec, probes)
        self.sense = [s for s, p in zip(spec.sensors, self.policies, strict=True) if p.decide(None)]
        self.now = -1.0
        self.watched = any(policy.watches for policy in self.policies)
        self._blanks = [np.zeros(width, np.float32) for width in backend.widths]
        self._began: float | None = None
        self._previous_pass_end = -math.inf
        self._forecast: dict[float, tuple[FloatArray, list[int], list[float]]] = {}
        self._ahead = 1  # slots worth forecasting
        self._arrived = -math.inf
        self._unmeasured = False
        self._favourite = to_number(0)

    def new_pass(self) -> None:
        for history in self.histories.values():
            history.new_pass()
        if self.search:
            self.search.new_pass()
        if self._began is not None:
            self._previous_pass_end, self._began = self.now, None
        self._unmeasured = False
        self._forecast.clear()

    def advance(self, now: float) -> None:
        """Begin the slot at time `now`, counted in slots."""
        self._ahead = FORECAST if now == self.now + 1 else 1
        self.now = now
        if self._began is None:
            self._began = now

    def observe(self, sensor: str, feature: Array, age: float = 0, mark: int | None = None) -> None:
        """Take an encoded observation; `Rejected` if it adds nothing."""
        captured = self.now - age
        if self.spec.within_pass and captured <= self._previous_pass_end:
            raise Rejected("from an earlier pass")
        self.histories[sensor].add(captured, feature, mark)
        assert self._began is not None
        self._began = min(self._began, captured)
        self._forecast.clear()
        # The next observation will likely take as long as this one did.
        self._ahead = max(int(min(self._ahead, self.now - self._arrived)), 1)
        self._arrived = self.now

    def choose(self) -> Choice:
        distribution, beams, probabilities = self._forecast.get(self.now) or self._predict()
        probe: list[int] = []
        search = self.search
        if search:
            distribution = search.correct(distribution)
            ranking = rank(distribution)
            probe = [to_number(beam) for beam in search.pick(ranking.tolist(), distribution)]
            beams = to_number(ranking[:RANKS]).tolist()
            probabilities = distribution[ranking[:RANKS]].tolist()
        newest = {
            name: self.now - history.recent[0][0] if history.recent else None
            for name, history in self.histories.items()
        }
        lost, state = (search.lost, search.state) if search else (False, None)
        choice = Choice(
            beams, probabilities, distribution, newest, probe, [], lost, self.spec, state
        )
        risk = _risk(choice, self.spec.power_map) if self.watched else 0.0
        for (name, age), policy in zip(newest.items(), self.policies, strict=True):
            if policy.decide(Outlook(distribution, risk, age) if policy.watches else None):
                choice.sense.append(name)
        self.sense, self._favourite = choice.sense, beams[0]
        self._unmeasured = True
        return choice

    def measured(self, powers: Mapping[int, float]) -> int:
        """Take this slot's linear powers by beam number, and name the strongest beam.

        A power that is not a positive number is a failed measurement, and is left out. If all
        fail, the top-ranked beam is served.
        """
        for beam in powers:
            if beam not in range(1, self.spec.beams + 1):
                raise UserError(f"There is no beam {beam!r}. Use 1 to {self.spec.beams}.")
        good = {int(beam): power for beam, power in powers.items() if 0 < power < math.inf}
        if not good:
            return self._favourite
        if self.search and self._unmeasured:
            power_db = 10 * np.log10(np.array([*good.values()], dtype=float))
            self.search.learn([to_index(beam) for beam in good], power_db)
            self._unmeasured = False
        return max(good, key=good.__getitem__)

    def _predict(self) -> tuple[FloatArray, list[int], list[float]]:
        times = self.now + np.arange(self._ahead)
        captured, features = [], []
        for history, blank in zip(self.histories.values(), self._blanks, strict=True):
            when, what = zip(*history.places(blank), strict=True)
            captured.append(when)
            features.append(np.array([what]).repeat(len(times), 0))
        assert self._began is not None
        elapsed = (times - self._began).astype(np.float32)
        rows = self.backend.head(features, ages(times[:, None, None], np.array(captured)), elapsed)
        top = rank(rows)[:, :RANKS]
        chances = rows[np.arange(len(rows))[:, None], top]
        answers = zip(rows, to_number(top).tolist(), chances.tolist(), strict=True)
        self._forecast = dict(zip(times.tolist(), answers, strict=True))
        return self._forecast[self.now]


def _risk(choice: Choice, power_map: PowerMap | None) -> float:
    """The loss expected of the top beam: in dB, or without powers the chance of a miss."""
    if power_map is None:
        return 1 - choice.probabilities[0]
    return -float(power_map.when_best[to_index(choice.beams[0])] @ choice.distribution)
