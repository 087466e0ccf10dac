"""The streaming predictor: a beam in every slot for one user, whatever the sensors deliver."""

from collections.abc import Hashable, Mapping
from typing import Any

from freshbeam import limits
from freshbeam.conventions import PathLike
from freshbeam.models.model import Model
from freshbeam.runtime.choice import Choice
from freshbeam.runtime.service import Service
from freshbeam.runtime.station import Station

ALONE = {None: None}


class Predictor:
    """A `Station` with one user, and the same arguments. Call `step` once in every slot."""

    def __init__(self, model: PathLike | Model | Service, *arguments: Any, **options: Any) -> None:
        self.station = station = Station(model, *arguments, **options)
        self.spec, self.budget = station.spec, station.service.budget
        self.slot_seconds = station.service.slot_seconds
        self._named: dict[Hashable, Predictor] = {}  # the longest unused first
        saved = {} if isinstance(model, Service) else station.service.saved
        for name in [*saved]:
            self.track(name).station.resume(saved.pop(name))

    def track(self, name: Hashable = None) -> "Predictor":
        """A predictor for another user, on the same loaded model. Each may have its own thread.

        One with a `name` is kept, returned again for that name, and saved with this one.
        """
        other = self._named.pop(name, None) or Predictor(self.station.service)
        if name is not None:
            self._named[name], other.station.name = other, name
            if len(self._named) > limits.TRACKS:
                self._named.pop(next(iter(self._named))).reset()
        return other

    def reset(self) -> None:
        """A new pass begins with the next step."""
        self.station.leave(None)

    @property
    def sense_next(self) -> bool:
        """Whether to sense in the coming slot; also known before the first."""
        loop = self.station.loop
        return bool(loop.asked(loop.track(None)))

    def step(
        self, /, *, age: Any = None, captured: Any = None, time: Any = None, **observations: Any
    ) -> Choice:
        """One slot, with whatever arrived in it: `camera=`, `gps=`, `box=`.

        A late observation has its `age` in slots, or was `captured` at a time in seconds on the
        clock that now shows `time`; both may be dictionaries by sensor. Nothing raises: what
        cannot be used is named in the choice's `rejected`.
        """
        return self.station.step(ALONE, age=age, captured=captured, time=time, **observations)[None]

    def measured(
        self,
        powers: Mapping[int, float] | None = None,
        *,
        db: Mapping[int, float] | None = None,
        age: float = 0,
    ) -> int:
        """Take linear `powers`, or `db`, by the radio's ids; return the id of the beam to serve.

        Powers that were measured `age` slots ago correct the belief, and the top beam is served.
        """
        return self.station.measured_for(None, powers, db, age)

    def forecast(self, slots: float) -> Choice:
        """The choice for so many slots on, given all that is known now. It changes nothing."""
        return self.station.forecast(slots, ALONE)[None]

    def save(self, path: PathLike) -> None:
        """Write all that `Predictor(path)` needs to go on. It replaces only an earlier state."""
        everyone = {None: self, **self._named}
        self.station.service.save(path, {n: p.station.snapshot() for n, p in everyone.items()})

    def close(self) -> None:
        """Finish the log, as also happens when the program ends."""
        self.station.close()
