"""One user's way through the slots. Times are in seconds, and beams are indices."""

import math
from typing import Any

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.core.estimator import RADIO, Diary, Estimator, Measurement, Prediction
from freshbeam.errors import Rejected
from freshbeam.sensing.held import LiveFixes
from freshbeam.sensing.history import SAME_TIME, History
from freshbeam.sensing.options import Options
from freshbeam.sensing.policies import Outlook, Policy
from freshbeam.sensing.sensors import Gps, Position
from freshbeam.sensing.spec import Spec

REMEMBERED = 16  # times of capture, by which a repeat is known
STRETCH = 150  # slots after which a pass is reviewed although it goes on


class Track:
    """In each slot: `advance`, `observe` what arrived, the loop's `plan`, then `measured`."""

    def __init__(
        self,
        estimator: Estimator,
        spec: Spec,
        options: Options,
        slot: float,
        policies: dict[str, Policy],
        number: int,
    ) -> None:
        self.estimator, self.spec, self.options, self.slot = estimator, spec, options, slot
        self.policies = policies  # of the sensors that are this user's own
        self.search = options.make_search(spec, estimator)
        self.number = number  # among all users
        self.receivers = {
            name: LiveFixes(spec.periods.get(name, 0))
            for name, sensor in spec.sensors.items()
            if isinstance(sensor, Gps | Position)
        }
        self.belief: Any = None
        self.now = -math.inf
        self.passes = 0
        self.attached = False  # a pass is under way
        self.ended = -math.inf  # the pass before this one
        self.histories = dict.fromkeys(spec.sensors, History(REMEMBERED))
        self.diary = Diary()
        self.sense = [name for name, policy in policies.items() if policy.decide(None)]
        self.prediction: Prediction | None = None  # of this slot, before its probes
        self.probe: list[int] = []
        self.unused: str | None = None  # why the last powers were not used
        self.heard: dict[int, float] = {}  # in this slot, dB by beam
        self.vehicles: dict[str, tuple[float, ...]] = {}  # by sensor: where it saw the user now

    def new_pass(self) -> None:
        """The next slot begins one."""
        if self.attached:
            self._review(True)
            self.attached, self.ended = False, self.now

    def advance(self, now: float) -> None:
        if self.attached:
            self.belief = self.estimator.predict(self.belief, now, self.slot)
            if len(self.diary.times) >= STRETCH:
                self._review(False)
        else:
            self.belief = self.estimator.start(now, self.belief, self.options.seed)
            forget = self.spec.within_pass
            self.histories = {name: h.new_pass(forget) for name, h in self.histories.items()}
            self.attached, self.passes = True, self.passes + 1
            for receiver in self.receivers.values():
                receiver.new_pass()
            if self.search:
                self.search.new_pass()
        self.diary.times.append(now)
        self.now, self.prediction, self.heard, self.vehicles = now, None, {}, {}

    def _review(self, ends_pass: bool) -> None:
        self.estimator.review(self.diary)
        self.diary = Diary(begins_pass=ends_pass)

    def history_with(self, measurement: Measurement, mark: int | None) -> History:
        """The sensor's history if it took this observation; `Rejected` if that adds nothing."""
        if self.spec.within_pass and measurement.seconds <= self.ended + SAME_TIME:
            raise Rejected("from an earlier pass")
        return self.histories[measurement.source].add(measurement.seconds, None, mark)

    def took(self, measurement: Measurement, belief: Any, history: History) -> None:
        self.belief, self.histories[measurement.source] = belief, history
        self.diary.measurements.append(measurement)

    def age(self, sensor: str, later: float = 0) -> float | None:
        """Of the sensor's newest observation, in slots, so many slots from now."""
        recent = self.histories[sensor].recent
        # Rounded, so that a steady clock gives whole slots in spite of float error.
        return round((self.now - recent[0][0]) / self.slot + later, 4) if recent else None

    def read(self) -> Prediction:
        if self.prediction is None:
            (self.prediction,) = self.estimator.read([self.belief])
        return self.prediction

    def outlook(self, sensor: str) -> Outlook:
        prediction = self.read()
        return Outlook(prediction.probabilities, prediction.risk, self.age(sensor))

    def plan(self) -> None:
        """Choose this slot's probes, and which own sensors to ask in the next."""
        if self.search:
            self.probe = self.search.pick(self.read(), self.options.max_probes or self.spec.beams)
        self.sense = [
            name
            for name, policy in self.policies.items()
            if policy.decide(self.outlook(name) if policy.watches else None)
        ]

    def forecast(self, slots: float) -> Any:
        """The belief so many slots on, given all that is known now."""
        return self.estimator.predict(self.belief, self.now + slots * self.slot, self.slot)

    def measured(self, beams: list[int], levels: FloatArray, captured: float) -> None:
        """Take these beams' powers in dB."""
        if captured <= self.ended + SAME_TIME:
            raise Rejected("from an earlier pass")
        self.read()
        if captured >= self.now - SAME_TIME:
            self.heard.update(zip(beams, levels.tolist(), strict=True))
        search = self.search
        if search:
            search.learn(beams, levels)
        if self.estimator.hears and (search is None or search.corrects or search.link):
            measurement = Measurement(RADIO, captured, levels, np.array(beams))
            self.belief = self.estimator.update(self.belief, measurement)
            self.diary.measurements.append(measurement)

    @property
    def served(self) -> int:
        """The strongest beam heard in this slot, or else the top-ranked."""
        return max(self.heard, key=self.heard.__getitem__) if self.heard else self.read().ranking[0]

    def snapshot(self) -> dict[str, Any]:
        fixed = ("estimator", "spec", "options", "slot")
        return {name: value for name, value in vars(self).items() if name not in fixed} | {
            "belief": self.belief and self.estimator.compact(self.belief),
            "diary": vars(self.diary),
            "policies": {name: vars(policy) for name, policy in self.policies.items()},
            "receivers": {name: vars(each) for name, each in self.receivers.items()},
            "search": self.search and vars(self.search),
        }

    def resume(self, snapshot: dict[str, Any], rescheduled: bool) -> None:
        policies, search = snapshot.pop("policies"), snapshot.pop("search")
        for name, state in snapshot.pop("receivers").items():
            vars(self.receivers[name]).update(state)
        if rescheduled:
            snapshot |= {"sense": self.sense, "probe": []}
        else:
            for name, state in policies.items():
                vars(self.policies[name]).update(state)
            if self.search:
                vars(self.search).update(search)
        belief = snapshot["belief"] and self.estimator.expand(snapshot["belief"])
        vars(self).update(snapshot, belief=belief, diary=Diary(**snapshot["diary"]))
