"""One sensor's newest observations, and their ages."""

from typing import Any, NamedTuple

import numpy as np

from freshbeam.conventions import NONE, Array, FloatArray
from freshbeam.errors import Rejected

SAME_TIME = 1e-5


class History(NamedTuple):
    """At most `window` observations with their times of capture, the newest first."""

    window: int
    recent: tuple[tuple[float, Any], ...] = ()
    mark: int | None = None  # the last one's checksum, for a sensor that can freeze

    def new_pass(self, forget: bool) -> "History":
        return History(self.window, () if forget else self.recent)

    def add(self, captured: float, observation: Any, mark: int | None = None) -> "History":
        place = 0
        for time, _ in self.recent:
            if abs(time - captured) < SAME_TIME:
                raise Rejected("repeated")
            place += time > captured
        if mark is not None and mark == self.mark:
            raise Rejected("frozen")
        if place >= self.window:
            raise Rejected("older than those in use")
        recent = (*self.recent[:place], (captured, observation), *self.recent[place:])
        return History(self.window, recent[: self.window], mark)

    def places(self, blank: Any) -> list[tuple[float, Any]]:
        """Every place in order; an empty one holds `blank`, captured at NaN."""
        return [*self.recent, *[(np.nan, blank)] * (self.window - len(self.recent))]


def ages(now: Array, captured: Array) -> FloatArray:
    """Age in slots: 0 in the slot of capture, and `NONE` where nothing was captured."""
    return np.where(np.isnan(captured), NONE, now - captured).astype(np.float32)
