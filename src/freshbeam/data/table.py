"""Reading a CSV as spreadsheets, pandas and people leave it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from freshbeam import limits
from freshbeam.conventions import FloatArray, IntArray
from freshbeam.errors import UserError

HEADER_LINES = 50  # how far down the header may stand
MISSING = {"", "-", "na", "n/a", "nan", "none", "null", "#n/a", "<na>"}


def key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass
class Table:
    path: Path
    columns: dict[str, list[str]]  # by the names in the header
    lines: list[int]  # each row's line in the file

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """The first of these columns that exists and holds anything."""
        by_key = {key(name): name for name in self.columns}
        found = (by_key.get(key(name)) for name in names)
        return next((name for name in found if name and any(self.columns[name])), None)

    def take(self, rows: IntArray) -> "Table":
        order = rows.tolist()
        columns = {name: [cells[row] for row in order] for name, cells in self.columns.items()}
        return Table(self.path, columns, [self.lines[row] for row in order])

    def error(self, name: str, row: int, complaint: str) -> UserError:
        cell = self.columns[name][row][:60]
        return UserError(
            f"{self.path}, line {self.lines[row]}, column {name!r}: {cell!r} {complaint}"
        )

    def numbers(self, name: str) -> FloatArray:
        """A column as floats, with NaN for empty cells. A comma is a decimal comma."""
        values = np.full(len(self), np.nan)
        for row, cell in enumerate(self.columns[name]):
            try:
                if cell:
                    values[row] = float(cell.replace(",", ".").replace("−", "-"))
            except ValueError:
                raise self.error(name, row, "is not a number. Correct or empty the cell.") from None
        return values


def read_table(path: Path, known: Callable[[str], bool], wanted: str) -> Table:
    """Read the table under the line that has most columns whose `key` is `known`."""
    text = _text(path)
    start, delimiter = find_header(text, known)
    if start is None:
        raise UserError(f"{path} has no header that freshbeam knows. It needs {wanted}.")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, lines = [], []
    try:
        header = [name.strip() for name in next(islice(reader, start, None))]
        if len(header) > limits.COLUMNS:
            raise csv.Error(f"over the limit of {limits.COLUMNS:,} columns")
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and cells != header and not _is_comment(cells):
                rows.append(cells + [""] * (len(header) - len(cells)))
                lines.append(reader.line_num)
                if any(cells[len(header) :]):
                    raise csv.Error("more cells than the header has names")
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Correct that line.") from None
    if not rows:
        raise UserError(f"{path} has a header but no rows. Give an index with a row per slot.")
    columns: dict[str, list[str]] = {}
    names: dict[str, str] = {}
    for place, (name, column) in enumerate(zip(header, zip(*rows, strict=False), strict=False)):
        cells = ["" if len(cell) < 5 and cell.lower() in MISSING else cell for cell in column]
        twin = names.get(key(name))
        names.setdefault(key(name), name)
        if (
            twin is not None
            and known(key(name))
            and key(name) != "index"
            and columns[twin] != cells
        ):
            raise UserError(f"{path} has two different columns named {name!r}. Remove one.")
        columns[name if name and twin is None else f"column {place + 1}"] = cells
    return Table(path, columns, lines)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))


def _text(path: Path) -> str:
    if path.stat().st_size > limits.INDEX_BYTES:
        raise UserError(
            f"{path} is over the limit of {limits.INDEX_BYTES:,} bytes. Cut it in parts."
        )
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(2**20), b"")
        lines = sum(max(block.count(b"\n"), block.count(b"\r")) for block in blocks)
    if lines > limits.ROWS + HEADER_LINES:
        raise UserError(f"{path} is over the limit of {limits.ROWS:,} rows. Cut it in parts.")
    return decode(path.read_bytes())


def decode(content: bytes) -> str:
    """Text in any of the encodings that spreadsheets save; empty if it is not text."""
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Nearly any bytes are valid cp1252, so it comes last.
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252", default=""))


def find_header(text: str, known: Callable[[str], bool]) -> tuple[int | None, str]:
    """The header's row and delimiter; None if no row near the top names two known columns."""
    best: tuple[int, int | None, str] = (1, None, ",")
    for delimiter in ",;\t|":
        top = io.StringIO(text[: csv.field_size_limit()].replace("\0", ""), newline="")
        rows = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        for place, cells in enumerate(islice(rows, HEADER_LINES)):
            count = sum(known(key(cell)) for cell in cells if len(cell) < 60)
            if count > best[0]:
                best = (count, place, delimiter)
    return best[1:]
