"""Who is where on a two-way street. Metres: x along it, y from the base station across it."""

from dataclasses import dataclass, replace

import numpy as np

from freshbeam.conventions import FloatArray, IntArray

SLOT_SECONDS = 0.1
START = 10 * 3600.0  # the first slot's time of day
REACH = 19.0  # a pass runs from −REACH to REACH, or back
ROAD = 28.0  # a car farther along than this is out of the camera's view
LANES = {1: 16.0, -1: 20.0}  # by heading
CAR = (4.6, 1.6, 1.8)  # length, height and width
GAP = 6.0  # the least distance from a car's middle to the next one's
SPEEDS = (4.5, 8.5)
ONCOMING = 2  # the most cars of other colours in view
RED = 0.0  # the hue of a user's car
X, Y, HEADING, SPEED, HUE = range(5)  # what is known of a vehicle

Drive = tuple[IntArray, FloatArray]  # a car's slots, and its state in each


@dataclass
class Traffic:
    """Every vehicle in each slot, and a row for each user in each slot."""

    seconds: FloatArray  # (slots,)
    vehicles: FloatArray  # (slots, most at once, 5); NaN where there is none
    slots: IntArray  # (rows,)
    passes: IntArray  # (rows,), from 1
    user: FloatArray  # (rows, 5): the row's own vehicle

    def at(self, slot: int) -> FloatArray:
        return self.vehicles[slot][~np.isnan(self.vehicles[slot, :, X])]


def drive(slots: int, rng: np.random.Generator) -> Traffic:
    """One user, pass after pass, who meets oncoming cars of other colours."""
    passes: list[IntArray] = []
    seconds, vehicles = [], []
    clock, total = START, 0
    while total < slots:
        heading = int(rng.choice([1, -1]))
        speed = _speeds(rng)
        along = np.cumsum(speed * SLOT_SECONDS) + rng.uniform(-1, 1)
        x = heading * (along[along < 2 * REACH] - REACH)[: slots - total]
        time = np.arange(len(x)) * SLOT_SECONDS
        user = _vehicle(x, LANES[heading] + rng.normal(0, 0.3), heading, speed[: len(x)], RED)
        others = [_oncoming(time, -heading, rng) for _ in range(ONCOMING)]
        vehicles.append(np.stack([user, *others], 1))
        passes.append(np.full(len(x), len(passes) + 1))
        seconds.append(clock + time)
        clock += time[-1] + round(rng.uniform(20, 60), 1)
        total += len(x)
    cars = np.concatenate(vehicles)
    rows = np.arange(slots)
    return Traffic(np.concatenate(seconds), cars, rows, np.concatenate(passes), cars[:, 0])


def with_lookalikes(traffic: Traffic, count: int, rng: np.random.Generator) -> Traffic:
    """One user's traffic with about `count` more red cars, less any that would hit the user."""
    found = []
    for rows in np.split(traffic.slots, np.flatnonzero(np.diff(traffic.passes)) + 1):
        for slots, car in _flow(len(rows), count, rng):
            user = traffic.user[rows[slots]]
            close = (np.abs(car[:, X] - user[:, X]) < CAR[0]) & (
                car[:, HEADING] == user[:, HEADING]
            )
            if not close.any():
                found.append((rows[slots], car))
    others = _by_slot(found, len(traffic.seconds))
    return replace(traffic, vehicles=np.concatenate([traffic.vehicles, others], 1))


def crowd(slots: int, users: int, others: int, rng: np.random.Generator) -> Traffic:
    """An unbroken flow of red cars. About `users` at a time are attached, for one pass each."""
    cars = sorted(_flow(slots, users + others, rng), key=lambda car: car[0][0])
    attached: list[tuple[IntArray, IntArray, FloatArray]] = []
    for seen, car in cars:
        near = np.abs(car[:, X]) < REACH
        if near.any() and (rng.random() < users / (users + others) or not attached):
            attached.append((seen[near], np.full(near.sum(), len(attached) + 1), car[near]))
    if not attached:  # a few slots of a quiet street
        return crowd(slots, users, others, rng)
    seen, passes, user = map(np.concatenate, zip(*attached, strict=True))
    order = np.argsort(seen, kind="stable")
    seconds = START + np.arange(slots) * SLOT_SECONDS
    return Traffic(seconds, _by_slot(cars, slots), seen[order], passes[order], user[order])


def _vehicle(x: FloatArray, *others: FloatArray | float) -> FloatArray:
    return np.column_stack(np.broadcast_arrays(x, *others))


def _speeds(rng: np.random.Generator) -> FloatArray:
    """Metres a second in each slot of a drive, wandering around what the driver chose."""
    time = np.arange(300) * SLOT_SECONDS
    sway = 0.2 * np.sin(time * rng.uniform(0.4, 1.2) + rng.uniform(0, 2 * np.pi))
    return rng.uniform(*SPEEDS) * (1 + sway)


def _oncoming(time: FloatArray, heading: int, rng: np.random.Generator) -> FloatArray:
    """A car of another colour, in half of the passes."""
    speed = rng.uniform(5, 12)
    x = heading * (speed * time - rng.uniform(0, 60))
    car = _vehicle(x, LANES[heading], heading, speed, rng.uniform(0.15, 0.85))
    return car if rng.random() < 0.5 else car * np.nan


def _flow(slots: int, count: int, rng: np.random.Generator) -> list[Drive]:
    """Drives in both lanes, with about `count` within reach at a time.

    Nobody overtakes: along[t] = min(along[t − 1] + step[t], leader[t] − gap).
    """
    spacing = 1.1 * 4 * REACH / count  # at entry; queues then close up behind slow cars
    gap = min(GAP, 0.8 * spacing)  # a street that is too full packs closer
    cars: list[Drive] = []
    for heading, lane in LANES.items():
        start, leader = -300, np.empty(0)  # the street has filled before the first slot
        while start < slots:
            along = np.cumsum(_speeds(rng) * SLOT_SECONDS)
            room = np.pad(leader, (0, len(along) - len(leader)), constant_values=np.inf) - gap
            along += np.minimum.accumulate(np.minimum(room - along, 0))
            seen = start + np.arange(len(along))
            speed = np.gradient(along) / SLOT_SECONDS
            car = _vehicle(heading * (along - ROAD), lane + rng.normal(0, 0.3), heading, speed, RED)
            shown = (seen >= 0) & (seen < slots) & (along < 2 * ROAD)
            if shown.any():
                cars.append((seen[shown], car[shown]))
            slack = rng.exponential(spacing - gap) / (speed.mean() * SLOT_SECONDS)
            wait = int(np.searchsorted(along, gap)) + round(slack)
            # A leader that has left the picture holds nobody up.
            start, leader = start + max(wait, 1), along[along < 2 * ROAD + gap][max(wait, 1) :]
    return cars


def _by_slot(cars: list[Drive], slots: int) -> FloatArray:
    """The cars' states as (slots, most at once, 5)."""
    counts = np.zeros(slots, int)
    places = []
    for seen, _ in cars:
        places.append(counts[seen])
        counts[seen] += 1
    vehicles = np.full((slots, counts.max(), 5), np.nan)
    for (seen, car), place in zip(cars, places, strict=True):
        vehicles[seen, place] = car
    return vehicles
