"""Taking the sensor's error out of the training places, by what the radio measured there."""

from collections.abc import Sequence

import numpy as np

from freshbeam.conventions import BoolArray, FloatArray, IntArray
from freshbeam.tracking.grid import Grid, cells_of, coordinates
from freshbeam.tracking.smoothing import regress
from freshbeam.tracking.steps import Steps
from freshbeam.tracking.survey import runs

OFFSET = 1.0  # the error expected of a whole pass, in units of place
WANDER = 0.5  # and within one
WANDER_SECONDS = 3.0
KNOT_SECONDS = 1.0
COMMON = 0.1  # of the site, over which the errors must average to nothing
PIECE = 200  # slots that are solved together


def realign(
    grid: Grid,
    bandwidths: Sequence[float],
    path: FloatArray,
    errors: FloatArray,
    patterns: FloatArray,
    heard: BoolArray,
    seconds: FloatArray,
    passes: IntArray,
) -> Steps[FloatArray]:
    """Better errors b (slots, axes), by one Gauss-Newton step.

    It lowers Σ |pattern − M(path − b)|² over the `heard` beams, plus the prior of b, a Gaussian
    process that is linear between knots. M is the mean pattern at each place.
    """
    places, axes = path - errors, path.shape[1]
    cells, used = cells_of(grid, places), heard.sum(1) > 0
    wide = [max(bandwidths[0], 2), *(2 * each for each in bandwidths[1:])]
    mean = regress(cells, patterns, grid.shape, wide, 1.0 * used[:, None])
    yield
    slopes = np.stack([np.gradient(mean.reshape(*grid.shape, -1), axis=a) for a in range(axes)], -2)
    slopes = slopes.reshape(len(mean), axes, -1)[cells] * heard[:, None]
    here = coordinates(grid, places.T)
    turn = np.stack([coordinates(grid, (places + step).T) - here for step in 0.05 * np.eye(axes)])
    slopes = turn.transpose(2, 0, 1) / 0.05 @ slopes
    yield
    misses = (patterns - mean[cells]) * heard
    squares = np.square(misses).sum(1)
    weights = (1 / (squares + np.median(squares[used]) + 1e-6))[:, None, None]
    precision = weights * (slopes @ slopes.transpose(0, 2, 1))
    information = (precision @ errors[..., None] - weights * (slopes @ misses[..., None]))[..., 0]
    better = np.empty_like(errors)
    into_pass = np.arange(len(passes)) - np.searchsorted(passes, passes)
    for number, piece in enumerate(runs(np.cumsum(into_pass % PIECE == 0))):
        if number % 10 == 0:
            yield
        better[piece] = _smooth(seconds[piece], precision[piece], information[piece])
    # What all passes have in common at a place is the map's business, not the sensor's error.
    yield
    cells = cells_of(grid, path)
    return better - regress(cells, better, grid.shape, (COMMON * grid.shape).tolist())[cells]


def _smooth(seconds: FloatArray, precision: FloatArray, information: FloatArray) -> FloatArray:
    """The b that is likeliest under its prior and exp(−bᵀ precision b / 2 + bᵀ information)."""
    slots, axes = information.shape
    apart = max(KNOT_SECONDS, float(np.ptp(seconds)) / 40)
    knots = np.arange(seconds[0], seconds[-1] + apart, apart)
    hats = np.maximum(1 - abs(seconds[:, None] - knots) / apart, 0)
    prior = OFFSET**2 + WANDER**2 * np.exp(-abs(knots[:, None] - knots) / WANDER_SECONDS)
    normal = hats.T @ (hats[:, None, :, None] * precision[:, :, None]).reshape(slots, -1)
    normal = normal.reshape(len(knots) * axes, -1) + np.kron(np.linalg.inv(prior), np.eye(axes))
    return hats @ np.linalg.solve(normal, (hats.T @ information).ravel()).reshape(-1, axes)
