"""Each part of the fit finds what was put into made-up data."""

import numpy as np
import pytest
from scipy.optimize import least_squares, nnls
from scipy.signal import lfilter

from freshbeam.sensing.sensors import Camera
from freshbeam.sensing.sensors.lidar import Lidar
from freshbeam.sensing.sensors.radar import Radar
from freshbeam.tracking import paths, radio
from freshbeam.tracking.alignment import realign
from freshbeam.tracking.geometry import find_array, with_cells
from freshbeam.tracking.grid import coordinates
from freshbeam.tracking.motion import BOLDER, find_routes, fit_unrest
from freshbeam.tracking.smoothing import blur, regress
from freshbeam.tracking.solving import nonnegative, robust_step
from freshbeam.tracking.steps import finish
from freshbeam.tracking.survey import Sightings


@pytest.mark.parametrize("seed", range(20))
def test_least_squares_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    terms, target = rng.normal(size=(8, 3)), rng.normal(size=8)
    weights, error = nnls(terms, target)
    assert np.hstack(nonnegative(terms, target)) == pytest.approx([error, *weights], abs=1e-9)
    x, guess = np.linspace(0, 2, 30), np.ones(2)
    y = 3 * np.exp(-0.7 * x) + 0.05 * rng.standard_t(2, 30)

    def misses(p):
        return p[0] * np.exp(-p[1] * x) - y

    expected = least_squares(misses, guess, loss="soft_l1", f_scale=0.1).x
    for _ in range(15):
        _, guess = robust_step(misses, guess, 0.1)
    assert guess == pytest.approx(expected, abs=1e-3)


def test_a_blur_is_a_sum_of_gaussians():
    sums = np.zeros((12, 1), np.float32)
    sums[1 * 3 + 2] = 2
    expected = 2 * np.outer(np.exp(-((np.arange(4) - 1) ** 2) / 8), np.exp([-2, -0.5, 0]))
    np.testing.assert_allclose(blur(sums, np.array([4, 3]), (2, 1)).reshape(4, 3), expected, 1e-5)


def test_regression_fills_the_gap_between_two_paths():
    cells = np.repeat([10, 30], 50)
    filled = regress(cells, cells[:, None] * 1.0, np.array([40, 1]), (2, 1))[:, 0]
    assert filled[[10, 20, 30]] == pytest.approx([10, 20, 30], abs=0.1)


def test_the_array_is_found_whatever_its_beams_are_called():
    rng = np.random.default_rng(0)
    places = rng.uniform([-30, -20, 20], [30, 20, 60], (2000, 3))
    r = places - [5, -3, 0]
    cosine = r @ [0.8, 0.6, 0] / np.linalg.norm(r, axis=1)
    labels = rng.permutation(32)[((cosine + 1) * 16).astype(int)]
    grid, lead = finish(find_array(places, 0 * places, labels))
    assert abs(np.corrcoef(coordinates(grid, places.T)[0], cosine)[0, 1]) > 0.999 and lead == 0


def test_each_passs_offset_is_found_from_the_patterns():
    offsets, passes = np.array([0.8, -0.8, 0.3, -0.3, 0, 0]), np.arange(600) // 100
    true = np.column_stack([np.tile(np.linspace(-20, 20, 100), 6), np.sin(np.arange(600)) / 10])
    patterns = np.exp(-np.square(true[:, :1] - np.linspace(-20, 20, 16)) / 8)
    path, labels = true + np.outer(offsets[passes], [1, 0]), patterns.argmax(1)
    grid = with_cells(finish(find_array(path, 0 * path, labels))[0], path, labels, 16)
    errors, rest = 0 * path, (patterns, patterns >= 0, np.arange(600) / 10, passes)
    for _ in range(3):
        errors = finish(realign(grid, (1, 24), path, errors, *rest))
    assert errors[:, 0].reshape(6, 100).mean(1) == pytest.approx(offsets, abs=0.1)


def test_the_variogram_gives_back_speed_lifetime_and_noise():
    rng, kept = np.random.default_rng(0), np.exp(-0.1 / 2)
    speeds = lfilter([1.5 * np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=(40_000, 1)), axis=0)
    strayed = speeds.cumsum(0) * 0.1 + rng.normal(0, 0.2, speeds.shape)
    rows = np.arange(len(speeds))
    unrest = fit_unrest(strayed, rows / 10, rows // 200, speeds)
    assert (unrest.noise[0], unrest.lifetime[0]) == (pytest.approx(0.04, rel=0.15), 2)
    assert unrest.variance[0] / BOLDER == pytest.approx(1.5**2, rel=0.2)


def test_routes_are_the_ways_that_passes_go_straight():
    ways = np.repeat([[5.0, 0], [-5, 0.5], [0, 4], [6, 0.3]], 50, axis=0)
    seconds, passes = np.arange(200) / 10, np.arange(200) // 50
    east, west, north, east_again = find_routes(ways, seconds, passes)
    assert east == east_again and {east, west, north} == {1, 2, 3}
    circling = 5 * np.column_stack([np.cos(1.3 * seconds), np.sin(1.3 * seconds)])
    assert not find_routes(circling, seconds, passes).any()


def test_a_camera_that_looks_along_the_road_is_flattened():
    seconds, passes = np.tile(np.arange(80) / 10, 5), np.arange(400) // 80
    depth = 10 + 8 * seconds
    pixels = np.column_stack([0.3 + 5 / depth, 0.4 + 2 / depth])
    seen = Sightings(np.arange(400), seconds, np.ones(400), pixels)
    flat = paths.project(paths.own_space(seen, Camera(), passes, passes), pixels)
    before, after = (abs(np.corrcoef(each[:, 0], depth)[0, 1]) for each in (pixels, flat))
    assert before < 0.9 and after > 0.99


@pytest.mark.parametrize(("sensor", "turn"), [(Lidar(), 360), (Radar(), 180)])
def test_a_straight_drive_past_a_lidar_or_radar_is_straight_and_steady(sensor, turn):
    seconds, passes = np.tile(np.arange(80) / 10, 5), np.arange(400) // 80
    along = 6 * seconds - 24  # metres, on a road 10 m away
    x, y = np.degrees(np.arctan2(along, 10)) / turn + 0.5, 1 - np.hypot(along, 10) / 40
    seen = Sightings(np.arange(400), seconds, np.ones(400), np.column_stack([x, y]))
    places = paths.project(paths.own_space(seen, sensor, passes, passes), seen.numbers)
    assert abs(np.corrcoef(places[:, 0], along)[0, 1]) > 0.9999 and np.ptp(places[:, 1]) < 1e-6


def test_a_path_is_straight_between_sightings_and_unknown_far_from_them():
    seconds, slots = np.arange(60) / 10, np.array([5, 15, 25])
    places = np.outer(seconds[slots], [2, 0])
    path, known = finish(
        paths.path_through(seconds, np.zeros(60, int), slots, seconds[slots], places)
    )
    assert path[known, 0] == pytest.approx(2 * seconds[known])
    assert known[:45].all() and not known[46:].any()


def test_unmeasured_beams_are_expected_from_other_visits_and_this_ones_gain():
    pattern, gains = np.array([1, 8, 4, 0.5]), np.tile([1, 1, 2, 2, 0.5, 0.5], 200)[:, None]
    heard = np.tile([[True, True, True, True], [False, True, False, False]], (600, 1))
    snr = np.where(heard, gains * pattern, np.nan)
    filled = finish(radio.expected_sweeps(np.zeros(1200, int), snr, np.array([1, 1]), (1, 1)))
    assert (filled[heard] == snr[heard]).all()
    assert filled[3, 2] == pytest.approx(8, rel=0.15)
