"""Sensing budgets, as exact fractions of the slots."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from freshbeam.errors import UserError

OFF = "off"


@dataclass(frozen=True)
class Budget:
    """One share of the slots for all sensors, or a share for each."""

    shared: Fraction | None
    each: tuple[tuple[str, Fraction], ...] = ()

    @classmethod
    def parse(cls, value: Any) -> "Budget":
        """From 0.1, "1/3", "off", "camera=0.05+gps=0.5" or {"camera": "off", "gps": 0.5}."""
        if isinstance(value, Budget):
            return value
        if isinstance(value, Mapping):
            value = "+".join(f"{sensor}={share}" for sensor, share in value.items())
        text = str(value).strip().lower()
        if "=" not in text:
            return cls(Fraction(0) if text == OFF else _share(text))
        pairs = [[word.strip() for word in part.partition("=")[::2]] for part in text.split("+")]
        if len(dict(pairs)) < len(pairs):
            raise UserError(f"The budget {text!r} names a sensor twice. Give each one share.")
        return cls(None, tuple((s, Fraction(0) if v == OFF else _share(v)) for s, v in pairs))

    def shares(self, sensors: Sequence[str]) -> list[Fraction]:
        if self.shared is not None:
            return [self.shared] * len(sensors)
        each = dict(self.each)
        if set(each) != set(sensors):
            example = "+".join(f"{sensor}=0.1" for sensor in sensors)
            raise UserError(
                f"The budget {self} must name exactly the model's sensors, as in {example}. "
                f"Write {OFF} for one that is not used."
            )
        return [each[sensor] for sensor in sensors]

    @property
    def value(self) -> float | str:
        """As results show it: a number where it is one."""
        return float(self.shared) if self.shared else str(self)

    def __str__(self) -> str:
        if self.shared is not None:
            return _spell(self.shared)
        return "+".join(f"{sensor}={_spell(share)}" for sensor, share in self.each)


def parse_budgets(value: Any) -> list[Budget]:
    """From one budget, a list, or several joined by commas."""
    if isinstance(value, str):
        value = value.split(",")
    elif isinstance(value, Mapping) or not isinstance(value, Iterable):
        value = [value]
    budgets = list(dict.fromkeys(map(Budget.parse, value)))
    if not budgets:
        raise UserError("No budget was given. Give at least one, such as 0.1.")
    return budgets


def _share(text: str) -> Fraction:
    number = re.fullmatch(r"\d{1,9}/[1-9]\d{0,8}|(\d{1,9}\.?\d*|\.\d+)(e-?\d{1,2})?", text)
    # The limit turns a float such as 0.1 + 0.2 back into the fraction that was meant.
    share = Fraction(text).limit_denominator(10**9) if number else 0
    if not 0 < share <= 1:
        raise UserError(
            f"The budget {text!r} is not in (0, 1]. Give the share of slots that may be sensed, "
            f"such as 0.1 or 1/3, or {OFF}."
        )
    return Fraction(share)


def _spell(share: Fraction) -> str:
    decimal = f"{float(share):.9g}"
    return OFF if not share else decimal if Fraction(decimal) == share else str(share)
