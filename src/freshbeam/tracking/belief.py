"""A user's belief over the last few seconds, so that a late measurement counts where it belongs."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.core.estimator import RADIO, Measurement
from freshbeam.errors import Rejected
from freshbeam.tracking import filter as filtering
from freshbeam.tracking.filter import Cloud
from freshbeam.tracking.paths import project
from freshbeam.tracking.site import Site

HORIZON_SECONDS = 5.0  # a measurement may be so late, or so many slots if that is longer
HORIZON_SLOTS = 32
NEWEST = 4  # steps that all keep their clouds; of older ones, about 8 do
SAME_TIME = 1e-3
NO_ODDS: FloatArray = np.empty(0)


class Step(NamedTuple):
    now: float
    measurements: tuple[Measurement, ...]
    cloud: Cloud | None  # after them; None if it was dropped, and must be worked out again
    kept: bool = False  # its cloud is never dropped


class Belief(NamedTuple):
    """The first step only holds the cloud that the others follow from."""

    site: Site
    steps: tuple[Step, ...]
    slot: float
    taken: int = 0  # of steps since the pass began

    @property
    def cloud(self) -> Cloud:
        cloud = self.steps[-1].cloud
        assert cloud is not None
        return cloud


def begin(site: Site, cloud: Cloud, slot: float) -> Belief:
    return Belief(site, (Step(cloud.now, (), cloud, True), Step(cloud.now, (), cloud)), slot)


def advance(belief: Belief, now: float, slot: float) -> Belief:
    steps, count = belief.steps, belief.taken + 1
    slots = max(HORIZON_SLOTS, HORIZON_SECONDS / slot)
    cloud = filtering.predict(belief.site, belief.cloud, now, slot)
    newest = Step(now, (), cloud, count % int(slots / 8) == 0)
    if len(steps) > NEWEST and not (old := steps[-NEWEST]).kept:
        steps = (*steps[:-NEWEST], Step(old.now, old.measurements, None), *steps[1 - NEWEST :])
    if newest.kept:
        bases = [n for n, step in enumerate(steps) if step.kept and now - step.now > slots * slot]
        steps = steps[bases[-1] :] if bases else steps
    return Belief(belief.site, (*steps, newest), slot, count)


def correct(belief: Belief, measurement: Measurement) -> tuple[Belief, FloatArray]:
    """The belief had it known this at its time of capture; and each candidate's odds."""
    site, steps, seconds = belief.site, belief.steps, measurement.seconds
    if seconds >= steps[-1].now - SAME_TIME:
        last = steps[-1]
        cloud, odds = apply(site, belief.cloud, measurement)
        step = Step(last.now, (*last.measurements, measurement), cloud, last.kept)
        return Belief(site, (*steps[:-1], step), belief.slot, belief.taken), odds
    base = steps[0]
    if seconds < base.now + SAME_TIME:
        assert base.cloud is not None
        if base.cloud.began != base.now or base.now - seconds > 10 * HORIZON_SECONDS:
            raise Rejected("older than those in use")
        # So the pass had begun before its first slot.
        now = min(seconds, base.now)
        base = Step(now, (), base.cloud._replace(now=now, began=now, branched=now), True)
    listed = [base, *steps[1:]]
    place = bisect_left(listed, seconds - SAME_TIME, 1, key=lambda step: step.now)
    if listed[place].now > seconds + SAME_TIME:
        listed.insert(place, Step(seconds, (), None))
    listed[place] = listed[place]._replace(measurements=(*listed[place].measurements, measurement))
    return replay(belief._replace(steps=tuple(listed)), place, measurement)


def replay(
    belief: Belief, first: int = 1, watched: Measurement | None = None
) -> tuple[Belief, FloatArray]:
    """Work out the clouds from step `first` on, and the odds of the `watched` measurement."""
    site, steps, odds = belief.site, list(belief.steps), NO_ODDS
    while (cloud := steps[first - 1].cloud) is None:
        first -= 1
    for number, step in enumerate(steps[first:], first):
        cloud = filtering.predict(site, cloud, step.now, belief.slot)
        for measurement in step.measurements:
            cloud, its = apply(site, cloud, measurement)
            odds = its if measurement is watched else odds
        keep = step.kept or number >= len(steps) - NEWEST
        steps[number] = Step(step.now, step.measurements, cloud if keep else None, step.kept)
    return belief._replace(steps=tuple(steps)), odds


def moved_to(belief: Belief, site: Site, seed: int) -> Belief:
    """The belief that the last measurements give on another site."""
    steps = [step for step in belief.steps[1:] if belief.cloud.now - step.now < 2]
    midway = steps[0].now > belief.cloud.began + SAME_TIME
    cloud = filtering.start(site, steps[0].now, seed, None, midway)
    cloud = cloud._replace(began=belief.cloud.began)
    return replay(Belief(site, (Step(cloud.now, (), cloud, True), *steps), belief.slot))[0]


def apply(site: Site, cloud: Cloud, measurement: Measurement) -> tuple[Cloud, FloatArray]:
    """The cloud after a measurement at its own time. A sensor's value is a row per candidate."""
    source, _, value, beams = measurement
    if source == RADIO:
        assert beams is not None
        return filtering.hear(site, cloud, beams, value), NO_ODDS
    if source not in site.sensors:  # it has yet to learn this one
        return cloud, np.zeros(len(value))
    projection = site.sensors[source].projection
    places = project(projection, value[:, 1:])
    if places.shape[1] == 3 and projection.cubic is None and math.isnan(value[0, -1]):
        places = np.ascontiguousarray(places[:, :2])  # a fix without its height
    return filtering.sense(site, cloud, source, places, np.ascontiguousarray(value[:, 0]))
