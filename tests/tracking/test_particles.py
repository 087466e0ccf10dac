"""The filter's arithmetic, against the textbook's and against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from freshbeam.tracking import particles as kernels
from freshbeam.tracking.grid import Grid, cells_of
from freshbeam.tracking.particles import CELL, FADE, FADE_VARIANCE, FLOOR, STATE, WEIGHT
from freshbeam.tracking.site import Motion, PowerMap, Tuning
from freshbeam.tracking.tracker import unclaimed

COUNT = 512
# From far above: ten cells of one unit each along x, from 0.
LINE = Grid(np.zeros(2), np.eye(2), 1e3, np.zeros(2), np.array([1e3, 0]), np.array([10, 1]))
READS = np.hstack([np.eye(2), np.zeros((2, 2)), np.eye(2), np.zeros((2, 2))])


def cloud(*state):
    particles = np.zeros((STATE + 8, COUNT), np.float32)
    particles[WEIGHT] = 1 / COUNT
    for row, values in enumerate(state):
        particles[STATE + row] = values
    return particles


def motion(speed=0.0, ending=0.0):
    flow = np.zeros((1, 10, 3), np.float32)
    flow[..., 0], flow[..., 2] = speed, ending
    return Motion(flow, np.zeros((1, 5), np.float32), np.zeros((1, 1), int))


def moments(particles, covariance):
    weights, states = particles[WEIGHT].astype(float), particles[STATE:].astype(float)
    return states @ weights, covariance + np.cov(states, aweights=weights, bias=True)


def sense(particles, covariance, places, missed=1e-30, noise=(0.5, 0.2)):
    model = (READS, np.array(noise), 0.0, 4, 4.0, (0.0, missed, 0.0), motion(), 0)
    return kernels.sense(particles, covariance, np.array(places), np.ones(len(places)), *model)


def random_covariance(seed):
    root = np.random.default_rng(seed).normal(size=(8, 8))
    return root @ root.T / 8 + 0.1 * np.eye(8)


def test_the_bearing_is_the_cosine_to_the_arrays_axis():
    grid = Grid(
        np.array([1.0, 2]), np.eye(2), 12.0, np.zeros(2), np.array([26.0, 1]), np.array([26, 8])
    )
    # r = (3.1, 4.5), and 3.1 / √(3.1² + 4.5² + 12²) is 6.1 / 26.
    assert cells_of(grid, np.array([[4.1, 6.5], [-50, -50]])).tolist() == [6 * 8 + 4, 0]


def test_a_prediction_by_hand():
    particles, covariance = cloud(1, 0, 2, 0, 3), np.diag([1.0, 1, 4, 4, 9, 9, 0, 0])
    lifetimes, variances = np.full(8, 1 / np.log(2)), np.array([0.5, 0, 4, 4, 9, 9, 0, 0])
    kernels.predict(particles, covariance, 1.0, True, motion(5), lifetimes, variances, LINE, 0)
    reach = 0.5 / np.log(2)  # a velocity that halves in the second goes so far
    assert particles[STATE : STATE + 5, 0] == pytest.approx([1 + 5 + 2 * reach, 0, 1, 0, 1.5])
    assert covariance[0, 0] == pytest.approx(1 + 4 * reach**2 + 3 / 3 + 0.5)
    assert covariance[0, 2] == covariance[2, 0] == pytest.approx(4 * reach / 2 + 3 / 2)
    assert np.diag(covariance)[2:6] == pytest.approx([4, 4, 9, 9])  # they were stationary


def test_a_pass_that_goes_on_makes_its_usual_end_less_likely():
    particles, ends = cloud(np.repeat([0.5, 9.5], COUNT // 2)), motion(ending=[0] * 9 + [10])
    particles[CELL] = np.repeat([0, 9], COUNT // 2)
    kernels.predict(particles, np.eye(8) * 1e-6, 0.1, True, ends, np.ones(8), np.zeros(8), LINE, 0)
    assert particles[WEIGHT, -COUNT // 2 :].sum() == pytest.approx(1 / 3)


@given(st.integers(0, 99))
def test_one_reading_is_a_kalman_update(seed):
    covariance, mean = random_covariance(seed), np.random.default_rng(seed).normal(size=8)
    reading, particles = READS @ mean + [1.0, -0.5], cloud(*mean)
    gain = covariance @ READS.T @ np.linalg.inv(READS @ covariance @ READS.T + np.diag([0.5, 0.2]))
    expected = mean + gain @ (reading - READS @ mean), covariance - gain @ READS @ covariance
    sense(particles, covariance, [reading])
    for found, wanted in zip(moments(particles, covariance), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_two_candidates_and_a_miss_by_brute_force():
    particles, covariance = cloud(), np.diag([4.0, 1, 1, 1, 0, 0, 0, 0])
    odds = sense(particles, covariance, [[-1.0, 0], [3.0, 0]], missed=0.02)
    x = np.linspace(-15, 15, 6001)
    across = stats.norm.pdf(0, 0, np.sqrt(1.2))
    terms = np.array([stats.norm.pdf(y, x, np.sqrt(0.5)) * across for y in (-1, 3)])
    prior = stats.norm.pdf(x, 0, 2) * (x[1] - x[0])
    assert odds == pytest.approx(terms @ prior / 0.02, rel=1e-3)
    posterior = prior * (terms.sum(0) + 0.02)
    mean = np.average(x, weights=posterior)
    found, spread = moments(particles, covariance)
    assert found[0] == pytest.approx(mean, abs=0.15)
    assert spread[0, 0] == pytest.approx(np.average((x - mean) ** 2, weights=posterior), rel=0.12)


def test_settling_leaves_the_belief_as_it_was():
    particles, covariance = cloud(5), random_covariance(1)
    before = covariance.copy()
    kernels.locate(particles, covariance, LINE, 0, True)
    assert np.abs(covariance[:2]).max() < 1e-9
    assert (particles[CELL] == np.floor(particles[STATE]).clip(0, 9)).mean() > 0.99
    np.testing.assert_allclose(moments(particles, covariance)[1], before, atol=0.15)


def test_branching_keeps_each_places_weight_and_gives_rare_events_theirs():
    particles = cloud(np.repeat([2.0, 8.0], COUNT // 2))
    particles[WEIGHT] = np.repeat([0.99, 0.01], COUNT // 2) * 2 / COUNT
    born = kernels.branch(particles, 2.0, motion(), Tuning(anywhere_rate=0.05), 0)
    weights = [born[WEIGHT, born[STATE] == place].sum() for place in (0, 2, 8)]
    assert weights == pytest.approx([0.1, 0.891, 0.009], abs=0.004)
    assert (born[STATE] == 8).sum() > 25  # ten times its share


def test_a_power_by_hand():
    particles, levels = cloud(), np.zeros((1, 10, 2), np.float32)
    particles[CELL], particles[FADE_VARIANCE], particles[FLOOR] = np.arange(COUNT) % 2, 0.1, -20
    levels[0, :2] = [[np.log(9), 1], [np.log(1), 1]]  # 10 dB and 3.01 dB over the floor
    powers, tuning = PowerMap(levels, 1.0, 0.0, 0.0), Tuning()
    evidence, _ = kernels.hear(particles, np.array([0]), np.array([-11.0]), 0.0, powers, tuning, 0)
    slopes, errors = 10 / np.log(10) * np.array([0.9, 0.5]), np.array([-1, 9 - 3.0103])
    variances = 1 + 0.1 * slopes**2
    densities = stats.t.pdf(errors, 5, scale=np.sqrt(variances))
    assert np.exp(evidence) == pytest.approx(densities.mean(), rel=5e-3)
    assert particles[WEIGHT, ::2].sum() == pytest.approx(densities[0] / densities.sum(), abs=1e-4)
    assert particles[FADE, 0] == pytest.approx(-0.1 * slopes[0] / variances[0], rel=1e-3)


def test_the_mean_of_a_table():
    particles = cloud()
    particles[CELL] = np.arange(COUNT) % 4 == 0
    table = np.array([[0, 4], [8, 0], [100, 100]], np.float32)
    assert kernels.average(particles, table, 0.1) == pytest.approx([11.8, 12.7], rel=1e-4)


@given(st.integers(0, 99))
def test_users_share_candidates_as_every_assignment_says(seed):
    odds = np.random.default_rng(seed).exponential(1, (3, 3)) ** 2
    exact, total = np.zeros((3, 4)), 0
    for taken in itertools.product(range(4), repeat=3):  # 3 is none
        if all(taken.count(k) < 2 for k in range(3)):
            weight = np.prod([odds[u, k] for u, k in enumerate(taken) if k < 3])
            exact[[0, 1, 2], taken] += weight
            total += weight
    weighted = odds * unclaimed(odds)
    found = weighted / (1 + weighted.sum(1, keepdims=True))
    np.testing.assert_allclose(found, exact[:, :3] / total, atol=0.12)
    assert (found.sum(0) < 1 + 1e-3).all()
