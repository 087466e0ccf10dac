"""Learning in service: remember what is measured, refit the site in small steps, and try it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from freshbeam.conventions import IntArray
from freshbeam.core.estimator import Measurement
from freshbeam.sensing.sensors import Sensor
from freshbeam.tracking import filter as filtering
from freshbeam.tracking.alarm import MISFIT, WARY, Finding, examine
from freshbeam.tracking.belief import apply
from freshbeam.tracking.site import Site
from freshbeam.tracking.steps import Steps
from freshbeam.tracking.survey import Survey, TooLittle, capacity, join
from freshbeam.tracking.turning import renumbered_site, renumbered_survey, renumberings

GROWTH = 0.15  # of what is remembered, which must be new for a refit
TRIAL_SLOTS = 40  # the least that a refit is tried on
MARGIN = 0.1  # nats a reading by which a site must be better, to replace one that has changed
SHORTEST = 10  # slots of a stretch that is worth keeping


class Refit(NamedTuple):
    """What a refit under way works with."""

    known: list[Survey]  # to fit to; none, if the beams are only to be numbered anew
    trial: list[Survey]  # to try the result on
    changed: bool  # the site has, and what went before is of another
    turn: int


class Learner:
    """One site's memory. It has the slots of the training, and the newest of those in service."""

    def __init__(self, sensors: Mapping[str, Sensor], trained: Survey | None) -> None:
        self.sensors = sensors
        self.trained = trained
        self.recent: list[Survey] = []
        self.odd: list[Survey] = []  # the latest stretches, if they did not fit
        self.fresh = 0  # slots since the last refit began
        self.changed = False  # the site has, so that only the odd stretches tell of it
        self.turn: int | None = None  # of the array, if that is yet to be tried
        self.refit: Refit | None = None
        self.done = 0
        self._steps: Steps[Site | None] | None = None

    def note(self, stretch: Survey, finding: Finding | None, stale: bool) -> None:
        """Remember a stretch. One that did not fit is set aside, for it may be a passing fault."""
        if len(stretch.seconds) < SHORTEST:
            return
        self.changed, self.fresh = stale, self.fresh + len(stretch.seconds)
        if stale or (finding is not None and finding.misfit >= MISFIT):
            self.odd, self.turn = _newest([*self.odd, stretch]), finding and finding.turn
        else:
            self.recent, self.odd = _newest([*self.recent, stretch]), []

    def work(self, site: Site) -> Site | None:
        """Take a step. Returns a better site, when there is one."""
        if self.refit is None and (not self.fresh or not self._begin()):
            return None
        self._steps = self._steps or self._improve(site)
        self.done += 1
        try:
            return next(self._steps)
        except StopIteration as stop:
            self.refit, self.done, self._steps = None, 0, None
            return stop.value

    def _begin(self) -> bool:
        stretches = self.odd if self.changed else self.recent
        held = np.searchsorted(np.cumsum([_slots([s]) for s in stretches[::-1]]), TRIAL_SLOTS) + 1
        if self.changed and self.turn is not None:
            self.refit, self.turn = Refit([], stretches[-2 * held :], True, self.turn), None
            return True
        older = [] if self.changed or self.trained is None else [self.trained]
        known = [*older, *stretches[:-held]]
        if len(stretches) <= held or self.fresh < GROWTH * _slots(known):
            return False
        self.refit, self.fresh = Refit(known, stretches[-held:], self.changed, 0), 0
        return True

    def _improve(self, site: Site) -> Steps[Site | None]:
        """The best of the new sites, if it predicts the newest powers better than this one."""
        from freshbeam.tracking.fitting import fit_site

        assert self.refit is not None
        known, trial, changed, turn = self.refit
        options: list[tuple[Site, IntArray | None]] = []
        if known:
            survey = join(known)
            yield
            with suppress(TooLittle):
                fitted = yield from fit_site(survey, self.sensors, site.starts.succession)
                options.append((fitted._replace(number=site.number), None))
        else:
            formers = renumberings(len(site.beams.when_best), turn)
            options += [(renumbered_site(site, former), former) for former in formers]
        least, best = (yield from surprise(site, trial)) - MARGIN * changed, None
        for option, former in options:
            its = (yield from surprise(option, trial)) if option.powers else math.inf
            # A beam that is wrongly believed in gets measured, and one wrongly given up does not.
            its += MARGIN * (former is not None and len(set(former.tolist())) < len(former))
            if its < least:
                least, best = its, (option, former)
        if best is None:
            return None
        # Against a burst of bad readings, any site is as good as another.
        findings = (examine(best[0], stretch, False) for stretch in trial)
        misfits = [finding.misfit for finding in findings if finding]
        if sum(misfits) > WARY * len(misfits):
            return None
        if changed:
            self._move_on(best[1])
        return best[0]

    def _move_on(self, former: IntArray | None) -> None:
        """Forget the site as it was; or, if only its beams have other ids, renumber the memory."""
        before = [] if former is None else [self.trained, *self.recent]
        kept = [renumbered_survey(each, former) for each in before if each and former is not None]
        self.trained = join(kept).newest() if kept else None
        self.recent, self.odd, self.changed, self.turn = self.odd, [], False, None

    def snapshot(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("sensors", "_steps")}

    def resume(self, snapshot: dict[str, Any], site: Site) -> None:
        """A refit that was under way is taken again to where it was."""
        vars(self).update(snapshot)
        if self.refit is not None:
            self._steps = self._improve(site)
            for _ in range(self.done):
                next(self._steps)


def _slots(stretches: list[Survey]) -> int:
    return sum(len(each.seconds) for each in stretches)


def _newest(stretches: list[Survey]) -> list[Survey]:
    while len(stretches) > 3 and _slots(stretches) > capacity(stretches[0].levels.shape[1]):
        stretches = stretches[1:]
    return stretches


def surprise(site: Site, stretches: list[Survey]) -> Steps[float]:
    """The mean −log p of these stretches' powers, as the filter predicts each from those before."""
    total, count, cloud = 0.0, 0, None
    for stretch in stretches:
        times = stretch.seconds.tolist()
        slot = float(np.median(np.diff(times)))
        cloud = filtering.start(site, times[0], 0, cloud, anywhere=True)
        for number, (now, levels) in enumerate(zip(times, stretch.levels, strict=True)):
            if number % 30 == 0:
                yield
            cloud = filtering.predict(site, cloud, now, slot)
            for name, seen in stretch.sightings.items():
                if (here := seen.slots == number).any():
                    value = np.column_stack([seen.scores[here], seen.numbers[here]])
                    cloud, _ = apply(site, cloud, Measurement(name, now, value))
            if len(beams := np.flatnonzero(~np.isnan(levels))):
                cloud = filtering.hear(site, cloud, beams, levels[beams].astype(float))
                total, count = total + cloud.surprise * len(beams), count + len(beams)
    return total / max(count, 1)
