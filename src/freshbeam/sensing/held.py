"""Telling a fix that a logger only holds from one of a user who stands still."""

import statistics
from collections import deque

import numpy as np

from freshbeam.conventions import BoolArray, FloatArray

JITTER = 0.1  # of the period
SLOWEST = 2.0  # seconds between a receiver's fixes


class HeldFixes:
    """One receiver's fixes, as they come. Times are in the unit of `period`.

    A fix repeated exactly is no news for up to the receiver's usual `period`. After that the
    user stands still, and it is news once in each period. With a period of 0 every fix is news.
    """

    def __init__(self, period: float) -> None:
        self.period = period
        self.last: bytes | None = None
        self.since: float | None = None  # when the last fix was last news
        self.standing = False

    def new_pass(self) -> None:
        """A logger may carry the last pass's fix into this one, however long the break was."""
        self.since, self.standing = None, False

    def is_news(self, fix: FloatArray, now: float) -> bool:
        content = np.asarray(fix, dtype=float).tobytes()
        repeated = content == self.last
        if repeated and self.period:
            if self.since is None:
                self.since = now
            if now - self.since <= self.period * (1 - JITTER if self.standing else 1 + JITTER):
                return False
        self.last, self.since, self.standing = content, now, repeated
        return True


class LiveFixes(HeldFixes):
    """The same in service, in seconds. The receiver may be slower than that of the training."""

    def __init__(self, period: float) -> None:
        super().__init__(period)
        self.holds = False  # it has been seen to repeat itself
        self.changed: float | None = None
        self.intervals: deque[float] = deque(maxlen=5)

    def new_pass(self) -> None:
        super().new_pass()
        self.changed, self.last = None, self.last if self.holds else None

    def is_news(self, fix: FloatArray, now: float) -> bool:
        news = super().is_news(fix, now)
        self.holds |= not news
        if news and not self.standing:
            if self.changed is not None:
                self.intervals.append(now - self.changed)
                self.period = min(statistics.median_high(self.intervals), SLOWEST)
            self.changed = now
        return news


def usual_period(fixes: FloatArray, times: FloatArray, new_pass: BoolArray) -> float:
    """The median time between changes of the fix within a pass; 0 if too few can tell.

    `fixes` has a row per slot, with NaN where there is none.
    """
    rows = np.flatnonzero(~np.isnan(fixes[:, 0]))
    values, passes = np.nan_to_num(fixes[rows]), np.cumsum(new_pass)[rows]
    # A pass's first fix may be of any age, so only the changes after it are timed.
    changes = np.flatnonzero((values[1:] != values[:-1]).any(1) & (np.diff(passes) == 0)) + 1
    periods = np.diff(times[rows[changes]])[np.diff(passes[changes]) == 0]
    return float(np.median(periods)) if len(periods) >= 3 else 0.0
