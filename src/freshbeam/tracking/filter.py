"""The filter: a belief about one user at one time, and the steps that make the next from it."""

import math
from typing import NamedTuple

import numpy as np

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.tracking import particles as kernels
from freshbeam.tracking.grid import cells_of
from freshbeam.tracking.particles import (
    CELL,
    DB,
    DRAWS,
    FADE_VARIANCE,
    FLOOR,
    FLOOR_VARIANCE,
    ROUTE,
    STATE,
    UNIFORM,
    UNKNOWN_FLOOR,
    WEIGHT,
)
from freshbeam.tracking.site import Projection, SensorModel, Site

STRIDE = 7919  # between places in the tables of random numbers
NOBODY = np.empty((0, 3))
GATE = 10  # candidates that are weighed for one user
LONGEST_STEP = 0.25  # seconds over which the flow is taken to be steady


class Cloud(NamedTuple):
    """The belief at the time `now`. No step changes one; each returns another."""

    particles: FloatArray
    covariance: FloatArray
    now: float
    began: float  # the pass
    draw: int  # where the next random numbers are read
    reference: float  # dB from which the floor is counted; NaN until a power is measured
    branched: float  # when it was last resampled
    heard: float  # when a power was last measured
    sensed: float  # when a sensor last reported in this pass, or NaN
    others: FloatArray  # (n, axes + 1): its candidates, and the chance that each was not the user
    surprise: float = 0.0  # −log of the last powers' likelihood, per beam
    weakness: float = 0.0  # of the signal then: from 0, if as strong as usual, to 1
    dwell: tuple[int, int] = (0, 0)  # a beam, and how often in a row only it was measured
    unrest: float = 1.0  # this user's changes of velocity, as a share of the usual variance


def _next(draw: int) -> int:
    return (draw + STRIDE) % DRAWS


def start(site: Site, now: float, seed: int, last: Cloud | None, anywhere: bool = False) -> Cloud:
    """The belief when a pass begins. The `last` tells its route, each drift and the floor."""
    tuning, axes, visits = site.tuning, len(site.extent), site.motion.visits
    follows, draw = site.starts.follows, _next(seed * 1009 if last is None else last.draw)
    routes = follows[-1]
    if last is not None:
        last = _ended(site, last)
        was = np.bincount(last.particles[ROUTE].astype(int), last.particles[WEIGHT], len(routes))
        routes = was @ follows[:-1]
    rows, weights = _first_visits(site, routes, 1 - 1e-3 if anywhere else tuning.late_start, draw)
    particles = np.zeros((STATE + len(site.variances), tuning.particles), np.float32)
    particles[WEIGHT], particles[ROUTE] = weights, visits[rows, 0]
    particles[STATE : STATE + 2 * axes] = visits[rows, 1:].T
    particles[STATE + axes : STATE + 2 * axes] *= math.sqrt(1 - tuning.start_speed)
    particles[FADE_VARIANCE] = site.powers.fade_variance if site.powers else 0
    particles[FLOOR_VARIANCE] = UNKNOWN_FLOOR
    variances = site.variances.copy()
    variances[:axes] = site.starts.variance
    variances[axes : 2 * axes] *= tuning.start_speed
    covariance = np.diag(variances)
    if last is not None:
        _carry_over(site, last, particles, covariance)
    kernels.locate(particles, covariance, site.grid, _next(draw), False)
    reference = math.nan if last is None else last.reference
    times = (now, -math.inf, math.nan)
    return Cloud(particles, covariance, now, now, _next(draw + 1), reference, *times, NOBODY)


def _ended(site: Site, last: Cloud) -> Cloud:
    """The belief, given that its pass ended then. Where that was can show a sensor's drift."""
    particles, covariance = last.particles.copy(), last.covariance.copy()
    kernels.locate(particles, covariance, site.grid, last.draw, True)
    routes, cells = particles[[ROUTE, CELL]].astype(int)
    particles[WEIGHT] *= site.motion.flow[routes, cells, -1] + site.tuning.cut_rate
    particles[WEIGHT] /= particles[WEIGHT].sum()
    return last._replace(particles=particles, covariance=covariance)


def _first_visits(
    site: Site, routes: FloatArray, late: float, draw: int
) -> tuple[IntArray, FloatArray]:
    """Visits to start particles at, with their weights: where passes began, and a few anywhere."""
    visits, firsts, count = site.motion.visits, site.starts.visits, site.tuning.particles
    strays = count // 4 if late < 0.5 else count - 1
    route_of = visits[:, 0].astype(int)
    chances = routes[route_of[firsts]] / np.bincount(route_of[firsts])[route_of[firsts]]
    roots = np.sqrt(chances)
    marks = (np.arange(count - strays) + UNIFORM[draw]) / (count - strays) * roots.sum()
    drawn = np.searchsorted(roots.cumsum(), marks).clip(max=len(firsts) - 1)
    others = (UNIFORM[draw + 1 : draw + 1 + strays] * len(visits)).astype(int)
    weights = roots[drawn], (routes / site.starts.follows[-1])[route_of[others]]
    shares = [share * w / w.sum() for share, w in zip((1 - late, late), weights, strict=True)]
    return np.concatenate([firsts[drawn], others]), np.concatenate(shares)


def _carry_over(site: Site, last: Cloud, particles: FloatArray, covariance: FloatArray) -> None:
    """Start the floor and each drift from their mean and variance at the end of the last pass."""
    weights, kept = last.particles[WEIGHT], site.tuning.drift_kept
    means = last.particles @ weights
    apart = last.particles - means[:, None]
    spread = (apart * weights) @ apart.T
    particles[FLOOR] = means[FLOOR]
    particles[FLOOR_VARIANCE] = means[FLOOR_VARIANCE] + spread[FLOOR, FLOOR]
    spread = spread[STATE:, STATE:] + last.covariance
    for sensor in site.sensors.values():
        rows = slice(sensor.drift_row, sensor.drift_row + len(site.extent))
        particles[STATE:][rows] = kept * means[STATE:][rows, None]
        particles[STATE:][rows, :: site.tuning.drift_undone] = 0
        covariance[rows, rows] = (
            kept**2 * spread[rows, rows] + (1 - kept**2) * covariance[rows, rows]
        )


def inherited(old: Site, site: Site, last: Cloud) -> Cloud | None:
    """What the end of a pass on the `old` site tells of the next on its refit."""
    if not old.sensors:  # a blank site's floor was made up
        return None
    shapes = [(len(s.motion.flow), len(s.variances), *s.sensors) for s in (old, site)]
    if shapes[0] == shapes[1]:
        return last
    cloud = start(site, last.now, last.draw, None)
    cloud.particles[FLOOR] = last.particles[FLOOR] @ last.particles[WEIGHT]
    cloud.particles[FLOOR_VARIANCE] = 1
    return cloud._replace(reference=last.reference)


def predict(site: Site, cloud: Cloud, now: float, slot: float) -> Cloud:
    """The belief at a later time, reached in steps of about a `slot`."""
    seconds = now - cloud.now
    if seconds <= 0:
        return cloud
    particles, covariance, draw = cloud.particles.copy(), cloud.covariance.copy(), cloud.draw
    steps = min(max(round(seconds / slot), math.ceil(seconds / LONGEST_STEP)), 100)
    # A pass that is longer than any in training is several, which nobody has announced.
    announced = now - cloud.began < 1.5 * site.starts.longest
    variances = site.variances
    if cloud.unrest < 1 and now - cloud.sensed < 4 * site.tuning.calm_seconds:
        variances = variances.copy()
        variances[: 2 * len(site.extent)] *= cloud.unrest
    how = (seconds / steps, announced, site.motion, site.lifetimes, variances, site.grid)
    for _ in range(steps):
        kernels.predict(particles, covariance, *how, draw)
        draw = _next(draw)
    return cloud._replace(particles=particles, covariance=covariance, now=now, draw=draw)


def _branch(site: Site, cloud: Cloud) -> FloatArray:
    if cloud.now == cloud.branched:
        return cloud.particles.copy()
    seconds = cloud.now - cloud.branched
    return kernels.branch(cloud.particles, seconds, site.motion, site.tuning, cloud.draw)


def sense(
    site: Site, cloud: Cloud, name: str, places: FloatArray, scores: FloatArray
) -> tuple[Cloud, FloatArray]:
    """The belief after a sensor's candidates (n, axes), and the odds that each is the user.

    The odds are against none being the user. Places without a height have one axis less.
    """
    sensor, tuning, axes = site.sensors[name], site.tuning, places.shape[1]
    particles, covariance, draw = _branch(site, cloud), cloud.covariance.copy(), _next(cloud.draw)
    first = math.isnan(cloud.sensed)
    waited = cloud.now - (cloud.began if first else cloud.sensed)
    volume = math.prod(site.extent[:axes].tolist())
    others = max(sensor.others, float(scores.sum()) - 1.5)
    everyone = np.zeros(len(places))
    near = _gate(sensor, cloud, places) if len(places) > GATE else slice(None)
    places, scores = places[near], scores[near]
    density = (tuning.crowding * others + tuning.wrong) / volume
    missed = (tuning.crowding * others * sensor.missed + tuning.wrong) / volume
    if others > 0.1:
        scores = scores / (1 + _known_others(site, sensor, cloud.others, places, waited) / density)
        hidden = 1 - min((1 - cloud.others[:, -1]).sum(), 1)
        missed *= 1 + tuning.hiding * hidden * math.exp(-waited / tuning.hiding_seconds)
    shifted = tuning.shift_rate * min(waited, 1) * (cloud.now - cloud.heard < 1)
    # The few particles of late starts are too far apart for a sharp sensor.
    moved = max(tuning.move_rate * min(waited + 0.1, 3), first * tuning.late_start) / volume
    chances = (moved, missed, tuning.shift_chance if first else shifted)
    model = (sensor.reads[:axes], sensor.noise[:axes], sensor.lead, sensor.drift_row, tuning.shift)
    odds = kernels.sense(particles, covariance, places, scores, *model, chances, site.motion, draw)
    # A reading can leave a few wide Gaussians with all the weight, and each is read at one place.
    particles = kernels.branch(particles, 1e-3, site.motion, tuning, _next(draw + 2))
    kernels.locate(particles, covariance, site.grid, _next(draw), False)
    unclaimed = np.column_stack([places, 1 - odds / (1 + odds.sum())])
    corrected = cloud._replace(
        particles=particles,
        covariance=covariance,
        draw=_next(draw + 1),
        branched=cloud.now,
        sensed=cloud.now,
        others=unclaimed,
    )
    if not first and len(site.motion.flow) == 1:
        corrected = _calmed(site, corrected, waited)
    everyone[near] = odds
    return corrected, everyone


def _gate(sensor: SensorModel, cloud: Cloud, places: FloatArray) -> IntArray:
    """The candidates that are nearest to any of a sample of the belief."""
    marks = (np.arange(GATE) + 0.5) / GATE
    sample = cloud.particles[STATE:, np.searchsorted(cloud.particles[WEIGHT].cumsum(), marks)]
    misses = places[:, :, None] - sensor.reads[: places.shape[1]] @ sample
    return np.sort(np.argpartition((misses * misses).sum(1).min(1), GATE)[:GATE])


def _calmed(site: Site, cloud: Cloud, seconds: float) -> Cloud:
    """Without routes, a user who is at rest, as a hovering drone is, will most likely stay so."""
    tuning, rows = site.tuning, slice(len(site.extent), 2 * len(site.extent))
    velocity = cloud.particles[STATE:][rows] @ cloud.particles[WEIGHT]
    shown = float(velocity @ velocity / site.variances[rows].sum()) / tuning.calm_speed
    kept = cloud.unrest * math.exp(-seconds / tuning.calm_seconds)
    return cloud._replace(unrest=min(max(kept, shown, tuning.calm), 1))


def warm_up(site: Site, cloud: Cloud) -> None:
    """Have Numba load what `sense` calls, even for a site that has no sensor yet."""
    axes, states = len(site.extent), len(site.variances)
    origin = Projection(np.zeros(axes), np.eye(axes))
    sensor = SensorModel(origin, np.eye(axes, states), np.ones(axes), 0.0, 0, 0.0, 0.0)
    sense(site._replace(sensors={"": sensor}), cloud, "", np.zeros((1, axes)), np.ones(1))


def _known_others(
    site: Site, sensor: SensorModel, others: FloatArray, places: FloatArray, seconds: float
) -> FloatArray:
    """The density at these places of the vehicles that were not the user so many seconds ago.

    Without it, a vehicle that is seen again would count as fresh evidence each time.
    """
    axes = len(site.extent)
    if places.shape[1] < axes or others.shape[1] <= axes or not len(others):
        return np.zeros(len(places))
    flows = site.motion.flow[:, cells_of(site.grid, others[:, :axes]), :axes]
    spread = 2 * sensor.noise + site.variances[:axes] * seconds
    spread = spread + site.variances[axes : 2 * axes] * seconds**2
    misses = places[:, None, None] - others[:, :axes] - flows * seconds
    densities = np.exp(-(misses**2 / spread).sum(-1) / 2) / np.sqrt(2 * np.pi * spread).prod()
    return densities.sum(1) @ others[:, -1]


def hear(site: Site, cloud: Cloud, beams: IntArray, levels: FloatArray) -> Cloud:
    """The belief after these beams' powers in dB."""
    assert site.powers is not None
    particles, covariance, draw = _branch(site, cloud), cloud.covariance.copy(), _next(cloud.draw)
    kernels.locate(particles, covariance, site.grid, draw, True)
    reference, now = cloud.reference, cloud.now
    if math.isnan(reference):  # counted from the first reading, a constant gain changes nothing
        snr = np.exp(site.powers.levels[beams[0], particles[CELL].astype(int), 0])
        reference = float(levels[0]) - DB * float(particles[WEIGHT] @ np.log1p(snr))
    seconds, draw = now - max(cloud.heard, cloud.began), _next(draw)
    evidence, fade = kernels.hear(
        particles, beams, levels - reference, seconds, site.powers, site.tuning, draw
    )
    weakness = min(max(-fade / math.sqrt(site.powers.fade_variance) - 0.75, 0), 1)
    beam, count = cloud.dwell
    return cloud._replace(
        particles=particles,
        covariance=covariance,
        draw=_next(draw),
        reference=reference,
        branched=now,
        heard=now,
        surprise=-evidence / len(beams),
        weakness=weakness,
        dwell=(int(beams[0]), (count + 1) * (beams.tolist() == [beam])),
    )


def average(site: Site, cloud: Cloud, table: FloatArray) -> FloatArray:
    """The belief's mean of a table with a row per cell. An old belief leans to the site's mean."""
    blind = cloud.now - cloud.branched
    # An outage that is longer than any pass leaves nothing to be sure of.
    doubt = -math.expm1(
        -site.tuning.anywhere_rate * blind - (blind / site.starts.longest / 1.2) ** 4
    )
    return kernels.average(cloud.particles, table, doubt)
