import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import freshbeam
from freshbeam.studies.ceiling import ceiling_without_age
from freshbeam.studies.intervals import half_interval, interval


def table(values, slots=10):
    values = np.array(values, float)
    passes = np.arange(values.shape[1])
    names = [0 * passes, passes, np.broadcast_to(slots, passes.shape)]
    return pd.DataFrame(values, columns=pd.MultiIndex.from_arrays(names))


def test_students_interval():
    assert half_interval([1, 2, 3]) == pytest.approx(4.303 / 3**0.5, abs=1e-3)
    found = interval([table([[1], [2], [3]])])
    assert (found.low, found.high) == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)


def test_seeds_that_agree_leave_the_spread_of_the_passes():
    # 100 passes of ±1: the mean's standard error is 0.1.
    found = interval([table([[1, -1] * 50] * 3)])
    assert (found.mean, found.low, found.high) == pytest.approx((0, -0.196, 0.196), abs=0.025)


def test_passes_count_by_their_slots_and_sites_alike():
    uneven = table([[1, 0]], slots=[30, 10])
    assert interval([uneven]).mean == 0.75
    assert interval([uneven, table([[0.25] * 50])]).mean == 0.5


def test_other_slots_are_not_paired():
    assert interval([table([[1, 0]]) - table([[1, 0]], slots=9)]) is None


@pytest.mark.parametrize(
    ("of_seeds", "of_passes", "passes"), [(1, 0.3, 25), (0.03, 1, 25), (0, 1, 4)]
)
def test_a_difference_that_is_not_there_is_seldom_found(of_seeds, of_passes, passes):
    rng, found = np.random.default_rng(0), 0
    for _ in range(100):
        values = rng.normal(0, of_seeds, (3, 1)) + rng.normal(0, of_passes, (1, passes))
        difference = interval([table(values + rng.normal(0, 0.1, (3, passes)))])
        found += not difference.low < 0 < difference.high
    assert found <= 10


def test_the_ceiling_by_hand():
    power = np.full((7, 4), 0.1)
    power[np.arange(7), [3, 0, 0, 1, 2, 2, 2]] = 1
    recording = freshbeam.Recording.from_arrays(power=power)
    # Sensing in rows 1 and 4 leaves the stretches (3), (0, 0, 1) and (2, 2, 2).
    found = ceiling_without_age(recording, np.arange(7), np.array([1, 4]))
    assert found == pytest.approx({"top1": 6 / 7, "top3": 1, "power_loss_db": 10 / 7})
    # A slot ahead they are (3, 0), (0, 1, 2) and (2, 2).
    assert ceiling_without_age(recording, np.arange(7), np.array([1, 4]), 1)["top1"] == 4 / 7


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 3), st.booleans(), st.integers(1, 3)), min_size=2))
def test_no_beam_that_is_held_between_observations_passes_the_ceiling(slots):
    best, sensed, guesses = map(np.array, zip(*slots, strict=True))
    held = guesses[np.maximum.accumulate(np.arange(len(slots)) * sensed)]
    recording = freshbeam.Recording.from_arrays(beam=best, beams=3)
    ceiling = ceiling_without_age(recording, np.arange(len(slots)), np.flatnonzero(sensed))
    assert (held == best).mean() <= ceiling["top1"]
