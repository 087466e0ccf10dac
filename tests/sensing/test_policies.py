import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from freshbeam import UserError
from freshbeam.sensing.budget import Budget, parse_budgets
from freshbeam.sensing.policies import POLICIES, Outlook, make_policies
from freshbeam.sensing.schedule import sensed_slots

shares = st.fractions(Fraction(1, 100), 1, max_denominator=100)


def policy(name, budget, seed=0):
    return make_policies(name, Budget.parse(budget), ["gps"], seed)[0]


def slots(name, budget, count, seed=0):
    return (np.flatnonzero(sensed_slots(policy(name, budget, seed), count)) + 1).tolist()


@pytest.mark.parametrize(
    ("name", "budget", "first"),
    [
        ("accumulated", 0.1, [10, 20, 30]),
        ("accumulated", 0.3, [4, 7, 10]),
        ("uniform", 0.3, [4, 8, 12]),
        ("uniform", 0.6, [2, 4, 6]),
        ("uniform", 0.9, [2, 4, 6]),
    ],
)
def test_known_schedules(name, budget, first):
    assert slots(name, budget, 40)[:3] == first


@given(shares, st.integers(1, 500))
def test_accumulated_senses_exactly_its_share(share, count):
    assert len(slots("accumulated", share, count)) == math.floor(share * count)


@given(shares, shares, st.integers(0, 99))
def test_a_larger_random_budget_senses_a_superset(one, other, seed):
    low, high = sorted([one, other])
    assert set(slots("random", low, 200, seed)) <= set(slots("random", high, 200, seed))


@pytest.mark.parametrize("name", [*POLICIES])
def test_every_policy_keeps_its_rate(name):
    assert len(slots(name, 0.2, 100_000)) == pytest.approx(20_000, rel=0.06)
    assert len(slots(name, 1, 50)) == 50


def test_bursty_outages_have_the_mean_length():
    gaps = np.diff(slots("bursty:40", 0.1, 400_000)) - 1
    assert gaps[gaps > 0].mean() == pytest.approx(40, rel=0.04)


@given(shares, st.integers(0, 999))
def test_adaptive_never_passes_its_promise(share, seed):
    rng, adaptive = np.random.default_rng(seed), policy("adaptive", share)
    risks = rng.exponential(1, 400) * rng.choice([0, 1, 1000], 20).repeat(20)
    ages = rng.choice([None, 0, 3, 50], 400)
    sensed = [adaptive.decide(Outlook(np.ones(1), *each)) for each in zip(risks, ages, strict=True)]
    excess = np.r_[0, np.cumsum(sensed) - float(share) * np.arange(1, 401)]
    assert (excess - np.minimum.accumulate(excess)).max() <= 4 + 1e-9


def test_budgets_are_exact():
    assert Budget.parse(0.1 + 0.2).shared == Fraction(3, 10)
    assert [str(each) for each in parse_budgets("0.10, 1/3,1e-1,1")] == ["0.1", "1/3", "1"]
    each = Budget.parse("Camera=0.05 + gps=off")
    assert each.shares(["gps", "camera"]) == [0, Fraction(1, 20)]


@pytest.mark.parametrize("text", ["0", "-0.1", "1.5", "nan", "1/0", "10%", "", "gps=0", "1e999999"])
def test_impossible_budgets(text):
    with pytest.raises(UserError, match=r"not in \(0, 1\]"):
        Budget.parse(text)


@pytest.mark.parametrize("name", ["bursty:soon", "bursty:0", "uniform:3", "acumulated"])
def test_unreadable_policies(name):
    with pytest.raises(UserError, match="policy"):
        policy(name, 0.1)
