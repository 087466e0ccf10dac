"""Who is where on a two-way street. Metres: x along it, y from the base station across it."""

from dataclasses import dataclass

import numpy as np

from freshbeam.conventions import FloatArray, IntArray

SLOT_SECONDS = 0.1
REACH = 19.0  # a pass runs from −REACH to REACH, or back
LANES = {1: 16.0, -1: 20.0}  # by heading
OTHERS = 2  # the most other cars in view


@dataclass
class Traffic:
    passes: IntArray
    seconds: FloatArray
    user: FloatArray  # (slots, 3): x, y and heading
    others: FloatArray  # (slots, OTHERS, 4): those three and a hue; NaN where there is none


def drive(slots: int, rng: np.random.Generator) -> Traffic:
    passes: list[IntArray] = []
    seconds, users, others = [], [], []
    clock, total = 10 * 3600.0, 0
    while total < slots:
        heading = int(rng.choice([1, -1]))
        # The speed wanders around one that the driver chose for this pass.
        time = np.arange(300) * SLOT_SECONDS
        sway = 0.2 * np.sin(time * rng.uniform(0.4, 1.2) + rng.uniform(0, 2 * np.pi))
        along = np.cumsum(rng.uniform(4.5, 8.5) * (1 + sway) * SLOT_SECONDS) + rng.uniform(-1, 1)
        x = heading * (along[along < 2 * REACH] - REACH)[: slots - total]
        time = time[: len(x)]
        lane = LANES[heading] + rng.normal(0, 0.3)
        users.append(np.column_stack(np.broadcast_arrays(x, lane, heading)))
        others.append(np.stack([_other(time, -heading, rng) for _ in range(OTHERS)], 1))
        passes.append(np.full(len(x), len(passes) + 1))
        seconds.append(clock + time)
        clock += time[-1] + round(rng.uniform(20, 60), 1)
        total += len(x)
    return Traffic(*map(np.concatenate, (passes, seconds, users, others)))


def _other(time: FloatArray, heading: int, rng: np.random.Generator) -> FloatArray:
    """An oncoming car, in half of the passes."""
    x = heading * (rng.uniform(5, 12) * time - rng.uniform(0, 60))
    car = np.column_stack(np.broadcast_arrays(x, LANES[heading], heading, rng.uniform(0.15, 0.85)))
    return car if rng.random() < 0.5 else car * np.nan
