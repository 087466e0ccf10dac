"""A study's tables as text, CSV and LaTeX, in which users' names stay text."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from freshbeam import display
from freshbeam.evaluation.results import PLOTTED
from freshbeam.files import as_text

_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"\\symbol{{{ord(letter)}}}" for letter in "\\~^"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "\n": " "}
    | {"±": r"$\pm$", "−": "$-$", "†": r"$\dagger$"}
)


def csv(table: pd.DataFrame) -> str:
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = text.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    return table.assign(**safe).to_csv(index=False, lineterminator="\n")


def of_means(points: list[dict[str, Any]]) -> list[list[str]]:
    metrics, counts = (*PLOTTED, "within_1db"), ("parameters", "encoder_parameters")
    rows = []
    for point in points:
        row = point | {name: f"{point[name]:,}" for name in counts if name in point}
        row |= {name: point.get(name) or None for name in ("probes", "chosen")}
        for name in metrics:
            if pd.notna(half := point.get(f"{name}_ci")):
                row[name] = f"{point[name]:.3f} ± {half:.3f}"
        rows.append(row)
    several = ["recording"] * (len({point["recording"] for point in points}) > 1)
    columns = (*several, "variant", "budget", "runs", *metrics, "probes", "chosen", *counts)
    return display.cells(rows, columns)


def of_differences(differences: pd.DataFrame) -> list[list[str]]:
    """A row per pair and budget. † marks an interval that leaves out zero."""
    rows: dict[tuple, dict[str, Any]] = {}
    for each in differences.to_dict("records"):
        text = f"{each['difference']:+.3f}"
        if pd.notna(each["low"]):
            text += f" [{each['low']:+.3f}, {each['high']:+.3f}]"
            text += " †" * (each["low"] > 0 or each["high"] < 0)
        row = rows.setdefault((each["variant"], each["against"], each["budget"]), each)
        row[each["metric"]] = text.replace("-", "−")
    return display.cells(rows.values(), ("variant", "against", "budget", *PLOTTED))


def latex(table: Sequence[Sequence[str]]) -> str:
    header, *rows = (" & ".join(c.translate(_LATEX) for c in row) + r" \\" for row in table)
    columns = "".join("l" if name in ("variant", "against") else "r" for name in table[0])
    top = [r"\begin{tabular}{" + columns + "}", r"\hline", header, r"\hline"]
    return "\n".join([*top, *rows, r"\hline", r"\end{tabular}", ""])
