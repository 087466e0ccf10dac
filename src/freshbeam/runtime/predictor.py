"""The streaming predictor: a beam in every slot, whatever the sensors deliver."""

import math
from collections.abc import Mapping
from copy import copy
from numbers import Real
from typing import Any

from freshbeam.conventions import PathLike
from freshbeam.errors import Rejected, UserError
from freshbeam.runtime.exported import Exported
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.feedback import warn_without_feedback
from freshbeam.sensing.loop import Choice, Track

LONGEST = 1e9  # slots; a larger age or step of the clock is a mistake of units


class Predictor:
    """Follows one user. Call `step` once in every slot, from one thread at a time.

    With a `budget`, each choice says whether to sense in the next slot; with `probes`, which
    beams to measure. `slot_seconds` replaces the slot length that the model was trained at.
    """

    def __init__(
        self,
        model: PathLike,
        budget: Any = None,
        policy: str | None = None,
        probes: int = 0,
        *,
        search: str | None = None,
        seed: int | None = None,
        slot_seconds: float | None = None,
        threads: int = 1,
    ) -> None:
        self.model = Exported(model, threads)
        self.spec = self.model.spec
        if slot_seconds is not None and not 0 < slot_seconds < math.inf:
            raise UserError(f"slot_seconds is {slot_seconds}. Give a positive length.")
        self.slot_seconds = slot_seconds or self.spec.slot_seconds
        self.budget = Budget.parse(1 if budget is None else budget)
        # As in `evaluate`, the training's policy and seed are the defaults.
        policy = policy or self.model.trained.get("policy", "accumulated")
        self._options = (
            policy,
            probes,
            search,
            self.model.trained["seed"] if seed is None else seed,
        )
        self._numbers = {name: number for number, name in enumerate(self.spec.sensors)}
        self._start()
        warn_without_feedback(search, self.spec, probes)

    def _start(self) -> None:
        self.loop = Track(self.model, self.budget, *self._options)
        self._origin: float | None = None  # the caller's clock at slot 0

    def track(self) -> "Predictor":
        """A predictor for another user, on the same loaded model. Each may have its own thread."""
        other = copy(self)
        other._start()
        return other

    def reset(self) -> None:
        """A new pass begins with the next step."""
        self.loop.new_pass()

    @property
    def sense_next(self) -> bool:
        """Whether to sense in the coming slot; also known before the first."""
        return bool(self.loop.sense)

    def step(
        self, /, *, age: Any = None, captured: Any = None, time: Any = None, **observations: Any
    ) -> Choice:
        """One slot, with whatever arrived in it: `camera=`, `gps=`, `box=`.

        A late observation has its `age` in slots, or was `captured` at a time in seconds on the
        clock that now shows `time`; both may be dictionaries by sensor. Nothing raises: what
        cannot be used is named in the choice's `rejected`.
        """
        rejected = {}
        now = self.loop.now + 1
        if time is not None:
            try:
                now = self._now(time)
            except Rejected as reason:
                rejected["time"] = str(reason)
        self.loop.advance(now)
        for name, observation in observations.items():
            if observation is not None:
                try:
                    self._observe(name, observation, self._age(name, age, captured, time))
                except Rejected as reason:
                    rejected[name] = str(reason)
        choice = self.loop.choose()
        choice.rejected = rejected
        return choice

    def measured(self, powers: Mapping[int, float]) -> int:
        """Take this slot's linear powers by beam, and return the beam to serve."""
        return self.loop.measured(powers)

    def _observe(self, name: str, observation: Any, age: float) -> None:
        if name not in self._numbers:
            raise Rejected(f"not a sensor of this model, which has {', '.join(self._numbers)}")
        sensor = self.spec.sensors[name]
        prepared = sensor.prepare(observation)
        encoded = self.model.encode(self._numbers[name], prepared)
        self.loop.observe(name, encoded, age, sensor.mark(prepared))

    def _slot_length(self) -> float:
        if not self.slot_seconds:
            raise Rejected("the model has no slot length; give slot_seconds")
        return self.slot_seconds

    def _in_slots(self, seconds: float) -> float:
        # Rounded, so that a steady clock gives whole slots in spite of float error.
        return round(seconds / self._slot_length(), 4)

    def _now(self, time: Any) -> float:
        time, following = _number(time, "time"), self.loop.now + 1
        started = self._origin is not None
        if self._origin is not None:
            now = self._in_slots(time - self._origin)
            if self.loop.now < now < self.loop.now + LONGEST:
                return now
        self._origin = time - following * self._slot_length()
        if started:
            raise Rejected("the clock went back or leapt, so this counts as the next slot")
        return following

    def _age(self, sensor: str, age: Any, captured: Any, time: Any) -> float:
        age, captured = (v.get(sensor) if isinstance(v, Mapping) else v for v in (age, captured))
        if captured is None:
            age = 0.0 if age is None else _number(age, "age")
        elif age is None and time is not None:
            age = self._in_slots(_number(time, "time") - _number(captured, "captured"))
        else:
            raise Rejected("give either age, or captured and time")
        if age < 0:
            raise Rejected("captured in the future")
        if age > LONGEST:
            raise Rejected("too old")
        return age


def _number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(value) < 1e30:  # type: ignore[operator]
        raise Rejected(f"{name} is not a finite number")
    return float(value)
