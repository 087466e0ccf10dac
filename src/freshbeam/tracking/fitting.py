"""From a survey to a site. docs/tracker.md tells the steps."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from freshbeam.conventions import NONE, FloatArray, IntArray
from freshbeam.sensing.sensors import Sensor
from freshbeam.tracking import alignment, paths, radio
from freshbeam.tracking.association import drop_spikes, follow_user
from freshbeam.tracking.geometry import find_array, with_cells
from freshbeam.tracking.grid import Grid, cells_of
from freshbeam.tracking.motion import Unrest, fit_motion
from freshbeam.tracking.site import BeamMap, PowerMap, Projection, SensorModel, Site, Tuning
from freshbeam.tracking.smoothing import FOLDS, choose_bandwidths
from freshbeam.tracking.steps import Steps
from freshbeam.tracking.survey import Sightings, Survey, TooLittle, clock

ROUNDS = 3  # of alignment
LEAST_SLOTS = 10
LEAST_NOISE = 0.03  # in units of place
# m² added to the noise, drift and wander of GPS, which errs more than a short recording shows.
GPS_UNSEEN = (0.03, 0.5, 0.25)
DRIFT_SHARE = 0.5  # of the offset of a pass that lasts; the rest is new in each
LEAD_SPAN = 0.6  # seconds before and after, for a velocity that skipped rows do not spoil


def fit_site(survey: Survey, sensors: Mapping[str, Sensor], succession: bool = True) -> Steps[Site]:
    """The site that a survey shows. The first of the sensors that saw much defines the places."""
    users = {}
    for name, seen in survey.sightings.items():
        if len(seen.slots) >= LEAST_SLOTS // 2:
            crowded = sensors[name].sees_street
            users[name] = (
                (yield from follow_user(survey, seen, seen.numbers))
                if crowded
                else drop_spikes(seen)
            )
    if not users:
        raise TooLittle("The training slots have too few observations to learn the site from.")
    most = max(len(seen.slots) for seen in users.values())
    first = next(name for name in sensors if name in users and 2 * len(users[name].slots) >= most)
    strongest, spaces = survey.strongest(), {}
    for name, seen in [*users.items()]:
        yield
        labels, passes = strongest[seen.slots], survey.passes[seen.slots]
        spaces[name] = space = paths.own_space(seen, sensors[name], labels, passes)
        if space.perspective or space.fan:  # far off, a leap to another vehicle was hard to see
            every = survey.sightings[name]
            users[name] = yield from follow_user(survey, every, paths.project(space, every.numbers))
    seen = users[first]
    sighted = paths.project(spaces[first], seen.numbers)
    path, known = yield from paths.path_through(
        survey.seconds, survey.passes, seen.slots, seen.seconds, sighted
    )
    if (strongest[known] != NONE).sum() < LEAST_SLOTS:
        raise TooLittle(
            f"Too few training slots have both a place from {first} and a strongest beam. That "
            "takes the powers of several beams in a slot, or a `beam` column that names it."
        )
    others = {name: len(survey.sightings[name].slots) for name in users}
    clutter = {name: _traffic(survey.sightings[name], users[name]) for name in others}
    survey = survey._replace(sightings=users).take(np.flatnonzero(known))
    yield
    grid, lead, places, beams, powers = yield from _fit_radio(
        survey, path[known], not sensors[first].sees_street
    )
    motion, starts, unrest = yield from fit_motion(
        grid, places, survey.seconds, survey.passes, survey.sightings[first].slots, succession
    )
    axes, extent = places.shape[1], np.ptp(places, axis=0) + 4
    names = [name for name in users if len(survey.sightings[name].slots) >= LEAST_SLOTS // 2]
    lifetimes, variances = [np.ones(axes), unrest.lifetime], [unrest.diffusion, unrest.variance]
    models = {}
    for number, name in enumerate(names):
        yield
        own = name == first
        errors = _fit_errors(survey, name, places, spaces[name], lead if own else None, unrest)
        satellite = sensors[name].metres(spaces[name].origin) is not None
        noise, drift, wander = GPS_UNSEEN if satellite else (0, LEAST_NOISE**2, 0)
        lifetimes += [np.full(axes, 1e4), errors.lifetime]
        variances += [errors.drift + drift, errors.wander + wander]
        row, reads = 2 * axes * (1 + number), np.zeros((axes, 2 * axes * (1 + len(names))))
        for column, part in ((0, 1), (axes, errors.lead), (row, 1), (row + axes, 1)):
            reads[:, column : column + axes] = part * np.eye(axes)
        models[name] = SensorModel(
            errors.projection, reads, errors.noise + noise, errors.lead, row, *clutter[name]
        )
    lifetime, variance = np.concatenate(lifetimes), np.concatenate(variances)
    return Site(grid, motion, starts, beams, powers, models, lifetime, variance, extent, Tuning())


def _traffic(candidates: Sightings, user: Sightings) -> tuple[float, float]:
    """How many other vehicles a report shows, and the chance that it lacks the user."""
    slots = len(np.unique(candidates.slots))
    others = (candidates.scores.sum() - user.scores.sum()) / slots
    return float(others), 1 - len(user.slots) / slots


def _fit_radio(
    survey: Survey, path: FloatArray, may_lead: bool
) -> Steps[tuple[Grid, float, FloatArray, BeamMap, PowerMap | None]]:
    """The grid, the sensor's lead, the places as the radio sees them, and the maps on those.

    Only a user's own sensor `may_lead`: one at the base station is on the radio's clock.
    """
    seconds, passes, labels = survey.seconds, survey.passes, survey.strongest()
    beams, heard, rows = survey.levels.shape[1], ~np.isnan(survey.levels), labels != NONE
    powered = 2 * heard[rows].any(1).sum() > rows.sum()
    if powered:
        rows &= heard.any(1)
    heard = (heard if powered else np.ones_like(heard)) & rows[:, None]
    yield
    moves = paths.velocities(path, seconds, passes, LEAD_SPAN) * may_lead
    grid, lead = yield from find_array(path[rows], moves[rows], labels[rows])
    yield
    folds = _folds(passes[rows])
    path, errors = paths.later(path, seconds, passes, -lead), np.zeros_like(path)
    yield
    snr = radio.over_floor(survey.levels[rows]) if powered else None
    patterns = np.zeros(heard.shape, np.float32)
    rounds = ROUNDS if powered else 0  # only powers can show the filter such errors
    for done in range(rounds + 1):
        yield
        places = path - errors
        if done in (0, rounds):
            grid = with_cells(grid, places[rows], labels[rows], beams)
            yield
        cells = cells_of(grid, places[rows])
        if snr is None:
            patterns[rows] = 1 + (losses := radio.label_losses(labels[rows], beams))
        else:
            wide = [grid.shape[0] / 64, *(grid.shape[1:] / 4)]
            sweeps = yield from radio.expected_sweeps(cells, snr, grid.shape, wide)
            yield
            patterns[rows] = np.square(sweeps / sweeps.max(1, keepdims=True))
        if done in (0, rounds):
            bandwidths = yield from choose_bandwidths(cells, patterns[rows], grid.shape, folds)
        if done < rounds:
            errors = yield from alignment.realign(
                grid, bandwidths, path, errors, patterns, heard, seconds, passes
            )
    powers = None
    if snr is not None:
        losses = radio.against_strongest(sweeps)
        yield
        times = clock(seconds, passes)[rows]
        powers = yield from radio.fit_power_map(
            cells, sweeps, heard[rows], times, grid.shape, bandwidths
        )
    beam_map = yield from radio.fit_beam_map(cells, losses, heard[rows], grid.shape, bandwidths)
    return grid, lead, places, beam_map, powers


def _folds(passes: IntArray) -> IntArray:
    """Whole passes, two at a time since directions alternate; of few passes, stretches."""
    number = np.unique(passes, return_inverse=True)[1]
    if number[-1] + 1 >= 2 * FOLDS:
        return number // 2 % FOLDS
    return np.arange(len(passes)) * 4 * FOLDS // len(passes) % FOLDS


class _Errors(NamedTuple):
    projection: Projection
    lead: float
    noise: FloatArray
    drift: FloatArray
    wander: FloatArray
    lifetime: FloatArray  # of the wander


def _fit_errors(
    survey: Survey,
    name: str,
    places: FloatArray,
    projection: Projection,
    lead: float | None,
    unrest: Unrest,
) -> _Errors:
    """Split a sensor's misses into what lasts, what a pass shares, and what is new each time.

    `lead` is given for the first sensor, and fitted for the others.
    """
    seen = survey.sightings[name]
    moves = paths.velocities(places, survey.seconds, survey.passes)[seen.slots]
    there = paths.later(places, survey.seconds, survey.passes, lead or 0)[seen.slots]
    there += moves * (seen.seconds - survey.seconds[seen.slots])[:, None]
    noise = unrest.noise
    if lead is None:
        projection, lead = paths.onto(projection, seen.numbers, there), 0.0
    misses = paths.project(projection, seen.numbers) - there
    if projection.cubic is not None:
        steps = np.diff(misses, axis=0)
        noise = noise + (1.5 * np.median(abs(steps), 0)) ** 2 / 2
    misses = misses.clip(*np.quantile(misses, [0.005, 0.995], axis=0))
    passes = np.unique(survey.passes[seen.slots], return_inverse=True)[1]
    offsets = np.column_stack([np.bincount(passes, m) / np.bincount(passes) for m in misses.T])
    between, within = np.square(offsets).mean(0), np.square(misses - offsets[passes]).mean(0) + 1e-4
    wander = (1 - DRIFT_SHARE) * between + within
    # The lead extrapolates a velocity that is not steady.
    noise = noise + LEAST_NOISE**2 + 0.03 * lead**2 * unrest.variance
    lifetime = alignment.WANDER_SECONDS * wander / within
    return _Errors(projection, lead, noise, DRIFT_SHARE * between, wander, lifetime)
