"""Scoring predictions that other code made."""

import logging
import re
from pathlib import Path
from typing import Any, cast

import numpy as np

from freshbeam.conventions import NONE, RANKS, IntArray, PathLike, to_number
from freshbeam.core.codebook import Codebook
from freshbeam.data.columns import Columns
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.data.table import MISSING, Table, read_table
from freshbeam.errors import UserError
from freshbeam.evaluation.metrics import summarise
from freshbeam.evaluation.outcome import COLUMNS
from freshbeam.evaluation.results import Result, Results
from freshbeam.sensing.budget import Budget

log = logging.getLogger(__name__)

WANTED = "the columns slot and beams"


def score(
    predictions: Any,
    data: PathLike | Recording,
    beams: int | None = None,
    *,
    columns: Columns = None,
) -> Results:
    """The metrics over the slots that `predictions` lists, for each of its budgets if it has any.

    That is a CSV file, a DataFrame, or a dictionary of columns. It needs the columns `slot` and
    `beams` (best first). `served`, `probed` and `sensed` are used where they exist, so a file from
    `evaluate` scores as `evaluate` did.
    """
    table = _read(predictions)
    if not table.find("slot") or not table.find("beams"):
        raise UserError(f"{table.path} needs {WANTED}, with values in them.")
    recording = load(data, columns=columns).with_beams(beams)
    recording.require_labels()
    if beams is None and not recording.codebook_known:  # a prediction may name any of the radio's
        named = np.r_[_numbers(table, "beams", RANKS).ravel(), recording.codebook.ids]
        recording = recording.on_codebook(Codebook.spanning(named.tolist()))
    column = table.find("budget")
    cells = table.columns[column] if column else [""] * len(table)
    spelt = {
        c: Budget.parse(c.replace(",", ".")).value if c else None for c in dict.fromkeys(cells)
    }
    aheads = _numbers(table, "ahead", 1)[:, 0].tolist() if table.find("ahead") else [0] * len(table)
    groups = [(spelt[cell], ahead) for cell, ahead in zip(cells, aheads, strict=True)]
    results = Results()
    for budget, ahead in dict.fromkeys(groups):
        rows = np.flatnonzero([group == (budget, ahead) for group in groups])
        result = {"budget": budget, "policy": None, "ahead": ahead}
        results.append(cast(Result, result | _score(table.take(rows), recording)))
    return results


def _read(predictions: Any) -> Table:
    if hasattr(predictions, "keys"):
        columns = {str(name): [*map(_text, predictions[name])] for name in [*predictions.keys()]}
        lengths = {len(cells) for cells in columns.values()}
        if len(lengths) != 1:
            raise UserError(f"predictions needs {WANTED}, all of one length.")
        lines = list(range(1, lengths.pop() + 1))
        return Table(Path("predictions"), columns, lines, [], np.empty((len(lines), 0)))
    if not Path(predictions).is_file():
        raise UserError(f"There is no file {predictions}. Give a CSV of slot and beams.")
    return read_table(Path(predictions), COLUMNS.__contains__, WANTED)


def _text(cell: Any) -> str:
    """A number, a list of them, an array or a tensor, as a CSV would have it."""
    values = np.ravel(cell.tolist() if hasattr(cell, "tolist") else cell).tolist()
    return " ".join(str(value) for value in values if str(value).lower() not in MISSING)


def _score(table: Table, recording: Recording) -> dict[str, Any]:
    rows = _indices(table, "slot", to_number(np.arange(len(recording))), 1)[:, 0]
    _, first = np.unique(rows, return_index=True)
    if len(first) < len(rows):
        again = int(np.setdiff1d(np.arange(len(rows)), first)[0])
        raise table.error(table.find("slot") or "", again, "is listed twice. Give each slot once.")
    numbers = recording.codebook.numbers
    ranking = _indices(table, "beams", numbers, RANKS)
    served = _indices(table, "served", numbers, 1) if table.find("served") else ranking
    if column := table.find("best"):
        theirs, ours = table.numbers(column), numbers[recording.labels[rows]]
        both = ~np.isnan(theirs) & (recording.labels[rows] != NONE)
        if (theirs != ours)[both].sum() > both.sum() / 2:
            raise UserError(
                f"The column best of {table.path} disagrees with the labels of {recording.name} "
                f"at {recording.beams} beams. Give the beams (--beams) and data of the predictions."
            )
    elif len(rows) > 100 and 2 * ranking.max() < recording.beams < 2 * recording.labels.max():
        log.warning(
            "No beam over %d is ever ranked. Is beams (--beams) missing?", numbers[ranking.max()]
        )
    result = summarise(recording, rows, ranking, served[:, 0])
    sensed, probed = table.find("sensed"), table.find("probed")
    return result | {
        "sensing_rate": float(np.nanmean(table.numbers(sensed))) if sensed else None,
        "probes": float(np.mean([len(c.split()) for c in table.columns[probed]]))
        if probed
        else 0.0,
        "unscored": len(rows) - result["slots"],
    }


def _numbers(table: Table, name: str, count: int) -> IntArray:
    """The first `count` whole numbers of each cell, padded with `NONE`."""
    column = table.find(name) or name
    found = np.full((len(table), count), NONE)
    for row, cell in enumerate(table.columns[column]):
        # In a list a comma separates; in a single number it is a decimal comma.
        words = re.split(r"[\s,;]+", cell.strip("[]() ")) if count > 1 else [cell.replace(",", ".")]
        try:
            numbers = [float(word) for word in words]
        except ValueError:
            numbers = [NONE]
        if not all(0 <= number < 2**31 and number % 1 == 0 for number in numbers):
            raise table.error(column, row, f"is not {name} in whole numbers. Correct it.")
        found[row, : len(numbers)] = numbers[:count]
    return found


def _indices(table: Table, name: str, known: IntArray, count: int) -> IntArray:
    """The places of a column's numbers among the `known` ones, padded with `NONE`."""
    numbers = _numbers(table, name, count)
    if (wrong := (numbers != NONE) & ~np.isin(numbers, known)).any():
        complaint = f"is not {name} from {known[0]} to {known[-1]}. Count from {known[0]}."
        raise table.error(table.find(name) or name, int(wrong.any(1).argmax()), complaint)
    return np.where(numbers == NONE, NONE, np.searchsorted(known, numbers))
