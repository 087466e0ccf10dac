"""One slot's answer for one user."""

from dataclasses import dataclass, field
from typing import Any

from freshbeam.conventions import RANKS, FloatArray
from freshbeam.core.estimator import Prediction
from freshbeam.sensing.track import Track


@dataclass(slots=True)
class Choice:
    """`codebook_beams` and `probe` are the radio's own ids. So are `beams`, unless the model keeps
    only some of the radio's beams: then they count those from 1.
    """

    beams: list[int]  # the five best, best first
    codebook_beams: list[int]  # the same, to steer with
    probabilities: list[float]  # that each of those is the strongest
    ages: dict[str, float | None]  # of each sensor's newest observation, in slots
    stale: bool  # the measurements no longer fit the site
    stale_reason: str | None  # why, if it can tell
    _prediction: Prediction = field(repr=False)
    _track: Track = field(repr=False, compare=False)
    _belief: Any = field(repr=False, compare=False)
    probe: list[int] = field(default_factory=list)  # beams to measure in this slot
    sense: list[str] = field(default_factory=list)  # sensors to ask in the next slot
    rejected: dict[str, str] = field(default_factory=dict)  # what was not used, and why
    vehicle: tuple[float, ...] | None = None  # x and y of the candidate that was taken for the user

    @classmethod
    def of(cls, track: Track, belief: Any, prediction: Prediction, later: float = 0) -> "Choice":
        codebook, estimator, top = track.spec.codebook, track.estimator, prediction.ranking[:RANKS]
        return cls(
            codebook.numbers.take(top).tolist(),
            codebook.ids.take(top).tolist(),
            prediction.probabilities.take(top).tolist(),
            {name: track.age(name, later) for name in track.histories},
            *(estimator.stale, estimator.stale_reason, prediction, track, belief),
        )

    @property
    def age(self) -> float | None:
        return min((age for age in self.ages.values() if age is not None), default=None)

    @property
    def sense_next(self) -> bool:
        return bool(self.sense)

    @property
    def distribution(self) -> FloatArray:
        """Every beam's chance of being the strongest, in codebook order."""
        return self._prediction.probabilities

    @property
    def expected_power_db(self) -> FloatArray | None:
        """Each beam's expected power against the strongest, in codebook order."""
        return self._prediction.levels

    @property
    def lost(self) -> bool:
        """Whether the last measured powers were far from what was expected."""
        return self._prediction.lost

    @property
    def state(self) -> FloatArray | None:
        """The chance that the user is in each cell of the site; None for the paper's models."""
        return self._track.estimator.state(self._belief)
