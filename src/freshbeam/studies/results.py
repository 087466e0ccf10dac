"""A study's numbers, gathered from its folder."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from freshbeam import display
from freshbeam.errors import UserError, unknown
from freshbeam.evaluation.figures import Plot, draw
from freshbeam.evaluation.results import BASELINES, CEILING, PLOTTED
from freshbeam.studies import differences, format1, tables
from freshbeam.studies.definition import Figure, Study
from freshbeam.studies.folder import Folder, Scores
from freshbeam.studies.intervals import average, half_interval
from freshbeam.studies.plan import Point
from freshbeam.studies.sites import OVERALL

FIELDS = (
    *("slots", "sensing_rate", "top1", "top3", "top5", "dba"),
    *("power_loss_db", "power_loss_db_p95", "probes", "missed", "unscored"),
    *("set90_beams", "set90_claimed", "set90_held"),
)
COLUMNS = (
    *("variant", "budget", "run", "policy", *FIELDS, "parameters", "encoder_parameters"),
    *("within_1db", "ahead", "recording", "fold", "id", "chosen"),
)
DETAILS = ("figure", "curve", "planned", "swept", "x", "baselines", "passes", "ageless", "merit")
WITH_INTERVALS = (*PLOTTED, "within_1db")
AVERAGED = [*WITH_INTERVALS, "probes", "sensing_rate"]
POINT = ["recording", "variant", "budget"]


@dataclass
class StudyResults:
    study: Study = field(repr=False)
    folder: Folder
    points: list[Point] = field(repr=False)
    scores: Scores = field(repr=False)
    on: str
    plan: str
    failures: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.recordings = list(dict.fromkeys(point.recording for point in self.points))
        scores = [self.scores.get(point.score.key) for point in self.points]
        self.missing = scores.count(None)

        def run_of(point: Point) -> tuple:
            return point.recording, point.variant, point.budget, point.run

        # A run counts once it has all its folds, and all the settings that it chooses from.
        pairs = list(zip(self.points, scores, strict=True))
        unfinished = {run_of(point) for point, score in pairs if score is None}
        rows = [self._row(p, score) for p, score in pairs if score and run_of(p) not in unfinished]
        types = dict.fromkeys([*AVERAGED, "merit"], float) | {"fold": "Int64"}
        self.tried = pd.DataFrame(rows, columns=[*COLUMNS, *DETAILS]).astype(types)
        self.drawn = self.tried[self._is_chosen(self.tried)]

    def _row(self, point: Point, score: dict[str, Any]) -> dict[str, Any]:
        result, counts = score[self.on], score["parameters"]
        given, measures = point.score.fit.given, point.score.how.measures
        ageless = (given["recipe"], given.get("fusion"), measures) == ("paper", "none", False)
        return (
            result
            | vars(point)
            | {
                "budget": point.budget.value,
                "parameters": counts["total"],
                "encoder_parameters": counts["encoder"],
                "passes": result.get("passes", [result | {"first": 0}]),  # format 1 kept none
                "ageless": ageless,
                "merit": score["validation"].get(self._figure(point.figure).choose_by),
            }
        )

    def _is_chosen(self, rows: pd.DataFrame) -> pd.Series:
        """Whether each row has the setting that is best on the validation slots, over the runs.

        Each fold chooses for itself, since its validation slots are another's test slots.
        """
        losses = [each.name for each in self.study.figures if each.choose_by == "power_loss_db"]
        where = ["figure", "fold", *POINT]
        rows = rows.assign(merit=rows.merit.mask(rows.figure.isin(losses), -rows.merit))
        merit = rows.groupby([*where, "chosen"], dropna=False).merit.transform("mean")
        ranked = rows.loc[merit.sort_values(ascending=False, kind="stable").index]
        best = ranked.groupby(where, dropna=False).chosen.transform("first")
        return rows.chosen == best.sort_index()

    def _figure(self, name: str) -> Figure:
        figures = {figure.name: figure for figure in self.study.figures}
        if name not in figures:
            raise unknown("figure", name, figures)
        return figures[name]

    @property
    def table(self) -> pd.DataFrame:
        """A row per recording, fold, variant, budget and run, as in results.csv."""
        old = format1.ADDED_COLUMNS if self.folder.version() == format1.VERSION else ()
        rows = self.drawn.drop_duplicates([*POINT, "fold", "run"])
        return rows[[name for name in COLUMNS if name not in old]].reset_index(drop=True)

    @property
    def choices(self) -> pd.DataFrame:
        """Each setting that was tried, with its mean on the validation slots."""
        rows = self.tried.assign(taken=self.tried.index.isin(self.drawn.index))
        rows = rows[rows.chosen != ""].rename(columns={"chosen": "setting"})
        groups = rows.groupby([*POINT, "fold", "setting"], sort=False, dropna=False)
        return groups.agg(validation=("merit", "mean"), chosen=("taken", "any")).reset_index()

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each variant minus the one it is set `against`, with its 95% interval, low to high."""
        rows = []
        for figure in self.study.figures:
            its = self.drawn[self.drawn.figure == figure.name]
            rows += differences.differences(its, figure, self.recordings)
        return pd.DataFrame(rows, columns=list(differences.COLUMNS))

    def means(
        self, figure: str | None = None, recording: str | None = None
    ) -> list[dict[str, Any]]:
        """Each point's mean over its runs, and the half-width of its interval (`top1_ci`).

        With several recordings, each one's points are followed by those of "all recordings".
        """
        rows = self.drawn[self.drawn.figure == self._figure(figure).name] if figure else self.drawn
        return self._means(rows.drop_duplicates([*POINT, "fold", "run"]), recording)

    def baselines(self, figure: str, recording: str | None = None) -> list[dict[str, Any]]:
        """Under the schedules of the figure's first variant, or of its first without age."""
        rows = self.drawn[self.drawn.figure == figure]
        means = []
        for key, name in (BASELINES | {"ceiling": CEILING}).items():
            its = rows[rows.ageless.astype(bool)] if key == "ceiling" else rows
            its = its[[key in baselines for baselines in its.baselines]]
            if len(its):
                its = its[its.curve == its.curve.iloc[0]]
                values = pd.DataFrame([each[key] for each in its.baselines], its.index, AVERAGED)
                labels = [
                    name if pd.isna(value) else f"{name}, {self._figure(figure).axis} {value:g}"
                    for value in its.swept
                ]
                its = its.assign(**values.astype(float), variant=labels, curve=name)
                means += self._means(its, recording)
        kept = ("recording", "variant", "curve", "x", "budget", *WITH_INTERVALS)
        return [{name: mean[name] for name in kept} for mean in means]

    def _means(self, rows: pd.DataFrame, recording: str | None) -> list[dict[str, Any]]:
        if recording not in (None, *self.scopes):
            raise unknown("recording", str(recording), self.scopes)
        means: dict[str, list[dict[str, Any]]] = {name: [] for name in self.scopes}
        for _, point in rows.groupby(["variant", "budget"], sort=False):
            sites = {}
            for name, its in point.groupby("recording", sort=False):
                # Folds are pooled, so that every slot counts alike.
                sums = its[AVERAGED].mul(its.slots, axis=0).groupby(its.run).sum(min_count=1)
                sites[name] = sums.div(its.slots.groupby(its.run).sum(), axis=0)
                means[name].append(_mean(name, its, sites[name]))
            if len(sites) == len(self.recordings) > 1:
                overall = average(list(sites.values())).dropna(how="all")
                means[OVERALL] += [_mean(OVERALL, point, overall)] if len(overall) else []
        return [mean for name, its in means.items() if recording in (None, name) for mean in its]

    @property
    def scopes(self) -> list[str]:
        """The recordings, then "all recordings" if there are several."""
        return self.recordings + [OVERALL] * (len(self.recordings) > 1)

    def plot(
        self, figure: str | None = None, recording: str | None = None, *, wide: bool = True
    ) -> Plot:
        """A matplotlib figure: by default the study's first, over all its recordings."""
        drawn = self._figure(figure or self.study.figures[0].name)
        scope = recording or self.scopes[-1]
        if not (means := self.means(drawn.name, scope)):
            raise UserError(f"{drawn.name} has no results yet. Run the study first.")
        return draw(means, self.baselines(drawn.name, scope), drawn.axis, wide)

    def _repr_html_(self) -> str:
        notes = [[self.study.title], *([f"Failed: {n}. {why}"] for n, why in self.failures.items())]
        notes += [[f"{self.missing} results are missing. {self.plan}"]] if self.missing else []
        return display.html_table(notes) + display.html_table(tables.of_means(self.means()))


def _mean(recording: str, rows: pd.DataFrame, runs: pd.DataFrame) -> dict[str, Any]:
    kept = ("variant", "curve", "x", "budget", "parameters", "encoder_parameters")
    mean = {"recording": recording, **rows.iloc[0][list(kept)], "runs": len(runs)}
    mean["chosen"] = "; ".join(rows.chosen.unique())
    for name in AVERAGED:
        mean[name] = float(runs[name].mean())
        mean |= {f"{name}_ci": half_interval(runs[name])} if name in WITH_INTERVALS else {}
    return mean
