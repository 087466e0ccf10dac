"""What every model is to the slot loop: something that keeps a belief about a user.

Times are in seconds, and beams are indices. A belief is never changed, only replaced, so a forecast
costs nothing but its own steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from freshbeam.conventions import Array, FloatArray, IntArray

RADIO = "power"  # the source of measured powers

Encode = Callable[[str, Array, IntArray], Sequence[Array]]  # see `Estimator.encode`


class Measurement(NamedTuple):
    source: str  # a sensor's name, or RADIO
    seconds: float  # the time of capture
    value: Array  # the sensor's encoded observation, or powers in dB
    beams: IntArray | None = None  # which those powers are of


class Prediction(NamedTuple):
    """What a belief says of the beams."""

    probabilities: FloatArray  # that each is the strongest
    ranking: list[int]  # all, best first
    risk: float  # the loss in dB expected of the first; without powers, the chance of a miss
    levels: FloatArray | None = None  # each one's expected dB against the strongest
    when_best: FloatArray | None = None  # the row's dB when the column's beam is the strongest
    curiosity: FloatArray | None = None  # what measuring each would teach of the site, in dB
    lost: bool = False  # the last powers did not fit the belief


@dataclass
class Diary:
    """What one user's slots have brought since the estimator last reviewed them."""

    times: list[float] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    begins_pass: bool = True


class Estimator:
    hears = False  # whether measured powers correct its belief
    tracks = False  # whether it takes a sensor's `sightings`, not its prepared observations
    stale = False  # the measurements no longer fit the site
    stale_reason: str | None = None

    def encode(self, sensor: str, prepared: Array, rows: IntArray) -> Sequence[Array]:
        """These rows of a sensor's prepared observations, as `update` takes them."""
        raise NotImplementedError

    def start(self, now: float, last: Any, seed: int) -> Any:
        """The belief when a pass begins. `last` is that at the end of the one before, or None."""
        raise NotImplementedError

    def predict(self, belief: Any, now: float, slot: float) -> Any:
        """The belief at a later time. `slot` is the usual step."""
        raise NotImplementedError

    def update(self, belief: Any, measurement: Measurement) -> Any:
        """The belief corrected by a measurement, perhaps a late one; `Rejected` if it cannot be."""
        raise NotImplementedError

    def share(self, beliefs: list[Any], measurement: Measurement) -> tuple[list[Any], Array | None]:
        """Several users' beliefs after one observation of the street.

        If it tells candidates apart, also the chance that each is each user: (users, candidates).
        """
        return [self.update(belief, measurement) for belief in beliefs], None

    def read(self, beliefs: Sequence[Any]) -> list[Prediction]:
        raise NotImplementedError

    def state(self, belief: Any) -> FloatArray | None:
        """The belief as a chance for each of the model's own states, if it has such."""
        return None

    def review(self, diary: Diary) -> None:
        """Look back on a stretch of one user's slots."""

    def work(self) -> None:
        """Take a small step of learning. The loop calls this once in each slot."""

    def warm_up(self, learning: bool) -> None:
        """Load now what would otherwise hold up a slot."""

    def compact(self, belief: Any) -> Any:
        """The least that must be saved of a belief."""
        return belief

    def expand(self, saved: Any) -> Any:
        return saved

    def snapshot(self) -> Any:
        """What it has come to know since it was made."""

    def resume(self, snapshot: Any) -> None:
        pass


def rank(probabilities: FloatArray) -> IntArray:
    return np.argsort(-probabilities, axis=-1, kind="stable")
