"""Policies: whether to sense in the next slot."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from freshbeam.errors import UserError
from freshbeam.registry import Registry
from freshbeam.sensing.budget import Budget

POLICIES = Registry("policy")


class Outlook(NamedTuple):
    """What the last slot's prediction tells a policy."""

    probabilities: np.ndarray  # that each beam is the best
    risk: float  # the loss in dB expected of the top-ranked beam
    age: float | None  # of this sensor's newest observation


class Policy:
    """Decides slot by slot. Every policy of a run is given the same random numbers."""

    watches = False  # set it if `decide` reads its argument, which is None otherwise

    def __init__(self, budget: Fraction, rng: np.random.Generator) -> None:
        self.budget = budget
        self.rng = rng

    def stagger(self, phase: float) -> None:
        """Go ahead by this part of a period, so that users do not all sense in the same slot."""

    def decide(self, last: Outlook | None) -> bool:
        raise NotImplementedError


@POLICIES.add("accumulated")
class Accumulated(Policy):
    """Senses in slot t when floor(t α) steps up (the paper's equation 10)."""

    def __init__(self, budget: Fraction, rng: np.random.Generator) -> None:
        super().__init__(budget, rng)
        self.gain, self.cost = budget.numerator, budget.denominator
        self.credit = 0

    def stagger(self, phase: float) -> None:
        self.credit = int(phase * self.cost)

    def decide(self, last: Outlook | None) -> bool:
        sense, self.credit = divmod(self.credit + self.gain, self.cost)
        return sense > 0


@POLICIES.add("uniform")
class Uniform(Accumulated):
    """Senses once in every ceil(1 / α) slots (equation 11)."""

    def __init__(self, budget: Fraction, rng: np.random.Generator) -> None:
        super().__init__(self.share(budget), rng)

    @staticmethod
    def share(budget: Fraction) -> Fraction:
        """The part of the slots that it senses."""
        return Fraction(1, math.ceil(1 / budget))


@POLICIES.add("random")
class Random(Policy):
    """Senses where the slot's uniform number is below α (equation 12)."""

    def __init__(self, budget: Fraction, rng: np.random.Generator) -> None:
        super().__init__(budget, rng)
        self.chance = float(budget)

    def decide(self, last: Outlook | None) -> bool:
        return self.rng.random() < self.chance


@POLICIES.add("bursty")
class Bursty(Policy):
    """A two-state Markov chain that is on for a share α of the slots.

    Outages last `outage` slots on average, or (1 − α) / α if the budget allows no less.
    """

    def __init__(self, budget: Fraction, rng: np.random.Generator, outage: float = 20) -> None:
        super().__init__(budget, rng)
        off_per_on = float((1 - budget) / budget)
        self.recover = 1 / max(outage, off_per_on, 1)
        self.stay_on = 1 - self.recover * off_per_on
        self.chance = float(budget)

    def decide(self, last: Outlook | None) -> bool:
        on = self.rng.random() < self.chance
        self.chance = self.stay_on if on else self.recover
        return on


@POLICIES.add("adaptive")
class Adaptive(Policy):
    """Senses when the loss that an observation would remove is worth its price.

    Credit grows by α a slot up to 4, and sensing costs 1, so no run of T slots senses more
    than α T + 4 times. The price drifts to where the credit is just used up.
    """

    watches = True
    DEPTH = 4
    AIM = 0.65  # how full the credit is kept: a new pass must find some

    def __init__(self, budget: Fraction, rng: np.random.Generator) -> None:
        super().__init__(budget, rng)
        self.gain, self.cost = budget.numerator, budget.denominator
        self.credit = self.cost
        self.price = 0.3
        self.floor = 0.0  # the risk that the newest observation left
        self.waited = 0  # slots since it last sensed
        self.pending = False  # nothing has come of that yet
        self.delay = 0  # slots that the last observation took to come
        self.age: float | None = None  # in the last slot

    def stagger(self, phase: float) -> None:
        self.credit -= int(phase * self.cost)

    def decide(self, last: Outlook | None) -> bool:
        self.credit = min(self.credit + self.gain, self.DEPTH * self.cost)
        shortage = self.AIM - self.credit / (self.DEPTH * self.cost)
        share = self.gain / self.cost
        self.waited += 1
        age, before, self.age = last and last.age, self.age, last and last.age
        arrived = age is not None and (before is None or age < before + 0.5)
        if arrived and self.pending:
            self.pending, self.delay = False, min(self.waited - 1, int(age or 0))
        if last is None or age is None:
            # One may be on its way; and a sensor that has just failed would fail again.
            worth = 0 if self.pending and self.waited * share < 0.4 else math.inf
        elif self.pending and self.waited <= self.delay:
            worth = 0
        else:
            self.floor = last.risk if arrived else min(self.floor, last.risk)
            # Two observations close together tell little of the speed, so waiting counts too.
            worth = (last.risk - self.floor) * (self.waited * share) ** 2
        self.price = min(max(self.price * math.exp(share * shortage / 2), 1e-4), 1e4)
        overflowing = self.credit + self.gain > self.DEPTH * self.cost
        wanted = overflowing or worth >= self.price * math.exp(3 * shortage)
        sense = wanted and self.credit >= self.cost
        if sense:
            self.credit, self.waited, self.pending = self.credit - self.cost, 0, True
        return sense


class Never(Policy):
    def decide(self, last: Outlook | None) -> bool:
        return False


def make_policies(name: str, budget: Budget, sensors: Sequence[str], seed: int) -> list[Policy]:
    """A policy for each sensor. `name` may carry one number, as in "bursty:40"."""
    base, colon, text = name.partition(":")
    policy = POLICIES[base]
    if seed < 0:
        raise UserError(f"The seed {seed} is negative. Give a whole number from 0.")
    try:
        numbers = [float(text)] if colon else []
        if not all(1 <= number < math.inf for number in numbers):
            raise ValueError(text)
        return [
            policy(share, np.random.default_rng(seed), *numbers)
            if share
            else Never(share, np.random.default_rng(seed))
            for share in budget.shares(sensors)
        ]
    except UserError:
        raise
    except (TypeError, ValueError):
        if not colon:
            raise
        raise UserError(
            f"The policy {name!r} cannot be read. Of the built-in ones only bursty takes a "
            "number, its mean outage in slots, as in bursty:40."
        ) from None
