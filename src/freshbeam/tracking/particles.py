"""The filter's arithmetic, compiled by Numba. docs/tracker.md has the model.

A belief is a weighted sum of Gaussians with one covariance P, shaped (states, states). Their means
are columns of `particles`. With d axes, a state is d numbers of place, d of velocity against the
route's flow, and per sensor d of drift and d of wander. Every function works in place.

All kernels share this file, because Numba's cache notices an edit only in a function's own file.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.tracking import grid as cells
from freshbeam.tracking.grid import Grid
from freshbeam.tracking.site import Motion, PowerMap, Tuning

# The rows of `particles`. The state follows them.
WEIGHT, ROUTE, CELL, FADE, FLOOR, FADE_VARIANCE, COVARIANCE, FLOOR_VARIANCE, STATE = range(9)
DB = 10 / math.log(10)
UNKNOWN_FLOOR = 200.0  # dB²
GARBAGE = 1e-6  # per dB: the density of a reading that means nothing

# Random numbers are read from tables, from a place that the belief carries, so a belief that is
# copied, saved or replayed repeats itself. NumPy has frozen the stream of `RandomState`.
DRAWS = 2**14
NORMAL = np.random.RandomState(0).standard_normal(2 * DRAWS).astype(np.float32)
UNIFORM = np.random.RandomState(1).random_sample(2 * DRAWS)

OPTIONS: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}


def kernel(function: Any) -> Any:
    try:
        return njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # no folder can be written, so it is compiled at each start
        return njit(**OPTIONS)(function)


_coordinates, _cells_at = kernel(cells.coordinates), kernel(cells.cells_at)


class Factors(NamedTuple):
    root: FloatArray  # L, lower triangular, with L Lᵀ = H P Hᵀ + R
    gain: FloatArray  # G = L⁻¹ H P: a reading moves a mean by Gᵀ L⁻¹ (y − H x)


@kernel
def factor(covariance: FloatArray, reads: FloatArray, noise: FloatArray) -> Factors:
    """The Kalman update for a reading y = H x + e. `reads` is H, and `noise` the diagonal of R."""
    axes, states = reads.shape
    root, gain = np.zeros((axes, axes)), np.zeros((axes, states))
    for i in range(axes):
        for a in range(states):
            for b in range(states):
                gain[i, b] += reads[i, a] * covariance[a, b]
        for j in range(i):
            for b in range(states):
                root[i, j] += reads[i, b] * gain[j, b]
            for b in range(states):
                gain[i, b] -= root[i, j] * gain[j, b]
        variance = noise[i]
        for b in range(states):
            variance += reads[i, b] * gain[i, b]
        root[i, i] = math.sqrt(max(variance, 1e-12))
        for b in range(states):
            gain[i, b] /= root[i, i]
    return Factors(root, gain)


@kernel
def _correct(
    particles: FloatArray, covariance: FloatArray, gain: FloatArray, whitened: FloatArray
) -> None:
    """x ← x + Gᵀ ε for each particle's ε = L⁻¹ (y − H x), and P ← P − Gᵀ G."""
    for i in range(len(gain)):
        for a in range(len(covariance)):
            step, row, error = np.float32(gain[i, a]), particles[STATE + a], whitened[i]
            for n in range(len(row)):
                row[n] += step * error[n]
            for b in range(len(covariance)):
                covariance[a, b] -= gain[i, a] * gain[i, b]


@kernel
def _normalise(weights: FloatArray) -> None:
    total = 0.0
    for n in range(len(weights)):
        total += weights[n]
    scale = np.float32(1 / total)
    for n in range(len(weights)):
        weights[n] = max(weights[n] * scale, np.float32(1e-15))


@kernel
def locate(
    particles: FloatArray, covariance: FloatArray, grid: Grid, draw: int, settle: bool
) -> None:
    """Draw a place from each Gaussian, and note its cell.

    With `settle`, each is conditioned on its draw. That leaves the belief as it was, and lets a
    likelihood that is not Gaussian in the place weigh the particles.
    """
    axes, count = len(grid.axes), particles.shape[1]
    reads = np.zeros((axes, len(covariance)))
    for i in range(axes):
        reads[i, i] = 1
    root, gain = factor(covariance, reads, np.zeros(axes))
    deviates, places = np.empty((axes, count), np.float32), np.empty((axes, count), np.float32)
    for i in range(axes):
        for n in range(count):
            deviates[i, n] = NORMAL[np.uint64(draw + i * count + n)]
            places[i, n] = particles[STATE + i, n]
        for j in range(i + 1):
            for n in range(count):
                places[i, n] += np.float32(root[i, j]) * deviates[j, n]
    found = _cells_at(grid.shape, _coordinates(grid, places))
    for n in range(count):
        particles[CELL, n] = found[n]
    if settle:
        _correct(particles, covariance, gain, deviates)


@kernel
def _adopt(particles: FloatArray, n: int, visits: FloatArray, visit: int) -> None:
    """Give a particle the route, place and velocity of a training slot."""
    particles[ROUTE, n] = visits[visit, 0]
    for a in range(1, visits.shape[1]):
        particles[STATE + a - 1, n] = visits[visit, a]


@kernel
def predict(
    particles: FloatArray,
    covariance: FloatArray,
    seconds: float,
    announced: bool,
    motion: Motion,
    lifetimes: FloatArray,
    variances: FloatArray,
    grid: Grid,
    draw: int,
) -> None:
    """Move the belief on: dz = (flow(route, z) + w) dt + noise, and every other state decays.

    `lifetimes` and `variances` are each state's τ and stationary variance, so that over Δ it
    shrinks by exp(−Δ / τ). For the place, the variance is what it gains in a second. Where passes
    usually end, a particle loses weight if they are `announced`, and else begins the next one.
    """
    axes, count, states = motion.flow.shape[2] - 1, particles.shape[1], len(covariance)
    flow, step = motion.flow, np.float32(seconds)
    for n in range(count):
        route, cell = np.uint32(particles[ROUTE, n]), np.uint32(particles[CELL, n])
        for i in range(axes):
            particles[STATE + i, n] += flow[route, cell, i] * step
        ending = flow[route, cell, axes] * step
        if announced:
            particles[WEIGHT, n] /= np.float32(1) + ending
        elif UNIFORM[draw + n] < ending:
            starts = motion.succession[route]
            _adopt(particles, n, motion.visits, starts[int(UNIFORM[draw + n + 1] * len(starts))])
    _normalise(particles[WEIGHT])
    for a in range(states):
        row = particles[STATE + a]
        if a < axes:
            lifetime, velocity = lifetimes[axes + a], particles[STATE + axes + a]
            reach = np.float32(-lifetime * math.expm1(-seconds / lifetime))
            for n in range(count):
                row[n] += reach * velocity[n]
            for b in range(states):
                covariance[a, b] += reach * covariance[axes + a, b]
            for b in range(states):
                covariance[b, a] += reach * covariance[b, axes + a]
        else:
            kept = np.float32(math.exp(-seconds / lifetimes[a]))
            for n in range(count):
                row[n] *= kept
            for b in range(states):
                covariance[a, b] *= kept
                covariance[b, a] *= kept
    for a in range(axes, states):
        gained = -variances[a] * math.expm1(-2 * seconds / lifetimes[a])
        covariance[a, a] += gained
        if a < 2 * axes:
            i = a - axes
            covariance[a, i] += gained * seconds / 2
            covariance[i, a] += gained * seconds / 2
            covariance[i, i] += gained * seconds**2 / 3 + variances[i] * seconds
    locate(particles, covariance, grid, draw, count < 0)  # not a literal, or it compiles twice


@kernel
def average(particles: FloatArray, table: FloatArray, doubt: float) -> FloatArray:
    """Σ weight × table[cell]. The last row, the whole site's mean, has the share `doubt`."""
    total = np.empty(table.shape[1], np.float32)
    for b in range(len(total)):
        total[b] = doubt * table[-1, b]
    for n in range(particles.shape[1]):
        share, row = (
            particles[WEIGHT, n] * np.float32(1 - doubt),
            table[np.uint32(particles[CELL, n])],
        )
        for b in range(len(total)):
            total[b] += share * row[b]
    return total


@kernel
def branch(
    particles: FloatArray, seconds: float, motion: Motion, tuning: Tuning, draw: int
) -> FloatArray:
    """Resample, and let some particles do what a user seldom does in so many seconds.

    They are anywhere, or leap along their way, or stop or turn. Each kind has a fixed count of
    particles and the weight of its chance. The others are drawn in proportion to √weight, which
    keeps unlikely ones for the day when they are right.
    """
    axes, count = motion.flow.shape[2] - 1, particles.shape[1]
    regained = count - count // 64
    turns = regained - count // 32
    leaps = turns - count // 8
    kept = leaps - count // 16
    parents, born = np.empty(count, np.uint32), np.empty(particles.shape, np.float32)
    roots, total = np.empty(count, np.float32), 0.0
    for n in range(count):
        roots[n] = np.sqrt(particles[WEIGHT, n])
        total += roots[n]
    parent, reached = 0, np.float64(roots[0])
    for n in range(kept):
        while reached < (n + UNIFORM[draw]) * total / kept and parent < count - 1:
            parent += 1
            reached += roots[parent]
        parents[n] = parent
    for n in range(kept, count):
        parents[n] = parents[int(UNIFORM[draw + n] * kept)]
    for a in range(len(particles)):
        source, row = roots if a == WEIGHT else particles[a], born[a]
        for n in range(count):
            row[n] = source[parents[n]]
    for n in range(kept, leaps):
        _adopt(born, n, motion.visits, int(UNIFORM[draw + count + n] * len(motion.visits)))
    for n in range(leaps, turns):
        flow = motion.flow[int(born[ROUTE, n]), int(born[CELL, n])]
        ahead = (NORMAL[draw + n] + 0.5) * math.exp(tuning.leap_tail * NORMAL[draw + n + count])
        faster = tuning.speed_change * NORMAL[draw + n + 2 * count]
        for i in range(axes):
            velocity = flow[i] + born[STATE + axes + i, n]
            born[STATE + i, n] += velocity * tuning.leap_seconds * ahead
            born[STATE + axes + i, n] += velocity * faster
    routes = len(motion.flow)
    for n in range(turns, regained):
        born[ROUTE, n] = max(n % (2 * routes) - routes, 0)  # route 0 has no flow
        for i in range(axes):
            born[STATE + axes + i, n] = 0
    for n in range(regained, count):
        born[FLOOR_VARIANCE, n] = UNKNOWN_FLOOR
    borders, usual = (kept, leaps, turns, regained, count), 1.0
    rates = (tuning.anywhere_rate, tuning.leap_rate, tuning.turn_rate, tuning.regain_rate)
    for kind, rate in enumerate(rates):
        weights, chance = born[WEIGHT, borders[kind] : borders[kind + 1]], min(rate * seconds, 0.3)
        _normalise(weights)
        for n in range(len(weights)):
            weights[n] *= chance
        usual -= chance
    _normalise(born[WEIGHT, :kept])
    for n in range(kept):
        born[WEIGHT, n] *= usual
    return born


@kernel
def innovations(
    particles: FloatArray, places: FloatArray, reads: FloatArray, lead: float, motion: Motion
) -> FloatArray:
    """y − H x − lead × flow, shaped (candidates, axes, particles)."""
    axes, count = len(reads), particles.shape[1]
    errors = np.zeros((len(places), axes, count), np.float32)
    for i in range(axes):
        expected = np.zeros(count, np.float32)
        for n in range(count):
            expected[n] = lead * motion.flow[int(particles[ROUTE, n]), int(particles[CELL, n]), i]
        for a in range(reads.shape[1]):
            part, row = np.float32(reads[i, a]), particles[STATE + a]
            for n in range(count):
                expected[n] += part * row[n]
        for k in range(len(places)):
            for n in range(count):
                errors[k, i, n] = places[k, i] - expected[n]
    return errors


@kernel
def whiten(errors: FloatArray, root: FloatArray) -> tuple[FloatArray, FloatArray]:
    """ε = L⁻¹ e for each error, and its density N(e; 0, L Lᵀ), shaped (candidates, particles)."""
    candidates, axes, count = errors.shape
    whitened, density = np.empty(errors.shape, np.float32), np.empty((candidates, count))
    peak = 1.0
    for i in range(axes):
        peak /= math.sqrt(2 * math.pi) * root[i, i]
    for k in range(candidates):
        for n in range(count):
            squares = 0.0
            for i in range(axes):
                rest = np.float64(errors[k, i, n])
                for j in range(i):
                    rest -= root[i, j] * whitened[k, j, n]
                whitened[k, i, n] = rest / root[i, i]
                squares += whitened[k, i, n] ** 2
            density[k, n] = peak * math.exp(-squares / 2) if squares < 100 else 0
    return whitened, density


@kernel
def sense(
    particles: FloatArray,
    covariance: FloatArray,
    places: FloatArray,
    scores: FloatArray,
    reads: FloatArray,
    noise: FloatArray,
    lead: float,
    drift_row: int,
    shift: float,
    chances: tuple[float, float, float],
    motion: Motion,
    draw: int,
) -> FloatArray:
    """Correct the belief by a sensor's candidates, and return the odds of each against none.

    A candidate is the user, as expected; or the user, who has moved there; or the user, seen by a
    sensor that has shifted. Or none is the user. `chances` are the densities of a move and of a
    miss, and the chance of a shift.

    Each particle takes one explanation. One that takes no Gaussian reading is conditioned on a
    reading drawn from its own prediction, so that all still share one covariance.
    """
    moved, missed, shifted = chances
    axes, count, candidates = len(reads), particles.shape[1], len(places)
    root, gain = factor(covariance, reads, noise)
    wider = np.empty(axes)
    for i in range(axes):
        wider[i] = noise[i] + shift**2
    wide = factor(covariance, reads, wider).root
    errors = innovations(particles, places, reads, lead, motion)
    whitened, near = whiten(errors, root)
    far = whiten(errors, wide)[1]
    taken, roots = np.empty((axes, count), np.float32), np.empty(3 * candidates + 1)
    odds = np.zeros(candidates)
    for n in range(count):
        total = roots[-1] = math.sqrt(missed)
        for k in range(candidates):
            for kind, density in enumerate((near[k, n], moved, shifted * far[k, n])):
                roots[3 * k + kind] = math.sqrt(scores[k] * density)
                total += roots[3 * k + kind]
                odds[k] += particles[WEIGHT, n] * scores[k] * density / missed
        choice, left = len(roots) - 1, UNIFORM[draw + n] * total
        for each in range(len(roots)):
            choice = each if 0 <= left < roots[each] else choice
            left -= roots[each]
        particles[WEIGHT, n] *= roots[choice] * total
        k, kind = divmod(choice, 3)
        if kind == 1:  # it goes on as users there do
            nearest, least = 0, math.inf
            for trial in range(64):
                visit, distance = int(UNIFORM[draw + n + 1 + trial] * len(motion.visits)), 0.0
                for i in range(axes):
                    distance += (motion.visits[visit, 1 + i] - places[k, i]) ** 2
                if distance < least:
                    nearest, least = visit, distance
            for i in range(axes):
                errors[k, i, n] += particles[STATE + i, n]
            _adopt(particles, n, motion.visits, nearest)
        for i in range(axes):
            taken[i, n] = NORMAL[draw + i * count + n]
            if kind == 1:
                particles[STATE + i, n], taken[i, n] = errors[k, i, n], 0
            elif kind == 2:
                share = (shift / wide[i, i]) ** 2
                particles[STATE + drift_row + i, n] += share * errors[k, i, n]
                taken[i, n] = (1 - share) * whitened[k, i, n]
            elif k < candidates:
                taken[i, n] = whitened[k, i, n]
    _normalise(particles[WEIGHT])
    _correct(particles, covariance, gain, taken)
    return odds


@kernel
def hear(
    particles: FloatArray,
    beams: IntArray,
    levels: FloatArray,
    seconds: float,
    powers: PowerMap,
    tuning: Tuning,
    draw: int,
) -> tuple[float, float]:
    """Weigh settled particles by measured powers. Returns their log-likelihood, and the mean fade.

    In dB, level = floor + 10 log10(1 + exp(fade) × snr[beam, cell]) + Student's noise. Each
    particle follows its fade and the receiver's floor with an extended Kalman filter, over the
    `seconds` since the last powers. Or it takes the first reading for a sudden change of the fade.
    """
    weights, count = particles[WEIGHT], particles.shape[1]
    fades, floors, ff = particles[FADE], particles[FLOOR], particles[FADE_VARIANCE]
    fo, oo = particles[COVARIANCE], particles[FLOOR_VARIANCE]
    kept = np.float32(math.exp(-seconds / tuning.fade_seconds))
    gained = min(powers.fade_rate * seconds, powers.fade_variance)
    likelihoods, floor = np.empty(count), 0.0
    for n in range(count):
        fades[n], ff[n], fo[n] = kept * fades[n], kept**2 * ff[n] + gained, kept * fo[n]
        oo[n] += tuning.floor_rate * min(seconds, 10)
        likelihoods[n], floor = 1, floor + weights[n] * floors[n]
    excess = max(10 ** (min(levels[0] - floor, 100) / 10) - 1, 0.15)
    needed, wide = math.log(excess), powers.fade_variance + 0.5
    steepness = max(DB * excess / (1 + excess), 0.5)
    sudden = min(powers.jump_rate * seconds, 0.5) / steepness / math.sqrt(2 * math.pi * wide)
    for reading in range(len(beams)):
        level, table = levels[reading], powers.levels[beams[reading]]
        for n in range(count):
            cell = np.uint32(particles[CELL, n])
            log_snr, noise = table[cell, 0], table[cell, 1]
            snr = np.exp(log_snr + fades[n])
            slope, error = (
                DB * snr / (1 + snr),
                level - floors[n] - DB * np.log(np.float32(1) + snr),
            )
            with_fade, with_floor = slope * ff[n] + fo[n], slope * fo[n] + oo[n]
            variance = noise + max(slope * with_fade + with_floor, 0)
            tail = 1 + error**2 / variance / 5
            density, jump = 0.38 / (tail**3 * math.sqrt(variance)) + GARBAGE, 0.0
            if reading == 0 and level > floors[n] - 1 and oo[n] < 4:
                jump = sudden * np.exp(np.float32(-((needed - log_snr) ** 2) / wide / 2))
            likelihoods[n] = max(likelihoods[n] * (density + jump), 1e-280)
            if UNIFORM[draw + n] * (density + jump) < jump:
                fades[n], fo[n] = min(needed - log_snr, 5), -oo[n] / max(steepness, 2)
                ff[n] = (0.3 + oo[n]) / steepness**2
            else:
                precision = 1 / variance / max(tail / 2, 1)
                fades[n] = min(fades[n] + precision * with_fade * error, 5)
                floors[n] += precision * with_floor * error
                ff[n] -= precision * with_fade**2
                fo[n] -= precision * with_fade * with_floor
                oo[n] -= precision * with_floor**2
    evidence, most = 0.0, 0.0
    for n in range(count):
        evidence, most = evidence + weights[n] * likelihoods[n], max(most, likelihoods[n])
    for n in range(count):
        weights[n] *= likelihoods[n] / most
    _normalise(weights)
    fade = 0.0
    for n in range(count):
        fade += weights[n] * fades[n]
    return math.log(evidence), fade
