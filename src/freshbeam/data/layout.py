"""Where a download keeps its index, and where the files that it names are."""

import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam.data import cache
from freshbeam.data.columns import BLOCKAGE, LABELS, POWERS, Vocabulary
from freshbeam.data.table import Table, check_size, find_header, key, read_table
from freshbeam.errors import UserError

_PART = re.compile(r"[-_ ](train|val|validation|test)$", re.IGNORECASE)
_WANTED = (
    "a DeepSense index's columns, or time with image, lat and lon, and beam or power_1, power_2 "
    "and so on. Give other names with columns (--columns)"
)


def is_deepsense(table: Table) -> bool:
    return any(key(name).startswith(("unit1", "unit2")) for name in table.columns)


def find_indexes(data: Path, vocabulary: Vocabulary) -> list[Path]:
    """The index at or under `data`, and those beside it that are named as its other parts."""
    if not data.exists():
        raise UserError(f"{data} does not exist. Give a scenario folder or its index CSV.")
    if data.suffix.lower() in (".zip", ".xlsx", ".xls", ".ods") and data.is_file():
        raise UserError(f"{data} is not a CSV. Unpack an archive; save a spreadsheet as CSV.")
    index = _find(data, vocabulary) if data.is_dir() else data
    check_size(index)
    others = [
        other
        for other in (_csvs(index.parent) if _PART.search(index.stem) else [])
        if other.name != index.name and _recording(other) == _recording(index)
        if _PART.search(other.stem)
    ]
    return [index, *others]


def read_index(indexes: list[Path], vocabulary: Vocabulary) -> tuple[Table, list[Path]]:
    """The table, and the files that make it up.

    A task release's train, val and test files are one recording, dealt out at random.
    """
    index = indexes[0]
    first = read_table(index, vocabulary.known, _WANTED, vocabulary.beam_columns)
    others = indexes[1:] if is_deepsense(first) else []
    for other in others:
        part = read_table(other, vocabulary.known, _WANTED, vocabulary.beam_columns)
        if part.numeric != first.numeric:
            raise UserError(f"{other} has other columns of powers than {index}. Move it away.")
        for name, cells in first.columns.items():
            twin = part.find(name)
            cells += part.columns[twin] if twin else [""] * len(part)
        first.lines += part.lines
        first.values = np.concatenate([first.values, part.values])
    vocabulary.apply(first)
    _refuse_other_tasks(first)
    return first, [index, *others]


def _refuse_other_tasks(table: Table) -> None:
    if table.find("unit1_overall_beam", "unit1_pwr2", "unit2_loc_2", "unit1_rgb_2"):
        raise UserError(
            f"{table.path} has several arrays or steps in a row, as the vehicle-to-vehicle "
            "scenarios (36 and up), the sequence tasks and the 2022 challenge do. No command reads "
            "these: use a scenario's own index, with a row per slot."
        )
    if (column := table.find(*BLOCKAGE)) and not table.aliased(*LABELS, *POWERS):
        raise UserError(
            f"{table.path} is of a blockage task (it has {column}): it tells whether the link is "
            "blocked, not which beam serves a moving user. Use a beam prediction scenario."
        )


def _csvs(folder: Path) -> list[Path]:
    visible = (path for path in folder.glob("*.[cCtT][sS][vV]") if not path.name.startswith("."))
    return sorted(path for path in visible if path.is_file())


def _recording(index: Path) -> Path:
    return index.with_name(_PART.sub("", index.stem).lower())


def _is_index(path: Path, vocabulary: Vocabulary) -> bool:
    with path.open("rb") as file:
        top = file.read(2**16)
    text = top.replace(b"\0", b"").decode(errors="ignore")
    return find_header(text, vocabulary.known)[0] is not None


def _find(data: Path, vocabulary: Vocabulary) -> Path:
    folders = [data]
    for _ in range(3):
        csvs = [path for folder in folders for path in _csvs(folder)]
        found = [path for path in csvs if _is_index(path, vocabulary)]
        if found or len(csvs) == 1:
            break
        folders = [path for folder in folders for path in folder.iterdir() if path.is_dir()]
    if not found and len(csvs) != 1:
        raise UserError(f"{data} holds no index CSV. Give the folder that has scenarioN.csv in it.")
    found = [path for path in found if "challenge" not in path.stem.lower()] or found or csvs
    whole = [path for path in found if re.fullmatch(r"scenario\d+(_dev)?", path.stem.lower())]
    found = whole or found
    if len({_recording(path) for path in found}) > 1:
        names = ", ".join(str(path.relative_to(data)) for path in found[:6])
        raise UserError(f"{data} holds several indexes ({names}). Give the one that you mean.")
    return found[0]


class Folder:
    """Finds the files that an index names, whichever system spelt their paths."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.found: list[str] = []
        self.watched: dict[str, cache.Stamp] = {}  # all that the result of the reading depends on
        self._places: dict[str, Path | None] = {}
        self._listings: dict[Path, dict[str, os.DirEntry]] = {}

    def find(self, cell: str) -> str | None:
        head, slash, name = cell.replace("\\", "/").rpartition("/")
        place = self.place(head + slash)
        entry = place and self._entry(place, name)
        if entry and entry.is_symlink():  # its target can come and go unseen by this folder
            self._watch(entry.path)
        if not entry or not entry.is_file():
            return None
        self.found.append(entry.path)
        return entry.path

    def read(self, path: str, reader: Callable[[Path], Any]) -> Any:
        self._watch(path)
        try:
            return reader(Path(path))
        except OSError:
            self.watched[path] = cache.UNSURE  # a network's fault may pass
            raise

    def _watch(self, path: str) -> None:
        if path not in self.watched:
            self.watched[path] = cache.settled_stamp(path)

    def place(self, head: str) -> Path | None:
        """The folder that is written so, if there is one."""
        if head not in self._places:
            written = Path(head)
            place: Path | None = self.root / written.anchor
            for part in written.parts[bool(written.anchor) :]:
                entry = place and self._entry(place, part)
                name = entry.name if entry else part
                place = place / name if place and (entry or part == "..") else None
            self._places[head] = place
        return self._places[head]

    def _entry(self, place: Path, name: str) -> os.DirEntry | None:
        listing = self._listings.get(place)
        if listing is None:
            self._watch(str(place))
            entries = list(os.scandir(place)) if place.is_dir() else []
            listing = {_folded(e.name): e for e in entries} | {e.name: e for e in entries}
            self._listings[place] = listing
        return listing.get(name) or listing.get(_folded(name))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
