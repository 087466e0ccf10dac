"""The default model as an estimator."""

import logging
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from freshbeam.conventions import Array, FloatArray, IntArray
from freshbeam.core.estimator import Diary, Encode, Estimator, Measurement, Prediction
from freshbeam.errors import Rejected
from freshbeam.sensing.spec import Spec
from freshbeam.tracking import belief as beliefs
from freshbeam.tracking import filter as filtering
from freshbeam.tracking.alarm import Alarm, Finding, examine
from freshbeam.tracking.belief import Belief, Step
from freshbeam.tracking.filter import Cloud
from freshbeam.tracking.learning import Learner, Refit
from freshbeam.tracking.particles import CELL, UNIFORM, WEIGHT, predict
from freshbeam.tracking.site import Site, site_of
from freshbeam.tracking.survey import Survey, from_diary

log = logging.getLogger(__name__)

BREAK_SECONDS = 10.0  # a gap so long, and of so many slots, ends a pass
BREAK_SLOTS = 20
LOST = 5.0  # the surprise of a power, in nats, at which the beam counts as lost
CURIOSITY_DB = 0.1  # what a probe is worth of a beam near the best that is unknown here
NEARBY = 0.16  # of the codebook
FAR = 0.1  # the worth of any other, against that
WEAK = 2.0  # the same when the signal is weak, as on a side lobe
WARY = 4.0  # the same for every beam, when the site seems to have changed
ROUNDS = 20  # of messages between users and candidates

TYPES = (Belief, Step, Cloud, Finding, Refit)  # of what it asks to have saved


class Tracker(Estimator):
    """`sites` are far from each other, and GPS tells at which the user is.

    `detect` turns a sensor's pictures into a row of score, x and y per vehicle. With the
    `memories` that the sites were fitted to, it goes on learning.
    """

    tracks = True

    def __init__(
        self,
        spec: Spec,
        sites: Sequence[Site],
        detect: Encode,
        memories: Sequence[Survey | None] | None = None,
    ) -> None:
        if not any(Path(str(predict.stats.cache_path)).glob("particles.*.nbi")):
            log.info("Compiling the filter. That takes about ten seconds; the result is kept.")
        self.spec, self.sites, self.detect = spec, list(sites), detect
        self.hears = all(site.powers is not None for site in sites)
        self.alarms = [Alarm() for _ in sites]
        self.learners = [Learner(spec.sensors, memory) for memory in memories or ()]
        # Around any beam, with the codebook's ends taken for neighbours, as a Fourier one's are.
        apart = (np.arange(2 * spec.beams) / spec.beams + 0.5) % 1 - 0.5
        self._near = FAR + np.exp(-np.square(apart / NEARBY))
        self._beams = np.arange(spec.beams)
        self._lock = Lock()  # users on threads of their own share the alarms and the learners

    def encode(self, sensor: str, prepared: Array, rows: IntArray) -> Sequence[Array]:
        return self.detect(sensor, prepared, rows)

    def start(self, now: float, last: Belief | None, seed: int) -> Belief:
        site = self.sites[last.site.number if last else 0]
        cloud = last.cloud if last else None
        if last and cloud and last.site is not site:
            cloud = filtering.inherited(last.site, site, cloud)
        return beliefs.begin(site, filtering.start(site, now, seed, cloud), self.spec.slot)

    def predict(self, belief: Belief, now: float, slot: float) -> Belief:
        cloud, site = belief.cloud, self.sites[belief.site.number]
        if now - cloud.now > max(BREAK_SECONDS, BREAK_SLOTS * slot):
            return self.start(now, belief, 0)
        # A refitted site waits for the next pass, unless none seems to come.
        if belief.site is not site and now - cloud.began > 1.5 * belief.site.starts.longest:
            belief = beliefs.moved_to(belief, site, cloud.draw)
        return beliefs.advance(belief, now, slot)

    def update(self, belief: Belief, measurement: Measurement) -> Belief:
        if len(self.sites) > 1 and measurement.source == "gps":
            site = site_of(self.sites, measurement.value[:, 1:])
            if site.number != belief.site.number:
                belief = beliefs.moved_to(belief, site, belief.cloud.draw)
        return beliefs.correct(belief, measurement)[0]

    def share(self, users: list[Belief], measurement: Measurement) -> tuple[list[Belief], Array]:
        if not len(measurement.value):
            raise Rejected("no detection")
        corrected = [beliefs.correct(belief, measurement) for belief in users]
        odds = np.array([each for _, each in corrected]).reshape(len(users), len(measurement.value))
        if len(users) > 1:
            free = unclaimed(odds)
            values = [
                np.column_stack([measurement.value[:, 0] * f, measurement.value[:, 1:]])
                for f in free
            ]
            corrected = [
                beliefs.correct(belief, measurement._replace(value=value))
                for belief, value in zip(users, values, strict=True)
            ]
            odds = odds * free
        return [belief for belief, _ in corrected], odds / (1 + odds.sum(1, keepdims=True))

    def read(self, users: Sequence[Belief]) -> list[Prediction]:
        return [self._read(belief.site, belief.cloud) for belief in users]

    def _read(self, site: Site, cloud: Cloud) -> Prediction:
        """The beam of least expected loss comes first, and the others by their chance."""
        means, beams = filtering.average(site, cloud, site.beams.table), self.spec.beams
        levels, chances = means[:beams], means[beams:]
        best, ranking = int(levels.argmax()), (-chances).argsort(kind="stable").tolist()
        beam, count = cloud.dwell
        if count and cloud.now - cloud.heard < 1:
            # One beam's power cannot tell a move from a fade, so now and then the next is tried.
            best = int((levels - site.tuning.stir * count * (self._beams == beam)).argmax())
        if ranking[0] != best:
            ranking.remove(best)
            ranking.insert(0, best)
        if not self.hears:
            return Prediction(chances, ranking, 1 - float(chances[best]))
        curiosity = None
        unknown: Any = WARY if self.alarms[site.number].wary else WEAK * cloud.weakness
        if self.learners:
            unknown += filtering.average(site, cloud, site.beams.ignorance)
        if self.learners or unknown:
            near = self._near[beams - best : 2 * beams - best]
            # By lot, so that beams that are equally unknown take turns.
            curiosity = CURIOSITY_DB * unknown * near * UNIFORM[cloud.draw : cloud.draw + beams]
        risk, lost = -float(levels[best]), cloud.surprise > LOST
        return Prediction(chances, ranking, risk, levels, site.beams.when_best, curiosity, lost)

    def state(self, belief: Belief) -> FloatArray:
        """The chance of each cell of the site."""
        cells, weights = belief.cloud.particles[[CELL, WEIGHT]]
        return np.bincount(cells.astype(int), weights, belief.site.grid.shape.prod()) / 1.0

    def review(self, diary: Diary) -> None:
        """Hold the stretch against the site, and learn from it."""
        if all(each.beams is None for each in diary.measurements):
            return
        stretch = from_diary(diary, self.spec.beams)
        fixes = stretch.sightings.get("gps")
        site = site_of(self.sites, fixes.numbers if fixes else None)
        finding = examine(site, stretch, diary.begins_pass)
        with self._lock:
            alarm = self.alarms[site.number]
            alarm.note(finding)
            self.stale, self.stale_reason = alarm.ringing, alarm.reason
            if self.learners:
                self.learners[site.number].note(stretch, finding, alarm.ringing)

    def work(self) -> None:
        for number, learner in enumerate(self.learners):
            with self._lock:
                if site := learner.work(self.sites[number]):
                    self.sites[number], self.alarms[number] = site, Alarm()
                    self.stale, self.stale_reason = False, None

    def warm_up(self, learning: bool) -> None:
        if learning:
            import freshbeam.tracking.fitting  # noqa: F401
        site = self.sites[0]
        cloud = filtering.predict(site, filtering.start(site, 0.0, 0, None), 0.1, 0.1)
        filtering.average(site, cloud, site.beams.table)
        if self.hears:
            filtering.hear(site, cloud, np.zeros(1, int), np.zeros(1))
        filtering.warm_up(site, cloud)

    def compact(self, belief: Belief) -> Belief:
        later = (step._replace(cloud=None) for step in belief.steps[1:])
        return belief._replace(steps=(belief.steps[0], *later))

    def expand(self, saved: Belief) -> Belief:
        return beliefs.replay(saved)[0]

    def snapshot(self) -> dict[str, Any]:
        return {
            "sites": self.sites,
            "stale": (self.stale, self.stale_reason),
            "alarms": [vars(alarm) for alarm in self.alarms],
            "learners": [learner.snapshot() for learner in self.learners],
        }

    def resume(self, snapshot: dict[str, Any]) -> None:
        self.sites, (self.stale, self.stale_reason) = snapshot["sites"], snapshot["stale"]
        for alarm, state in zip(self.alarms, snapshot["alarms"], strict=True):
            vars(alarm).update(state)
        for learner, site, state in zip(
            self.learners, self.sites, snapshot["learners"], strict=False
        ):
            learner.resume(state, site)


def unclaimed(odds: FloatArray) -> FloatArray:
    """For each user and candidate, the chance f that no other user is that candidate.

    `odds` ψ (users, candidates) are each user's own, against being none. By belief propagation:

        μ[u, k] = ψ[u, k] / (1 + Σ_{j ≠ k} ψ[u, j] f[u, j]),   f[u, k] = 1 / (1 + Σ_{v ≠ u} μ[v, k])
    """
    odds, free = odds.clip(max=1e9), np.ones_like(odds)
    for _ in range(ROUNDS):
        weighted = odds * free
        claims = odds / (1 + weighted.sum(1, keepdims=True) - weighted)
        free = 1 / (1 + claims.sum(0) - claims)
    return free
