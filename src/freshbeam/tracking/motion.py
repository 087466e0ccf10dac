"""Fitting how users move: their routes, the usual velocity on each, and how they differ from it."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.tracking.grid import Grid, cells_of
from freshbeam.tracking.paths import velocities
from freshbeam.tracking.site import Motion, Starts
from freshbeam.tracking.smoothing import regress
from freshbeam.tracking.solving import nonnegative
from freshbeam.tracking.steps import Steps
from freshbeam.tracking.survey import runs

SAME_WAY = 0.8  # the cosine between two passes of one route
FLOW_BANDWIDTH = 0.04  # of the bearings
VISITS = 4000  # the most that a model keeps
LIFETIMES = (0.5, 1, 2, 4, 8, 16)  # seconds
BOLDER = 2.0  # other users differ more than those of the training
LEAST_SPEED = 0.05


class Unrest(NamedTuple):
    """How places differ from what the flow predicts. Each has a number per axis."""

    noise: FloatArray  # variance of the sensor's white noise
    diffusion: FloatArray  # variance that the place gains in a second
    variance: FloatArray  # of the velocity against the flow
    lifetime: FloatArray  # of that velocity, in seconds


def find_routes(moves: FloatArray, seconds: FloatArray, passes: IntArray) -> IntArray:
    """Each pass's route. Passes that go straight the same way share one; the others are free."""
    each, speeds = runs(passes), np.linalg.norm(moves, axis=1)
    # So that a leap to a wrong place counts little.
    moves = moves * np.minimum(np.quantile(speeds, 0.8) / (speeds + 1e-9), 1)[:, None]
    ways = np.array([moves[run].mean(0) * np.ptp(seconds[run]) for run in each])
    lengths = np.array(
        [np.linalg.norm(moves[run], axis=1).mean() * np.ptp(seconds[run]) for run in each]
    )
    reach = np.linalg.norm(ways, axis=1)
    straight, routes = reach > 0.5 * lengths + 1, np.zeros(len(each), int)
    if lengths[straight].sum() < 0.7 * lengths.sum():  # then those are straight by chance
        return routes
    for number in np.argsort(-reach).tolist():
        if straight[number] and not routes[number]:
            alike = ways @ ways[number] > SAME_WAY * reach * reach[number]
            routes[alike & straight & (routes == 0)] = routes.max() + 1
    # Numbered by direction, so that a refit of the site numbers them alike.
    angles = [np.arctan2(*ways[routes == r].sum(0)[:2]) for r in range(1, routes.max() + 1)]
    return np.r_[0, 1 + np.argsort(np.argsort(angles))].astype(int)[routes]


def _flow(
    cells: IntArray, moves: FloatArray, seconds: FloatArray, passes: IntArray, shape: IntArray
) -> Steps[FloatArray]:
    """One route's usual velocity in each cell, and the rate at which its passes end there."""
    bandwidths = [FLOW_BANDWIDTH * shape[0], *(shape[1:] / 2)]
    speeds = np.linalg.norm(moves, axis=1, keepdims=True)
    # A slow pass has more slots in a cell, but no more say.
    weights = (speeds / (np.median(speeds) + 1e-9)).clip(0.2, 1.5)
    paces, passes = np.ones((len(cells), 1)), np.unique(passes, return_inverse=True)[1]
    for _ in range(3):  # velocity = the pass's pace × the flow
        yield
        flow = regress(cells, moves / paces, shape, bandwidths, weights, shrink=8)
        along, whole = (np.bincount(passes, (v * flow[cells]).sum(1)) for v in (moves, flow[cells]))
        pace = (along / (whole + 1e-9)).clip(0.2, 5)
        paces = pace[passes, None] / pace.mean()
    last = np.diff(passes, append=-1) != 0
    slot = np.median(np.diff(seconds)[~last[:-1]])
    ending = regress(
        cells, last[:, None] / slot, shape, [shape[0] / 64, *bandwidths[1:]], shrink=0.3
    )
    return np.hstack([flow, ending])


def fit_motion(
    grid: Grid,
    places: FloatArray,
    seconds: FloatArray,
    passes: IntArray,
    seen: IntArray,
    succession: bool,
) -> Steps[tuple[Motion, Starts, Unrest]]:
    """From the place in every slot. `seen` are the slots in which the sensor gave it.

    With `succession`, it is also learnt which route follows which.
    """
    of_pass = find_routes(velocities(places, seconds, passes, 1.0), seconds, passes)
    if of_pass.max() == 1:  # a road may run both ways, so one more pass drives the longest back
        way = max(compress(runs(passes), of_pass), key=lambda run: run.stop - run.start)
        places = np.concatenate([places, places[way][::-1]])
        seconds = np.concatenate(
            [seconds, seconds[way.start] + seconds[way][-1] - seconds[way][::-1]]
        )
        passes = np.concatenate([passes, np.full(way.stop - way.start, passes[-1] + 1)])
        of_pass = find_routes(velocities(places, seconds, passes, 1.0), seconds, passes)
    moves, cells = velocities(places, seconds, passes), cells_of(grid, places)
    firsts = np.array([run.start for run in runs(passes)])
    routes, count = np.repeat(of_pass, np.diff(firsts, append=len(passes))), of_pass.max() + 1
    flow = np.zeros((count, grid.shape.prod(), places.shape[1] + 1), np.float32)
    for route in range(1, count):
        on = routes == route
        flow[route] = yield from _flow(cells[on], moves[on], seconds[on], passes[on], grid.shape)
    yield
    usual = flow[routes, cells, :-1]
    carried = (
        np.diff(seconds)[:, None] * (usual[1:] + usual[:-1]) / 2 * (np.diff(passes) == 0)[:, None]
    )
    strayed = places - np.vstack([0 * usual[:1], carried.cumsum(0)])
    unrest = fit_unrest(strayed[seen], seconds[seen], passes[seen], moves - usual)
    yield
    kept = np.union1d(firsts, np.arange(0, len(places), -(-len(places) // VISITS)))
    visits = np.column_stack([routes, places, moves - usual])[kept].astype(np.float32)
    shares = (np.bincount(of_pass, minlength=count) + 0.05) / (len(of_pass) + 0.05 * count)
    follows = np.tile(shares, (count + 1, 1))
    np.add.at(follows, (of_pass[:-1], of_pass[1:]), succession)
    follows /= follows.sum(1, keepdims=True)
    centres = np.array([np.median(places[firsts[of_pass == r]], 0) for r in of_pass])
    starts = Starts(
        np.searchsorted(kept, firsts),
        np.median(abs(places[firsts] - centres), 0) ** 2 + 0.01,
        follows,
        max(1.0, *(float(np.ptp(seconds[run])) for run in runs(passes))),
        succession,
    )
    chances = (follows[:-1, of_pass] / np.bincount(of_pass)[of_pass]).cumsum(1)
    draws = [np.searchsorted(row, (np.arange(64) + 0.5) / 64 * row[-1]) for row in chances]
    return Motion(flow, visits, starts.visits[np.array(draws)]), starts, unrest


def _mean_square(values: FloatArray, share: float) -> FloatArray:
    """With the largest cut down to the quantile `share`: the filter has other means for those."""
    return np.minimum(values**2, np.quantile(values**2, share, axis=0)).mean(0) + 1e-8


def fit_unrest(
    strayed: FloatArray, seconds: FloatArray, passes: IntArray, excess: FloatArray
) -> Unrest:
    """Fit the variogram of the way that users have strayed from the flow.

    Over h seconds, its change has the variance 2 r + q h + 2 σ² τ² (h / τ − 1 + exp(−h / τ)), for
    white noise r, diffusion q, and a velocity of variance σ² and lifetime τ.
    """
    lags: list[float] = []
    squares = []
    for apart in (1, 2, 3, 4, 7, 10, 15, 20, 40, 80, 160):
        pairs = passes[apart:] == passes[:-apart]
        if pairs.any() and (len(lags) < 3 or lags[-1] < 1.9):
            lags.append(np.median((seconds[apart:] - seconds[:-apart])[pairs]))
            squares.append(_mean_square((strayed[apart:] - strayed[:-apart])[pairs], 0.99))
    h, fits = np.array(lags), []
    for variogram in np.transpose(squares):
        trials = []
        for tau in LIFETIMES:
            terms = np.column_stack([2 + 0 * h, h, 2 * tau**2 * (h / tau + np.expm1(-h / tau))])
            miss, weights = nonnegative(terms / variogram[:, None], np.ones(len(h)))
            trials.append((miss, *weights, tau))
        fits.append(min(trials)[1:])
    noise, diffusion, variance, lifetime = np.array(fits).T
    variance = BOLDER * np.maximum(variance, _mean_square(excess, 0.95) / 2) + LEAST_SPEED**2
    return Unrest(noise, diffusion, variance, lifetime)
