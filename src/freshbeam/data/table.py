"""Reading a CSV as spreadsheets, pandas and people leave it."""

import csv
import io
import re
import unicodedata
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import FloatArray, IntArray
from freshbeam.errors import UserError

HEADER_LINES = 50  # how far down the header may stand
MISSING = {"", "-", "na", "n/a", "nan", "none", "null", "#n/a", "<na>"}
_BLOCK = 2**20


@lru_cache(4096)
def key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass
class Table:
    path: Path
    columns: dict[str, list[str]]  # by the names in the header
    lines: list[int]  # each row's line in the file
    # Columns that were read straight into `values`, since as text they would fill the memory.
    numeric: list[str]
    values: FloatArray
    aliases: dict[str, str] = field(default_factory=dict)  # the `key` of our name -> the user's
    readings: dict[str, str] = field(default_factory=dict)  # how each column was understood

    def __len__(self) -> int:
        return len(self.lines)

    def aliased(self, *names: str) -> bool:
        return any(key(name) in self.aliases for name in names)

    def find(self, *names: str) -> str | None:
        """The first of these columns that exists and holds anything. The user's aliases decide."""
        taken = set(self.aliases.values())
        by_key = {key(name): name for name in self.columns if name not in taken}
        found = map((self.aliases if self.aliased(*names) else by_key).get, map(key, names))
        return next((name for name in found if name and any(self.columns[name])), None)

    def meaning(self, column: str) -> str:
        """The `key` of the name that a column goes by."""
        return next((ours for ours, its in self.aliases.items() if its == column), key(column))

    def take(self, rows: IntArray) -> "Table":
        order = rows.tolist()
        columns = {name: [cells[row] for row in order] for name, cells in self.columns.items()}
        lines = [self.lines[row] for row in order]
        return replace(self, columns=columns, lines=lines, values=self.values[rows])

    def error(self, name: str, row: int, complaint: str) -> UserError:
        return _cell_error(self.path, self.lines[row], name, self.columns[name][row], complaint)

    def numbers(self, name: str) -> FloatArray:
        """A column as floats, with NaN for empty cells. A comma is a decimal comma."""
        cells = zip(self.columns[name], self.lines, strict=True)
        return np.array([_number(cell, self.path, line, name) for cell, line in cells])


def _cell_error(path: Path, line: int, name: str, cell: str, complaint: str) -> UserError:
    return UserError(f"{path}, line {line}, column {name!r}: {cell[:60]!r} {complaint}")


def _number(cell: str, path: Path, line: int, name: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-")) if cell else np.nan
    except ValueError:
        if cell.strip().lower() in MISSING:
            return np.nan
    raise _cell_error(path, line, name, cell, "is not a number. Correct or empty the cell.")


def read_table(
    path: Path,
    known: Callable[[str], bool],
    wanted: str,
    numeric: Callable[[list[str]], Sequence[int]] = lambda header: (),
) -> Table:
    """Read the table under the line that has most columns whose `key` is `known`.

    `numeric` picks from the header the places of the columns to read as numbers.
    """
    with path.open(encoding=_encoding(path), errors="replace", newline="") as file:
        top = file.read(csv.field_size_limit())
        start, delimiter = find_header(top, known)
        if start is None:
            raise UserError(f"{path} {_why_no_header(top)} It needs {wanted}.")
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            header = [name.strip() for name in next(islice(reader, start, None))]
            if len(header) > limits.COLUMNS:
                raise csv.Error(f"over the limit of {limits.COLUMNS:,} columns")
            places = list(numeric(header))
            texts, values, lines = _read_rows(path, reader, header, places)
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}. Correct it.") from None
    if not lines:
        raise UserError(f"{path} has a header but no rows. Give an index with a row per slot.")
    columns: dict[str, list[str]] = {}
    names: dict[str, str] = {}
    for place, cells in texts.items():
        name = header[place]
        twin = names.get(key(name))
        names.setdefault(key(name), name)
        if twin and known(key(name)) and key(name) != "index" and columns[twin] != cells:
            raise UserError(f"{path} has two different columns named {name!r}. Remove one.")
        columns[name if name and twin is None else f"column {place + 1}"] = cells
    block = np.frombuffer(values).reshape(len(lines), len(places))
    return Table(path, columns, lines, [header[place] for place in places], block)


def _read_rows(
    path: Path, reader: Any, header: list[str], numeric: list[int]
) -> tuple[dict[int, list[str]], array, list[int]]:
    texts: dict[int, list[str]] = {p: [] for p in sorted({*range(len(header))} - {*numeric})}
    values, lines = array("d"), []
    for cells in reader:
        if not any(map(str.strip, cells)) or _is_comment(cells) or _is_header(cells, header):
            continue
        if any(map(str.strip, cells[len(header) :])):
            raise csv.Error("more cells than the header has names")
        cells += [""] * (len(header) - len(cells))
        try:
            values.extend([float(cells[place] or "nan") for place in numeric])
        except ValueError:
            values.extend([_number(cells[p], path, reader.line_num, header[p]) for p in numeric])
        for place, column in texts.items():
            cell = cells[place].strip()
            if len(cell) < 5 and cell.lower() in MISSING:
                cell = ""
            column.append(column[-1] if column and column[-1] == cell else cell)  # one copy
        lines.append(reader.line_num)
    return texts, values, lines


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))


def _is_header(cells: list[str], header: list[str]) -> bool:
    return cells[-1].strip() == header[-1] and [c.strip("\ufeff \t") for c in cells] == header


def check_size(path: Path) -> None:
    if path.stat().st_size > limits.INDEX_BYTES:
        raise UserError(
            f"{path} is over the limit of {limits.INDEX_BYTES:,} bytes. Cut it in parts."
        )


def _encoding(path: Path) -> str:
    """The file's encoding, told by its first block that is not ASCII. Refuses one past a limit."""
    check_size(path)
    lines, telling = 0, b""
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            wide = b"\0" in block
            block += b"" if wide else file.readline(_BLOCK)  # not in the middle of a letter
            lines += max(block.count(b"\n"), block.count(b"\r"))
            telling = telling or (block if wide or not block.isascii() else b"")
    if lines > limits.ROWS + HEADER_LINES:
        raise UserError(f"{path} is over the limit of {limits.ROWS:,} rows. Cut it in parts.")
    return encoding_of(telling)


def encoding_of(content: bytes) -> str:
    """Which of the encodings that spreadsheets and editors save these bytes are in."""
    if content.isascii() and b"\0" not in content:
        return "ascii"
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "cp1252"]
    readings = from_bytes(content, cp_isolation=encodings, threshold=1.0)
    found = {name for reading in readings for name in reading.could_be_from_charset}
    # Nearly any bytes are valid cp1252, so it comes last.
    best = next((name for name in ("utf_8", "utf_16") if name in found), "cp1252")
    return "utf_8_sig" if best == "utf_8" else best


def _why_no_header(top: str) -> str:
    if not top.strip():
        return "is empty."
    if re.search(r"[\x00-\x08\x0e-\x19]", top):
        return "is not a CSV, but a binary file."
    first = top.strip().splitlines()[0][:200]
    if first[0] in "{[<" or not re.search(r"[,;\t|]", top):
        return f"is not a CSV with a header: it begins with {first[:60]!r}."
    return f"has no header that freshbeam knows: it begins with {first!r}."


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
