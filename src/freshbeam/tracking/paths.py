"""From a sensor's readings to places, and from those to the user's path through every slot."""

from itertools import combinations_with_replacement

import numpy as np

from freshbeam.conventions import BoolArray, FloatArray, IntArray
from freshbeam.sensing.sensors import Sensor
from freshbeam.tracking.site import Projection
from freshbeam.tracking.steps import Steps
from freshbeam.tracking.survey import Sightings, clock, runs

SPREAD = 12.0  # units of place in the spread of a sensor that has no metres
REACH = 2.0  # seconds from a sighting, up to which the place is taken to be known
FLATTEST = 0.85  # the most that a perspective may take off 1 + g × place, at the site's far end
NEAREST = 0.08  # to the vanishing point that a place may lie, against the usual place
ENDS = 1.0  # seconds of sightings that give the speed at a pass's ends


def on_ground(numbers: FloatArray, fan: float) -> FloatArray:
    """Points (x, y) in a picture of range against angle, `fan` radians wide, as seen from above.

    There a straight drive is straight. Without a fan, the numbers stay as they are.
    """
    if not fan:
        return numbers
    angles, ranges = (numbers[:, 0] - 0.5) * fan, 1 - numbers[:, 1]
    return np.column_stack([ranges * np.sin(angles), ranges * np.cos(angles)])


def project(projection: Projection, numbers: FloatArray) -> FloatArray:
    """The places (n, axes) of readings (n, numbers). A number that is lacking is taken as usual."""
    origin, linear, perspective, cubic, fan = projection
    numbers = on_ground(numbers, fan)
    given = min(numbers.shape[1], len(origin))
    offsets = numbers[:, :given] - origin[:given]
    places = np.where(offsets == offsets, offsets, 0) @ linear[:given]
    if perspective:
        places /= np.maximum(1 + perspective * places[:, :1], NEAREST)
    return places if cubic is None else _monomials(places) @ cubic


def _monomials(places: FloatArray) -> FloatArray:
    """Up to cubes of the first coordinate, along the traffic, times the others."""
    along, *others = (places / SPREAD).clip(-4, 4).T
    powers = [along**k for k in range(4)]
    pairs = [a * b for a, b in combinations_with_replacement(others, 2)]
    return np.column_stack([*powers, *(p * other for p in powers[:2] for other in others), *pairs])


def own_space(seen: Sightings, sensor: Sensor, labels: IntArray, passes: IntArray) -> Projection:
    """Two or three axes for a sensor's numbers, of which the first lies along the traffic."""
    numbers = on_ground(seen.numbers, sensor.fan)
    metres = sensor.metres(np.median(numbers, axis=0))
    numbers = numbers[:, np.isnan(numbers).mean(0) < 0.5]  # a height that few fixes have
    origin = np.nanmedian(numbers, axis=0)
    offsets = np.nan_to_num(numbers - origin)
    if metres is not None:
        linear = np.diag(metres[: len(origin)])
        linear = linear[:, :2] if (offsets @ linear)[:, 2:].std(0).sum() < 0.5 else linear
    else:
        linear = np.eye(len(origin), max(len(origin), 2))
        if len(origin) > 3:
            linear = _discriminants(offsets, labels)
        linear = linear * SPREAD / (np.sqrt((offsets @ linear).var(0).sum()) or 1)
    steps = np.diff(offsets @ linear[:, :2], axis=0)[np.diff(passes) == 0]
    turn = np.linalg.eigh(steps.T @ steps)[1][:, ::-1]
    # With signs that a refit of the site would choose too.
    linear[:, :2] = linear[:, :2] @ (turn * np.sign(turn[abs(turn).argmax(0), [0, 1]]))
    projection = Projection(origin, linear, fan=sensor.fan)
    pictured = sensor.sees_street and not sensor.fan
    return _flattened(projection, seen, passes) if pictured else projection


def _flattened(projection: Projection, seen: Sightings, passes: IntArray) -> Projection:
    """With the perspective under which users keep their speed best, as they do on the ground."""
    along, times = project(projection, seen.numbers)[:, 0], clock(seen.seconds, passes)
    after = np.searchsorted(times, times + ENDS / 2).clip(max=len(times) - 1)
    pairs = np.flatnonzero((passes[after] == passes) & (times[after] > times))
    low, high = np.percentile(along, [2, 98])
    if len(pairs) < 50 or not low < 0 < high:
        return projection
    groups = np.unique(passes[pairs], return_inverse=True)[1]

    def unsteadiness(perspective: float) -> float:
        flat = along / np.maximum(1 + perspective * along, NEAREST)
        speeds = abs(flat[after] - flat)[pairs] / (times[after] - times)[pairs]
        logs = np.log(speeds + 0.1 * np.median(speeds) + 1e-9)
        return float(abs(logs - (np.bincount(groups, logs) / np.bincount(groups))[groups]).mean())

    shares = np.linspace(0.1, FLATTEST, 9)
    best = min([*(-shares / low), *(-shares / high)], key=unsteadiness)
    if unsteadiness(best) > 0.8 * unsteadiness(0):
        return projection
    places = project(projection._replace(perspective=best), seen.numbers)
    scale = SPREAD / np.sqrt(places.clip(*np.percentile(places, [1, 99], axis=0)).var(0).sum())
    return Projection(projection.origin, projection.linear * scale, float(best / scale))


def _discriminants(offsets: FloatArray, labels: IntArray) -> FloatArray:
    """The two mixtures of many numbers that tell the beams apart best (Fisher's)."""
    centred = offsets - offsets.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    whitening = axes / np.sqrt(variances.clip(0) + 0.1 * variances.mean() + 1e-12)
    members = labels == np.unique(labels)[:, None]
    sums = members @ centred @ whitening / np.sqrt(members.sum(1, keepdims=True))
    return whitening @ np.linalg.eigh(sums.T @ sums)[1][:, :-3:-1]


def onto(projection: Projection, numbers: FloatArray, places: FloatArray) -> Projection:
    """Another sensor's projection, bent by least squares so that its readings give these places."""
    terms = _monomials(project(projection, numbers))
    weights = np.ones((len(terms), 1))
    for _ in range(4):  # each time with less weight on wrong readings
        normal = terms.T @ (weights * terms) + 1e-3 * np.eye(terms.shape[1])
        cubic = np.linalg.solve(normal, terms.T @ (weights * places))
        misses = np.square(terms @ cubic - places).sum(1, keepdims=True)
        weights = 1 / (1 + misses / (4 * np.median(misses) + 1e-9))
    return projection._replace(cubic=cubic)


def interpolate(times: FloatArray, known: FloatArray, values: FloatArray) -> FloatArray:
    return np.column_stack([np.interp(times, known, each) for each in values.T])


def path_through(
    seconds: FloatArray, passes: IntArray, slots: IntArray, captured: FloatArray, places: FloatArray
) -> Steps[tuple[FloatArray, BoolArray]]:
    """The place in every slot, from those captured; and the slots that are near enough to one."""
    path, known = np.zeros((len(seconds), places.shape[1])), np.zeros(len(seconds), bool)
    for number, run in enumerate(runs(passes)):
        if number % 20 == 0:
            yield
        own = slice(*np.searchsorted(slots, [run.start, run.stop]))
        times, seen, now = captured[own], places[own], seconds[run]
        if len(times) < 2 or times[-1] <= times[0]:
            continue
        span = min(ENDS, times[-1] - times[0])
        inner = interpolate(np.array([times[0] + span, times[-1] - span]), times, seen)
        ends = seen[[0, -1]] + (seen[[0, -1]] - inner) * REACH / span
        times = np.concatenate([times[:1] - REACH, times, times[-1:] + REACH])
        path[run] = interpolate(now, times, np.concatenate([ends[:1], seen, ends[1:]]))
        known[run] = np.searchsorted(times[1:-1], now - REACH) < np.searchsorted(
            times[1:-1], now + REACH
        )
    return path, known


def velocities(
    path: FloatArray, seconds: FloatArray, passes: IntArray, span: float = 0.25
) -> FloatArray:
    """Per second, over `span` seconds before and after each slot, so far as its pass goes."""
    times = clock(seconds, passes)
    first, last = (_within_pass(times + each, times, passes) for each in (-span, span))
    moved = interpolate(last, times, path) - interpolate(first, times, path)
    return moved / np.maximum(last - first, 1e-6)[:, None]


def later(path: FloatArray, seconds: FloatArray, passes: IntArray, by: float) -> FloatArray:
    """The place so many seconds after each slot. Past its ends, a pass goes straight on."""
    times = clock(seconds, passes)
    inside = _within_pass(times + by, times, passes)
    beyond = (times + by - inside)[:, None] * velocities(path, seconds, passes, ENDS)
    return interpolate(inside, times, path) + beyond


def _within_pass(wanted: FloatArray, times: FloatArray, passes: IntArray) -> FloatArray:
    first, after = (np.searchsorted(passes, passes, side) for side in ("left", "right"))
    return wanted.clip(times[first], times[after - 1])
