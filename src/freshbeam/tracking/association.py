"""Which of a training slot's candidates is the user? Nothing says so but the beams."""

import numpy as np

from freshbeam.conventions import NONE, FloatArray, IntArray
from freshbeam.tracking.grid import cells_at
from freshbeam.tracking.smoothing import blur, sum_by_cell
from freshbeam.tracking.steps import Steps
from freshbeam.tracking.survey import Sightings, Survey, clock

SHAPE = np.array([64, 16])
ROUNDS = 5
LOOK_BACK = 60  # candidates
RESTART = 10.0  # the cost, in log-likelihood, of a leap to another vehicle
SPEED = 0.6  # of a fast user, in spreads of the candidates per second
JITTER = 0.04  # in spreads


def follow_user(survey: Survey, seen: Sightings, places: FloatArray) -> Steps[Sightings]:
    """The user's sightings: at most one a slot, and none where all are of something else.

    They are the path through the candidates with the most evidence and the fewest leaps.
    """
    spread = 0.3 * np.linalg.norm(np.diff(np.percentile(places, [2, 98], axis=0), axis=0)) + 1e-9
    gains = 1 + (yield from _evidence(survey.strongest()[seen.slots], seen, places)).clip(-3, 2)
    places, times = places / spread, clock(seen.seconds, survey.passes[seen.slots])
    first_of_slot = np.searchsorted(seen.slots, seen.slots).tolist()
    totals, links, leader = np.zeros(len(gains)), np.full(len(gains), NONE), NONE
    for each, end in enumerate(first_of_slot):
        if each % 200 == 0:
            yield
        if end == each and each:  # a new slot, so the last one's candidates may lead on
            latest = first_of_slot[each - 1] + int(totals[first_of_slot[each - 1] : end].argmax())
            leader = latest if leader == NONE or totals[latest] > totals[leader] else leader
        before = slice(max(end - LOOK_BACK, 0), end)
        reach = SPEED * (times[each] - times[before]) + JITTER
        reached = totals[before] - np.square(places[before] - places[each]).sum(1) / reach**2
        totals[each], links[each] = max(totals[leader] - RESTART, 0), leader
        if end and reached.max() > totals[each]:
            totals[each], links[each] = reached.max(), before.start + reached.argmax()
        totals[each] += gains[each]
    path = [int(totals.argmax())]
    while links[path[-1]] != NONE:
        path.append(links[path[-1]])
    return seen.take(np.array(path[::-1]))


def _evidence(labels: IntArray, seen: Sightings, places: FloatArray) -> Steps[FloatArray]:
    """log p(beam | the candidate's place) / p(beam), with the user's looks, by EM.

    The user's place goes with the beam and another vehicle's does not. So the places that were
    taken while a beam was strongest pile up at one spot, and each round sharpens that.
    """
    known = labels != NONE
    low, high = np.percentile(places, [0.5, 99.5], axis=0)
    cells = cells_at(SHAPE, ((places - low) / (high - low + 1e-9) * SHAPE).T).astype(int)
    beams = np.unique(labels, return_inverse=True)[1]
    votes = np.eye(beams.max() + 1, dtype=np.float32)[beams] * known[:, None]
    shares = looks = seen.scores / np.bincount(seen.slots, seen.scores)[seen.slots]
    for _ in range(ROUNDS):
        yield
        counts = blur(sum_by_cell(cells, votes * shares[:, None], SHAPE), SHAPE, (1.5, 2))
        usual = (counts.sum(0) + 1e-6) / (counts.sum() + 1e-6)
        # Without the candidate's own vote, or each would confirm itself.
        here = (counts[cells, beams] - shares).clip(0) / usual[beams] + 1
        ratio = np.where(known, here / ((counts.sum(1)[cells] - shares).clip(0) + 1), 1)
        weights = looks * ratio
        shares = weights / (np.bincount(seen.slots, weights)[seen.slots] + 0.1)
    best = np.zeros(seen.slots[-1] + 1)
    np.maximum.at(best, seen.slots, seen.scores)
    return np.log(ratio * seen.scores / best[seen.slots])


def drop_spikes(seen: Sightings) -> Sightings:
    """Without single readings that are far from both of their neighbours."""
    if len(seen.slots) < 5:
        return seen
    numbers = np.nan_to_num(seen.numbers[:, :2])
    steps = np.linalg.norm(np.diff(numbers, axis=0), axis=1)
    across = np.linalg.norm(numbers[2:] - numbers[:-2], axis=1)
    spikes = np.minimum(steps[1:], steps[:-1]) > 3 * across + 3 * np.median(steps)
    return seen.take(np.r_[True, ~spikes, True])
