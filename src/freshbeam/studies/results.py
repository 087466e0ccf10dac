"""A study's numbers, gathered from its folder."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from freshbeam.studies.definition import Study
from freshbeam.studies.folder import Folder
from freshbeam.studies.plan import Point

FIELDS = (
    *("slots", "sensing_rate", "top1", "top3", "top5", "dba"),
    *("power_loss_db", "power_loss_db_p95", "probes", "missed", "unscored"),
    *("set90_beams", "set90_claimed", "set90_held"),
)
PLOTTED = {"top1": "top-1 accuracy", "top3": "top-3 accuracy", "power_loss_db": "power loss (dB)"}
BASELINES = {"most_frequent": "Most frequent beam", "last_best": "Last sensed best beam"}
COLUMNS = ("variant", "budget", "run", "policy", *FIELDS, "parameters", "encoder_parameters")


def half_interval(values: Any) -> float:
    """Half the width of the mean's 95% interval, by Student's t; NaN for a single value."""
    count = len(values)
    if count < 2:
        return np.nan
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count))


@dataclass
class StudyResults:
    study: Study
    folder: Folder
    points: list[Point] = field(repr=False)
    on: str
    plan: str
    failures: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        rows, self.missing = [], 0
        for point in self.points:
            score = self.folder.read_score(point.score.key)
            if score is None:
                self.missing += 1
                continue
            result, counts = score[self.on], score["parameters"]
            row = vars(point) | {name: result.get(name) for name in FIELDS}
            row |= {"budget": point.budget.value, "baselines": result["baselines"]}
            rows.append(
                row | {"parameters": counts["total"], "encoder_parameters": counts["encoder"]}
            )
        self.drawn = pd.DataFrame(rows, columns=["figure", "curve", "x", "baselines", *COLUMNS])
        self.drawn = self.drawn.astype(dict.fromkeys(PLOTTED, float))

    @property
    def table(self) -> pd.DataFrame:
        """A row per variant, budget and run, as in results.csv."""
        return self.drawn.drop_duplicates(["variant", "budget", "run"])[list(COLUMNS)]

    def means(self, figure: str | None = None) -> list[dict[str, Any]]:
        """Each point's mean over its runs, and the half-width of its interval (`top1_ci`)."""
        rows = self.drawn[self.drawn.figure == figure] if figure else self.drawn
        rows = rows.drop_duplicates(["variant", "budget", "run"])
        means = []
        for _, runs in rows.groupby(["variant", "budget"], sort=False):
            first = runs.iloc[0]
            kept = ("variant", "curve", "x", "budget", "parameters", "encoder_parameters")
            mean = {name: first[name] for name in kept} | {"runs": len(runs)}
            mean |= {name: float(runs[name].mean()) for name in ("probes", "sensing_rate")}
            for name in PLOTTED:
                mean |= {name: float(runs[name].mean()), f"{name}_ci": half_interval(runs[name])}
            means.append(mean)
        return means

    def baselines(self, figure: str) -> list[dict[str, Any]]:
        """The baselines under the schedules of the figure's first variant."""
        rows = self.drawn[self.drawn.figure == figure]
        rows = rows[rows.curve == rows.curve.iloc[0]]
        means = []
        for key, name in BASELINES.items():
            for variant_budget, runs in rows.groupby(["variant", "budget"], sort=False):
                each = pd.DataFrame([run[key] for run in runs.baselines])[list(PLOTTED)].astype(
                    float
                )
                point = {"variant": name, "curve": name, "budget": variant_budget[1]}
                means.append(point | {"x": runs.x.iloc[0], **each.mean().to_dict()})
        return means
