"""Tables for people: in a terminal, a notebook or a page."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

HEADINGS = {
    "top1": "top-1",
    "top3": "top-3",
    "top5": "top-5",
    "dba": "DBA",
    "power_loss_db": "loss dB",
    "power_loss_db_p95": "p95 dB",
    "within_1db": "within 1 dB",
    "sensing_rate": "sensed",
    "max_probes": "--probes",
    "validation_loss_db": "validation dB",
    "test_loss_db": "test dB",
    "encoder_parameters": "encoder",
}


def plain(text: object) -> str:
    """Without control characters, by which a name from a file could steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in str(text))


def cell(column: str, value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:g}" if column in ("budget", "max_probes") else f"{value:.3f}"
    return plain(value)


def cells(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> list[list[str]]:
    """A row of headings, then the rows as text. A column that no row fills is left out."""
    text = [{column: cell(column, row.get(column)) for column in columns} for row in rows]
    filled = [name for name in columns if not text or any(row[name] != "-" for row in text)]
    headings = [HEADINGS.get(name, name) for name in filled]
    return [headings, *([row[name] for name in filled] for row in text)]


def text_table(table: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for first, *rest in table)
    return "\n".join(map("  ".join, lines))


def html_table(table: Sequence[Sequence[object]]) -> str:
    def row(tag: str, its: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(each))}</{tag}>" for each in its) + "</tr>"

    rows = [row("th", table[0]), *(row("td", each) for each in table[1:])]
    return "\n".join(["<table>", *rows, "</table>"])
