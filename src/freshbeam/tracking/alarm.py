"""Do the measurements still fit the site?

A stretch of slots is held against the map without the filter, which would explain a change away.
Its misfit is the loss that the map expects, at the sensor's own place, of the beam that the radio
found strongest, as a share of a random beam's loss: near 0 if they agree, and near 1 if not.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from freshbeam.conventions import NONE, BoolArray, FloatArray, IntArray
from freshbeam.tracking import paths
from freshbeam.tracking.grid import cells_of
from freshbeam.tracking.site import Site
from freshbeam.tracking.steps import finish
from freshbeam.tracking.survey import Survey

MISFIT = 0.6  # of a stretch that does not fit
SURE = 0.75  # their mean, for the alarm to ring
FIT = 0.35  # of one that does
WARY = 0.45
LEAST_SLOTS = 10
SHIFTS = np.linspace(-0.4, 0.4, 25)  # of the site's length and of the codebook, to try
ARRAY, CODEBOOK = "the array has turned", "the radio has another codebook"
RADIO_REASONS = (ARRAY, CODEBOOK, None)


class Finding(NamedTuple):
    misfit: float  # of the sensor that fits worst
    reason: str | None  # what would explain it
    turn: int = 0  # beams by which the array would have turned, if it was that


def examine(site: Site, stretch: Survey, begins_pass: bool) -> Finding | None:
    """None if the stretch cannot tell: it needs a sensor and the radio in the same slots."""
    beams, weights, findings = stretch.strongest(1), _strengths(stretch), {}
    for name in stretch.sightings.keys() & site.sensors.keys():
        places, known = _path(site, stretch, name)
        if (usable := known & (beams != NONE)).sum() >= LEAST_SLOTS:
            start = places[0] if begins_pass and known[0] else None
            findings[name] = _explain(
                site, name, places[usable], beams[usable], weights[usable], start
            )
    if not findings:
        return None
    worst = max(sorted(findings), key=lambda name: findings[name].misfit)
    if min(each.misfit for each in findings.values()) < FIT:  # another sensor agrees with the radio
        return findings[worst]._replace(reason=_shifted(worst))
    return findings[worst]


def _strengths(stretch: Survey) -> FloatArray:
    """How strong each slot's best power is among the nearby slots'. A side lobe counts little."""
    peaks = np.fmax.reduce(stretch.levels, 1, initial=-1e3)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(peaks, 5, "edge"), 11).max(1)
    return 10 ** np.maximum((peaks - around) / 3, -6)


def _shifted(sensor: str) -> str:
    return f"the sensor {sensor} has shifted"


def _path(site: Site, stretch: Survey, name: str) -> tuple[FloatArray, BoolArray]:
    """Where the sensor puts the user, by the reports in which one candidate stands out."""
    seen, sensor = stretch.sightings[name], site.sensors[name]
    seen = seen.take(seen.scores > 0.6 * np.bincount(seen.slots, seen.scores)[seen.slots])
    sighted = (
        seen.slots,
        seen.seconds + sensor.lead,
        paths.project(sensor.projection, seen.numbers),
    )
    return finish(paths.path_through(stretch.seconds, stretch.passes, *sighted))


def _explain(
    site: Site,
    name: str,
    places: FloatArray,
    beams: IntArray,
    weights: FloatArray,
    start: FloatArray | None,
) -> Finding:
    count = len(site.beams.when_best)

    def misfit(shift: float = 0, turn: int = 0) -> float:
        """If the sensor is off by so much along the traffic, or the array by so many beams."""
        there = site.beams.table[cells_of(site.grid, places - shift * along), :count]
        best, found = there.max(1).mean(), there[np.arange(len(beams)), (beams - turn) % count]
        return float((best - np.average(found, weights=weights)) / (best - there.mean() + 1e-9))

    along = np.eye(places.shape[1])[0]
    if (found := misfit()) < MISFIT:
        return Finding(found, None)
    shifted, shift = min((misfit(shift=s), s) for s in (SHIFTS * site.extent[0]).tolist())
    turned, turn = min(
        (misfit(turn=t), t) for t in set((SHIFTS * count).round().astype(int).tolist())
    )
    if min(shifted, turned) > MISFIT:
        return Finding(found, CODEBOOK, turn)
    if start is None or len(site.motion.flow) == 1:
        return Finding(found, None, turn)
    # Passes begin where they always have. Does the sensor say so as it is, or only if shifted?
    firsts = site.motion.visits[site.starts.visits, 1 : 1 + len(start)]
    as_it_is, if_shifted = (
        np.quantile(np.linalg.norm(firsts - start + each * along, axis=1), 0.2)
        for each in (0, shift)
    )
    return Finding(found, ARRAY if as_it_is < if_shifted else _shifted(name), turn)


def _alike(one: Finding, other: Finding) -> bool:
    """Whether one change explains both. A receiver's bad spells differ from pass to pass."""
    if one.reason == other.reason and one.reason not in (ARRAY, None):
        return True
    return CODEBOOK not in (one.reason, other.reason) and abs(one.turn - other.turn) <= 1


class Alarm:
    """It rings when so many of the last stretches do not fit in like manner; until as many do.

    It takes one more to blame a sensor, whose drift the filter follows, and two if they differ.
    """

    def __init__(self, stretches: int = 2) -> None:
        self.stretches = stretches
        self.findings: deque[Finding] = deque(maxlen=stretches + 2)
        self.reasons: deque[str | None] = deque(maxlen=7)
        self.ringing = False
        self.wary = False  # the radio may have changed, so probes are spent on finding out

    def note(self, finding: Finding | None) -> None:
        if finding is None:
            return
        self.findings.append(finding)
        findings, misfits = [*self.findings], [each.misfit for each in self.findings]
        if finding.misfit >= MISFIT:
            self.reasons.append(finding.reason)
            unfit = [each for each in findings if each.misfit >= MISFIT]
            alike = [each for each in unfit if _alike(each, finding)]
            needed = self.stretches + all(each.reason not in RADIO_REASONS for each in alike)
            sure = len(alike) >= needed and sum(each.misfit for each in alike) >= needed * SURE
            self.ringing |= sure or len(unfit) >= self.stretches + 2
        elif max(misfits[-self.stretches :]) < WARY:
            self.ringing = False
            self.reasons.clear()
        self.wary = self.reason in RADIO_REASONS if self.ringing else max(misfits[-2:]) > WARY

    @property
    def reason(self) -> str | None:
        """That of most of the stretches that did not fit."""
        likeliest = max(self.reasons, key=self.reasons.count, default=None)
        return (
            likeliest
            if self.ringing and 2 * self.reasons.count(likeliest) > len(self.reasons)
            else None
        )
