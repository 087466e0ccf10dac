"""A study's tables as CSV and LaTeX, in which users' names stay text."""

from typing import Any

import pandas as pd

from freshbeam.files import as_text
from freshbeam.studies.results import PLOTTED

HEADER = (
    "variant",
    "budget",
    "runs",
    "top-1",
    "top-3",
    "loss (dB)",
    "probes",
    "parameters",
    "encoder",
)

_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"\\symbol{{{ord(letter)}}}" for letter in "\\~^"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


def csv(table: pd.DataFrame) -> str:
    safe = table.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    return safe.to_csv(index=False, lineterminator="\n")


def cells(point: dict[str, Any]) -> list[str]:
    """A row under `HEADER`, for reading."""

    def number(name: str) -> str:
        mean, half = point.get(name), point.get(f"{name}_ci")
        return "" if pd.isna(mean) else f"{mean:.3f}" + ("" if pd.isna(half) else f" ± {half:.3f}")

    budget = point["budget"] if isinstance(point["budget"], str) else f"{point['budget']:g}"
    counts = [f"{point[k]:,}" if k in point else "" for k in ("parameters", "encoder_parameters")]
    probes = f"{point['probes']:.2f}" if point.get("probes") else ""
    return [
        point["variant"],
        budget,
        str(point.get("runs", "")),
        *map(number, PLOTTED),
        probes,
        *counts,
    ]


def latex(points: list[dict[str, Any]]) -> str:
    rows = [
        " & ".join(c.translate(_LATEX) for c in row) + r" \\"
        for row in (HEADER, *map(cells, points))
    ]
    top = [r"\begin{tabular}{l" + "r" * (len(HEADER) - 1) + "}", r"\hline", rows[0], r"\hline"]
    return "\n".join([*top, *rows[1:], r"\hline", r"\end{tabular}", ""])
