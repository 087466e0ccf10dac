"""Drawing results. Markers and dashes tell the curves apart without colour."""

import io
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from freshbeam.evaluation.results import CEILING, PLOTTED

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^Dv<>PX*"
DASHES = ("-", "--", "-.")
AXES = {
    "budget": "sensing budget",
    "ahead": "slots ahead",
    "probes": "probes per slot",
    "noise": "added noise",
    "train_passes": "training passes",
}
CEILING_LOOK = {"color": "0.78", "linestyle": "-", "linewidth": 3, "marker": "_", "zorder": 1}
STYLE: Any = {"font.size": 8, "text.parse_math": False, "pdf.fonttype": 42}


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def draw(
    means: list[dict[str, Any]], baselines: list[dict[str, Any]], axis: str, wide: bool = False
) -> Plot:
    """A panel per metric: at column width, or `wide` for a screen.

    A point has its `curve`, its `x` (None on a flat line), the metrics and perhaps their `_ci`.
    """
    points = pd.DataFrame(means).astype({"x": float})
    if axis == "probes":  # as realised, sweeps included
        points["x"] = points.probes
    metrics = [name for name in PLOTTED if points[name].notna().any()]
    references = pd.DataFrame(baselines, columns=["curve", "x", *PLOTTED]).dropna(subset="x")
    if axis not in ("budget", "ahead") or points.probes.any():  # they measure no beams
        references = references[:0]
    with rc_context(STYLE):
        legend = 0.17 * (points.curve.nunique() + references.curve.nunique() + 1) / 2
        size = (
            (3.2 * len(metrics), 2.7 + legend / 2) if wide else (3.5, 1.7 * len(metrics) + legend)
        )
        figure = Plot(figsize=size, layout="constrained")
        shape = (1, len(metrics)) if wide else (len(metrics), 1)
        panels = figure.subplots(*shape, sharex=True, squeeze=False).ravel()
        for panel, metric in zip(panels, metrics, strict=True):
            lines = _curves(panel, points, metric) | _baselines(panel, references, metric)
            _scale(panel, points, [*lines.values()], metric, axis)
            if wide or panel is panels[-1]:
                panel.set_xlabel(AXES.get(axis, axis))
        figure.legend(
            lines.values(),
            [f" {name}" for name in lines],  # matplotlib hides a label that starts with _
            loc="outside upper center",
            ncols=5 if wide else 2,
            frameon=False,
            fontsize=8 if wide else 6.5,
            handlelength=3,
            columnspacing=0.8,
            handletextpad=0.2,
        )
    return figure


def render(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with rc_context(STYLE):
        figure.savefig(file, format=kind, dpi=150 if figure.get_figwidth() > 4 else 300)
    return file.getvalue()


def _curves(panel: Axes, points: pd.DataFrame, metric: str) -> dict[str, Any]:
    lines = {}
    styles = zip(cycle(COLOURS), cycle(MARKERS), cycle(DASHES))
    for (name, curve), style in zip(points.groupby("curve", sort=False), styles, strict=False):
        colour, marker, dashes = style
        curve = curve.sort_values("x")
        mean = curve[metric]
        half = curve.get(f"{metric}_ci", 0 * mean).fillna(0)
        if curve.x.isna().all():
            lines[name] = panel.axhline(mean.iloc[0], color=colour, linestyle=dashes, linewidth=1)
            band = mean.iloc[0] + half.iloc[0] * np.array([-1, 1])
            panel.axhspan(*band, color=colour, alpha=0.12, linewidth=0)
        else:
            look: Any = {"color": colour, "marker": marker, "linestyle": dashes, "linewidth": 1}
            (lines[name],) = panel.plot(curve.x, mean, markersize=4, fillstyle="none", **look)
            panel.errorbar(
                curve.x, mean, half, fmt="none", color=colour, linewidth=0.6, capsize=1.5
            )
    return lines


def _baselines(panel: Axes, points: pd.DataFrame, metric: str) -> dict[str, Any]:
    lines = {}
    for (name, curve), marker in zip(points.groupby("curve", sort=False), cycle("x+")):
        curve = curve.sort_values("x")
        look: Any = {"color": "0.55", "linestyle": ":", "linewidth": 1, "markersize": 5}
        look |= {"marker": marker} if name != CEILING else CEILING_LOOK
        (lines[name],) = panel.plot(curve.x, curve[metric], **look)
    return lines


def _scale(panel: Axes, points: pd.DataFrame, drawn: list[Any], metric: str, axis: str) -> None:
    panel.set_ylabel(PLOTTED[metric])
    panel.grid(alpha=0.25, linewidth=0.5)
    xs = np.unique(points.x.dropna())
    if len(xs) and xs[0] > 0 and xs[-1] > 12 * xs[0]:
        panel.set_xscale("log")
        ticks = [1, 2, 3, 5, 10, round(xs[-1])] if axis == "probes" else xs
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.set_xticks([], minor=True)
    elif 0 < len(xs) <= (8 if axis == "ahead" else 4) and axis != "probes":
        panel.set_xticks(xs, [f"{x:g}" for x in xs])
    low, high = panel.dataLim.intervaly  # of the baselines and the error bars too
    if metric != "power_loss_db":
        panel.set_ylim(max(low - 0.02, 0), min(high + 0.02, 1.02))
        return
    losses = np.concatenate([line.get_ydata() for line in drawn]).astype(float)
    least = losses[losses > 0].min(initial=np.inf)
    if np.nanmax(losses) < 8 * least:
        panel.set_ylim(bottom=-0.03 * high)
        return
    # Losses can span decades, and a full sweep's is zero.
    linear = 0.1 if least > 0.1 else 0.01
    panel.set_yscale("symlog", linthresh=linear, linscale=0.4)
    low = max(low, 0.8 * np.nanmin(losses))  # a wide error bar must not stretch the axis
    steps = [1, 3] if high > 50 * low else [1, 2, 5]
    marks = [step * 10.0**power for power in range(-2, 2) for step in steps]
    marks = [0, *(mark for mark in marks if mark >= linear)]
    panel.set_yticks(marks, [f"{mark:g}" for mark in marks])
    panel.set_yticks([], minor=True)
    panel.set_ylim(low * 0.85 if low else -linear / 5, max(high * 1.15, 0.01))
