"""Paired differences between the variants of a figure."""

from itertools import combinations, product
from typing import Any

import pandas as pd

from freshbeam.evaluation.results import PLOTTED
from freshbeam.studies.definition import Figure
from freshbeam.studies.intervals import Difference, by_pass, interval
from freshbeam.studies.sites import OVERALL

COLUMNS = (
    *("figure", "recording", "variant", "against", "budget", "metric"),
    *("difference", "low", "high", "runs", "passes"),
)


def differences(rows: pd.DataFrame, figure: Figure, recordings: list[str]) -> list[dict[str, Any]]:
    """From the figure's rows of results: on each recording, and over all if there are several."""
    points = [_point(its) for _, its in rows.groupby(["variant", "budget"], sort=False)]
    references = [point for point in points if point[0].id == figure.against]
    pairs = [*(product(points, references) if figure.against else combinations(points, 2))]
    scopes = {name: [name] for name in recordings}
    scopes |= {OVERALL: recordings} if len(recordings) > 1 else {}
    found = []
    for scope, names in scopes.items():
        for (first, ours), (second, theirs) in pairs:
            if not _comparable(first, second):
                continue
            budget = (second if pd.isna(first.planned) else first).budget
            for metric in PLOTTED:
                keys = [(name, metric) for name in names]
                if difference := _paired(ours, theirs, keys):
                    head = (figure.name, scope, first.variant, second.variant, budget, metric)
                    found.append(dict(zip(COLUMNS, (*head, *difference), strict=True)))
    return found


def _point(rows: pd.DataFrame) -> tuple[pd.Series, dict[tuple, pd.DataFrame]]:
    """Its first row, and its results by pass for each recording and metric."""
    sites = rows.groupby("recording")
    return rows.iloc[0], {(name, m): by_pass(its, m) for name, its in sites for m in PLOTTED}


def _comparable(first: pd.Series, second: pd.Series) -> bool:
    """At the same place in the figure. A variant that holds an axis fixed is everywhere on it."""
    places = [(first[axis], second[axis]) for axis in ("planned", "swept")]
    return first.id != second.id and all(pd.isna(a) or pd.isna(b) or a == b for a, b in places)


def _paired(ours: dict, theirs: dict, keys: list[tuple[str, str]]) -> Difference | None:
    if not all(key in ours and key in theirs and not ours[key].empty for key in keys):
        return None
    return interval([ours[key] - theirs[key] for key in keys])
