"""The caller's clock, counted in slots."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from freshbeam.errors import Rejected

LONGEST = 1e9  # slots; a larger age or step of the clock is a mistake of units


class Clock:
    def __init__(self, slot_seconds: float | None) -> None:
        self.slot_seconds = slot_seconds
        self.now = -1.0
        self.origin: float | None = None  # the caller's time at slot 0

    def tick(self, time: Any) -> None:
        """Go to the slot at this time, or to the next. If that is `Rejected`, to the next."""
        last, self.now = self.now, self.now + 1
        if time is None:
            return
        time, started = number(time, "time"), self.origin is not None
        if (
            self.origin is not None
            and last < (now := self._slots(time - self.origin)) < last + LONGEST
        ):
            self.now = now
            return
        self.origin = time - self.now * self._length()
        if started:
            raise Rejected("the clock went back or leapt, so this counts as the next slot")

    def age(self, sensor: str, age: Any, captured: Any, time: Any) -> float | None:
        """In slots; None if neither was given. `age` and `captured` may be given by sensor."""
        age, captured = (v.get(sensor) if isinstance(v, Mapping) else v for v in (age, captured))
        if captured is None:
            return None if age is None else checked_age(number(age, "age"))
        if age is not None or time is None:
            raise Rejected("give either age, or captured and time")
        return checked_age(self._slots(number(time, "time") - number(captured, "captured")))

    def _length(self) -> float:
        if not self.slot_seconds:
            raise Rejected("the model has no slot length; give slot_seconds")
        return self.slot_seconds

    def _slots(self, seconds: float) -> float:
        # Rounded, so that a steady clock gives whole slots in spite of float error.
        return round(seconds / self._length(), 4)


def checked_age(age: float) -> float:
    if age < 0:
        raise Rejected("captured in the future")
    if age > LONGEST:
        raise Rejected("too old")
    return age


def is_number(value: Any) -> bool:
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool)


def number(value: Any, name: str) -> float:
    if not is_number(value) or not abs(value) < 1e30:
        raise Rejected(f"{name} is not a finite number")
    return float(value)
