"""The observations that a model may use, and their ages."""

from typing import Any

import numpy as np

from freshbeam.conventions import NONE, Array, FloatArray
from freshbeam.errors import Rejected


class History:
    """One sensor's `window` newest observations. With `within_pass` a new pass empties it."""

    def __init__(self, window: int, within_pass: bool) -> None:
        self.window = window
        self.within_pass = within_pass
        self.recent: list[tuple[float, Any]] = []  # (capture time in slots, observation)
        self.mark: int | None = None

    def new_pass(self) -> None:
        self.mark = None
        if self.within_pass:
            self.recent = []

    def add(self, captured: float, observation: Any, mark: int | None = None) -> None:
        place = 0
        for time, _ in self.recent:
            if abs(time - captured) < 1e-3:
                raise Rejected("repeated")
            place += time > captured
        if mark is not None and mark == self.mark:
            raise Rejected("frozen")
        if place >= self.window:
            raise Rejected("older than those in use")
        self.mark = mark
        self.recent.insert(place, (captured, observation))
        del self.recent[self.window :]

    def places(self, blank: Any) -> list[tuple[float, Any]]:
        """Every place in order; an empty one holds `blank`, captured at NaN."""
        return self.recent + [(np.nan, blank)] * (self.window - len(self.recent))


def ages(now: Array, captured: Array) -> FloatArray:
    """Age in slots: 0 in the slot of capture, and `NONE` where nothing was captured."""
    return np.where(np.isnan(captured), NONE, now - captured).astype(np.float32)
