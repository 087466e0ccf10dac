"""What `evaluate` and `score` return: a dictionary per budget, in a list that can show itself."""

from typing import TYPE_CHECKING, Any, TypedDict

from freshbeam import display

if TYPE_CHECKING:
    from freshbeam.evaluation.figures import Plot

BASELINES = {"most_frequent": "Most frequent beam", "last_best": "Last sensed best beam"}
CEILING = "Ceiling without age"
PLOTTED = {"top1": "top-1 accuracy", "top3": "top-3 accuracy", "power_loss_db": "power loss (dB)"}


class Metrics(TypedDict):
    """Each is None where no slot has a label, and the last three without powers."""

    slots: int
    top1: float | None
    top3: float | None
    top5: float | None
    dba: float | None
    power_loss_db: float | None
    power_loss_db_p95: float | None
    within_1db: float | None


METRICS = tuple(Metrics.__annotations__)[1:]


class Result(Metrics, total=False):
    budget: float | str | None
    policy: str | None
    ahead: int
    sensing_rate: float | None
    probes: float
    unscored: int
    # `score` cannot know the rest.
    missed: int
    stale: float
    sensing_rates: dict[str, float]
    set90_beams: float
    set90_claimed: float
    set90_held: float
    baselines: dict[str, Metrics]
    by_age: list[dict[str, Any]]


class Results(list[Result]):
    def _rows(self) -> list[dict[str, Any]]:
        """Each result, then its baselines."""
        rows: list[dict[str, Any]] = []
        for result in self:
            rows.append({"predictor": "model", **result})
            same = {"budget": result["budget"], "ahead": result["ahead"]}
            for name, metrics in result.get("baselines", {}).items():
                rows.append({"predictor": name.replace("_", " "), **same, **metrics})
        return rows

    def cells(self) -> list[list[str]]:
        ahead = ["ahead"] * any(result["ahead"] for result in self)
        columns = ("predictor", "budget", *ahead, "slots", *METRICS, "sensing_rate", "probes")
        return display.cells(self._rows(), columns)

    def _repr_html_(self) -> str:
        return display.html_table(self.cells())

    def plot(self) -> "Plot":
        """A matplotlib figure against the budget, or against `ahead` if there are several."""
        from freshbeam.evaluation.figures import draw

        axis = "ahead" if len({result["ahead"] for result in self}) > 1 else "budget"
        several = len({result["budget"] for result in self}) > 1
        curves: list[dict[str, Any]] = []
        baselines: list[dict[str, Any]] = []
        for row in self._rows():
            x = None if isinstance(row[axis], str) else row[axis]
            named = several and (axis == "ahead" or x is None)
            curve = f"{row['predictor']}, budget {row['budget']}" if named else row["predictor"]
            (curves if "probes" in row else baselines).append(row | {"curve": curve, "x": x})
        return draw(curves, baselines, axis, wide=True)
