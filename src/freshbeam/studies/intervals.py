"""95% intervals: of a mean over seeds, and of a paired difference over passes and seeds.

A metric "by pass" is a table with a row per run and a column per pass, named (fold, first slot,
slots). Subtracting two pairs their runs, and gives NaN where their slots differ.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit
from scipy.stats import bootstrap

from freshbeam.conventions import FloatArray, IntArray

RESAMPLES = 2000


class Difference(NamedTuple):
    mean: float
    low: float  # NaN for one run on one pass
    high: float
    runs: int
    passes: int


def half_interval(values: Any) -> float:
    """Half the width of the mean's interval, by Student's t; NaN for a single value."""
    count = len(values)
    if count < 2:
        return np.nan
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count))


def by_pass(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """From one point's rows of results, on one recording."""
    runs: dict[int, dict[tuple, float]] = {}
    for run, fold, passes in zip(rows.run, rows.fold.fillna(0), rows.passes, strict=True):
        its = {(fold, each["first"], each["slots"]): each[metric] for each in passes}
        runs.setdefault(run, {}).update(its)
    return pd.DataFrame.from_dict(runs, "index", float)


def average(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Cell by cell; NaN where any lacks it."""
    return reduce(pd.DataFrame.add, tables) / len(tables)


def _slots(table: pd.DataFrame) -> IntArray:
    return table.columns.get_level_values(-1).to_numpy()


def by_run(table: pd.DataFrame) -> pd.Series:
    """Each run's mean over all slots."""
    return table @ _slots(table) / _slots(table).sum()


def interval(sites: Sequence[pd.DataFrame]) -> Difference | None:
    """The mean over sites of a difference by pass; None if no run has all of it.

    The bootstrap draws runs, and each site's passes, with replacement. Few of either, drawn so,
    show too little of their spread. So its interval over n passes is stretched by
    √(n / (n − 1)) t(n − 1) / t(∞), and is never narrower than Student's over the runs.
    """
    runs = pd.concat(map(by_run, sites), axis=1).mean(axis=1, skipna=False).dropna()
    if runs.empty:
        return None
    tables = [(site.loc[runs.index].to_numpy(), _slots(site)) for site in sites]

    def mean(drawn_runs: IntArray, *drawn_passes: IntArray, axis: int) -> FloatArray:
        shares = (drawn_runs[..., None] == np.arange(len(runs))).mean(-2)
        means = [
            np.average(np.take_along_axis(shares @ values, drawn, -1), axis, slots[drawn])
            for (values, slots), drawn in zip(tables, drawn_passes, strict=True)
        ]
        return np.mean(means, 0)

    counts = [len(runs), *(len(slots) for _, slots in tables)]
    low = high = np.nan
    if max(counts) > 1:
        samples = [np.arange(max(count, 2)) % count for count in counts]  # SciPy wants two
        options = {"n_resamples": RESAMPLES, "batch": 500, "method": "percentile"}
        low, high = bootstrap(samples, mean, random_state=0, **options).confidence_interval
    centre, half = runs.mean(), half_interval(runs)
    if (free := sum(counts[1:]) - len(sites)) > 0:  # each site's mean takes a degree of freedom
        stretch = np.sqrt(1 + len(sites) / free) * stdtrit(free, 0.975) / ndtri(0.975)
        low, high = centre + stretch * (low - centre), centre + stretch * (high - centre)
    low, high = np.fmin(low, centre - half), np.fmax(high, centre + half)
    return Difference(float(centre), float(low), float(high), len(runs), sum(counts[1:]))
