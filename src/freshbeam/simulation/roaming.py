"""Free motion: a user who goes from one random waypoint to the next, and sometimes waits."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.simulation.traffic import SLOT_SECONDS, START

WAITS = 0.25  # the share of waypoints at which the user stays for a while


@dataclass(frozen=True)
class Space:
    """A box in metres from the base station, and how its user moves."""

    low: tuple[float, float, float]
    high: tuple[float, float, float]
    speeds: tuple[float, float]  # metres a second
    turn_seconds: float  # over which the velocity changes
    pass_slots: tuple[int, int]


AIRSPACE = Space((-35, 20, 10), (35, 60, 50), (3, 10), 1.0, (150, 400))
ROOM = Space(
    (-3, -2.5, -2), (3, 2.5, -2), (0.5, 1.4), 0.4, (100, 250)
)  # under the ceiling's middle


def roam(
    space: Space, slots: int, rng: np.random.Generator
) -> tuple[FloatArray, IntArray, FloatArray]:
    """Each slot's time, pass and place (x, y, z)."""
    passes: list[IntArray] = []
    seconds, places = [], []
    clock, total = START, 0
    while total < slots:
        time = np.arange(rng.integers(*space.pass_slots))[: slots - total] * SLOT_SECONDS
        places.append(_path(space, time, rng))
        passes.append(np.full(len(time), len(passes) + 1))
        seconds.append(clock + time)
        clock += time[-1] + round(rng.uniform(20, 60), 1)
        total += len(time)
    return np.concatenate(seconds), np.concatenate(passes), np.concatenate(places)


def _path(space: Space, time: FloatArray, rng: np.random.Generator) -> FloatArray:
    arrivals, waypoints = [0.0], [rng.uniform(space.low, space.high)]
    while arrivals[-1] <= time[-1]:
        if rng.random() < WAITS:
            goal, takes = waypoints[-1], rng.uniform(1, 3)
        else:
            goal = rng.uniform(space.low, space.high)
            takes = float(np.linalg.norm(goal - waypoints[-1])) / rng.uniform(*space.speeds)
        arrivals.append(arrivals[-1] + takes)
        waypoints.append(goal)
    legs = np.column_stack([np.interp(time, arrivals, axis) for axis in np.transpose(waypoints)])
    return gaussian_filter1d(legs, space.turn_seconds / SLOT_SECONDS, axis=0, mode="nearest")
