"""Playing a recording to the slot loop under sensing budgets, as a testbed would."""

import math
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from freshbeam.conventions import NONE, Array, IntArray
from freshbeam.core.estimator import Estimator, Measurement
from freshbeam.data.inputs import Inputs
from freshbeam.data.recording import Recording
from freshbeam.data.untaken import Untaken
from freshbeam.errors import Rejected, UserError, option
from freshbeam.evaluation.outcome import Journal, Outcome
from freshbeam.models.model import Model
from freshbeam.sensing import schedule
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.loop import Loop
from freshbeam.sensing.options import Options
from freshbeam.sensing.policies import make_policies
from freshbeam.sensing.track import Track


@dataclass(frozen=True)
class Conditions(Options):
    """How a recording is played, besides the budget."""

    noise: float = 0.0  # added to the sensors, in their unit errors
    report_step: float = 0.0  # dB to which the radio rounds its powers
    report_delay: int = 0  # slots that they take to arrive
    ahead: tuple[int, ...] = (0,)  # score the beams that were named so many slots before

    def __post_init__(self) -> None:
        for name in ("noise", "report_step"):
            if not 0 <= getattr(self, name) < math.inf:
                raise UserError(f"{option(name)} is {getattr(self, name)}. Give a number from 0.")
        for name, values in (("report_delay", [self.report_delay]), ("ahead", self.ahead)):
            if not values or not all(isinstance(v, Integral) and 0 <= v <= 1000 for v in values):
                raise UserError(
                    f"{option(name)} is {getattr(self, name)}. Give whole slots, 0 to 1000."
                )
        if (self.report_step or self.report_delay) and not self.measures:
            raise UserError(
                "Nothing is reported without link (--link) or probes (--probes). Add one."
            )

    @property
    def measures(self) -> bool:
        return bool(self.link or self.probes or self.search)


def replay(
    model: Model,
    recording: Recording,
    budgets: list[Budget],
    how: Conditions,
    rows: IntArray,
    device: str | None = "cpu",
    threads: int = 1,
) -> list[Outcome]:
    """The outcome in `rows` of each budget and `ahead`. The loop runs from the first slot."""
    estimator = model.estimator(how.learn, device, threads)
    how.check(model.spec, estimator)
    how.warn(estimator)
    recording.check_playable(budgets, how.measures)
    if how.learn and not how.measures:
        raise UserError("It learns from what it measures. Add probes (--probes) or link (--link).")
    # Without feedback, a network's answers depend only on what its window holds.
    first = 0 if estimator.tracks or how.measures else max(int(rows[0]) - max(how.ahead), 0)
    inputs = Inputs(recording, model.spec, absent_ok=True)
    player = Player(inputs, estimator, budgets, how, rows, first)
    outcomes = []
    for number, budget in enumerate(budgets):
        if number and estimator.tracks:  # it remembers its alarms, and what it has learnt
            estimator = model.estimator(how.learn, device, threads)
        outcomes += player.play(estimator, budget)
    return outcomes


class Player:
    """A recording, ready to be played. A track is handed only what it has asked for.

    Observations that have left the window by the row `first` are not encoded, but withheld.
    """

    def __init__(
        self,
        inputs: Inputs,
        estimator: Estimator,
        budgets: list[Budget],
        how: Conditions,
        rows: IntArray,
        first: int = 0,
    ) -> None:
        self.inputs, self.how, self.rows = inputs, how, rows
        self.recording = recording = inputs.recording
        spec = inputs.spec
        self.slot = spec.slot
        if recording.timed and recording.slot_seconds and spec.slot_seconds:
            self.slot = recording.slot_seconds
        self.times = (inputs.clock * spec.slot).tolist()
        self.users = [None] * len(recording)
        self.slots = [[row] for row in range(int(rows[-1]) + 1)]
        # A network was trained on one schedule through all rows, and is scored so.
        if estimator.tracks and recording.users is not None and recording.seconds is not None:
            seconds = (recording.seconds - recording.seconds.min()) / (recording.slot_seconds or 1)
            self.times, self.users = (
                (seconds.round(4) * self.slot).tolist(),
                recording.users.tolist(),
            )
            self.slots = list(self._together(max(self.times[row] for row in rows.tolist())))
        self.lags = {
            n: ((inputs.clock - its) * spec.slot).tolist() for n, its in inputs.captured.items()
        }
        self.encoded = {
            name: inputs.encoded(
                name, wanted, estimator.encode, estimator.tracks, how.noise, how.seed
            )
            for name, wanted in self._wanted(budgets, first).items()
        }

    def _together(self, end: float) -> Iterator[list[int]]:
        """The rows of each slot, for users who are there at once."""
        rows: list[int] = []
        for row in np.argsort(self.times, kind="stable").tolist():
            later = rows and self.times[row] - self.times[rows[0]] > 0.75 * self.slot
            if later or any(self.users[other] == self.users[row] for other in rows):
                yield rows
                if self.times[row] > end:
                    return
                rows = []
            rows.append(row)
        yield rows

    def _wanted(self, budgets: list[Budget], first: int) -> dict[str, IntArray]:
        """The reports that may be sensed. Each is decoded and encoded once, for all budgets."""
        names, end = [*self.inputs.spec.sensors], max(map(max, self.slots)) + 1
        wanted: dict[str, list[IntArray]] = {n: [np.arange(0)] for n in self.inputs.prepared}
        for budget in budgets:
            policies = make_policies(self.how.policy, budget, names, self.how.seed)
            if self.users[0] is not None or any(policy.watches for policy in policies):
                for name, share in zip(names, budget.shares(names), strict=True):
                    if share and name in wanted:
                        wanted[name].append(np.arange(end))
                continue
            sensed = np.column_stack([schedule.sensed_slots(policy, end) for policy in policies])
            held = self.inputs.given(sensed[: first + 1]).rows[-1] if first else None
            for number, name in enumerate(names):
                if name in wanted:
                    reports = self.recording.taken_reports(name, sensed[:, number])
                    oldest = 0 if held is None else held[number].min()
                    wanted[name].append(reports[reports >= oldest])
        return {name: np.setdiff1d(np.concatenate(its), NONE) for name, its in wanted.items()}

    def play(self, estimator: Estimator, budget: Budget) -> list[Outcome]:
        turns = self.turns(estimator, budget)
        try:
            while True:
                next(turns)
        except StopIteration as end:
            return end.value

    def turns(
        self, estimator: Estimator, budget: Budget
    ) -> Generator[tuple[Loop, list[Track]], None, list[Outcome]]:
        """Pauses twice a slot: when an agent may still change its plan, and when it is served."""
        recording, how = self.recording, self.how
        loop = Loop(estimator, self.inputs.spec, budget, how, self.slot)
        journal = Journal(estimator, self.inputs, budget, self.rows, how.ahead)
        untaken, new_pass = Untaken(recording), self.inputs.new_pass.tolist()
        self.reports: dict[Track, deque] = {}
        for rows in self.slots:
            tracks = [loop.track(self.users[row]) for row in rows]
            asked = [loop.asked(track) for track in tracks]
            for row, track in zip(rows, tracks, strict=True):
                if new_pass[row]:
                    track.new_pass()
                    self.reports.pop(track, None)
                track.advance(self.times[row])
            missed = self._sense(loop, rows, tracks, asked, untaken) if any(asked) else ()
            loop.plan(tracks)
            yield loop, tracks
            for row, track, sensors in zip(rows, tracks, asked, strict=True):
                belief = track.belief
                if how.measures:
                    self._measure(row, track)
                journal.note(row, track, belief, sensors, track in missed)
                if self.users[row] is not None and (row + 1 == len(new_pass) or new_pass[row + 1]):
                    track.new_pass()  # this user may never come back
            yield loop, tracks
        return journal.outcomes(self.encoded)

    def _sense(
        self,
        loop: Loop,
        rows: list[int],
        tracks: list[Track],
        asked: list[list[str]],
        untaken: Untaken,
    ) -> set[Track]:
        """Show each track what it asked for, and return those that got nothing of some sensor."""
        missed = set()
        for name, sensor in loop.spec.sensors.items():
            # Users whose rows hold the same view of the street are shown it together.
            views: dict[object, tuple[Measurement, int | None, list[Track]]] = {}
            for row, track, sensors in zip(rows, tracks, asked, strict=True):
                if name not in sensors:
                    continue
                report = untaken.take(name, row)
                value: Array | None = self.encoded.get(name, {}).get(report)
                if value is None:
                    missed.add(track)
                    continue
                captured = self.times[report] - self.lags[name][report]
                key = (value.tobytes(), captured) if sensor.sees_street else track
                seen = Measurement(name, captured, value), self.inputs.prepared[name].marks[report]
                views.setdefault(key, (*seen, []))[2].append(track)
            for measurement, mark, viewers in views.values():
                missed.update(loop.show(viewers, measurement, mark))
        return missed

    def _measure(self, row: int, track: Track) -> None:
        """Be the radio. Only the powers of the beams that were asked for leave the recording."""
        how, power = self.how, self.recording.power
        assert power is not None
        asked = [*track.read().ranking[: how.link], *track.probe]
        beams = [beam for beam in asked if power[row, beam] > 0]
        levels = 10 * np.log10(power[row, beams])
        if how.report_step:
            levels = (levels / how.report_step).round() * how.report_step
        waiting = self.reports.setdefault(track, deque())
        waiting.append((beams, levels, track.now))
        if len(waiting) > how.report_delay and (report := waiting.popleft())[0]:
            try:
                track.measured(*report)
            except Rejected as reason:
                raise UserError(
                    f"{option('report_delay')} is too long: such powers are {reason}."
                ) from None
