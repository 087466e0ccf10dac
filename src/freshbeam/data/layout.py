"""Where a download keeps its index, what its columns are called, and where its files are."""

import os
import re
import unicodedata
from functools import cache
from pathlib import Path

from freshbeam.data.table import Table, find_header, key, read_table
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import SENSORS

POWER_FILES = ("unit1_pwr_60ghz", "unit1_pwr_1", "unit1_pwr", "power", "powers")
LABELS = ("unit1_beam_index", "unit1_beam", "beam_index_1", "beam_index", "beam", "best_beam")
PASSES = ("seq_index", "pass", "pass_id")
TIMES = ("time_stamp[UTC]", "time_stamp", "time", "time_s", "time_ms", "seconds", "datetime")
POWER_COLUMN = re.compile(r"(?:power|pwr)(dbm?)?(\d+)(dbm?)?")
DEEPSENSE_BEAMS = 64

_PART = re.compile(r"[-_ ](train|val|validation|test)$", re.IGNORECASE)
_WANTED = "a DeepSense index's columns, or time with image, lat and lon, and beam or power_1, ..."


def _known(column: str) -> bool:
    names = ["index", *POWER_FILES, *LABELS, *PASSES, *TIMES]
    for sensor in SENSORS.values():
        names += [*sensor.columns, *"|".join(sensor.fields).split("|")]
    ours = column.startswith(("unit1", "unit2")) or bool(POWER_COLUMN.fullmatch(column))
    return ours or (bool(column) and column in _keys(tuple(names)))


@cache
def _keys(names: tuple[str, ...]) -> set[str]:
    return set(map(key, names))


def is_deepsense(table: Table) -> bool:
    return any(key(name).startswith(("unit1", "unit2")) for name in table.columns)


def read_index(data: Path) -> tuple[Table, list[Path]]:
    """The index at or under `data`, and the files that make it up.

    A task release's train, val and test files are one recording, dealt out at random.
    """
    if not data.exists():
        raise UserError(f"{data} does not exist. Give a scenario folder or its index CSV.")
    if data.suffix.lower() in (".zip", ".xlsx", ".xls", ".ods") and data.is_file():
        raise UserError(f"{data} is not a CSV. Unpack an archive; save a spreadsheet as CSV.")
    index = _find(data) if data.is_dir() else data
    first = read_table(index, _known, _WANTED)
    if first.find("unit1_overall_beam", "unit1_pwr2", "unit2_loc_2", "unit1_rgb_2"):
        raise UserError(
            f"{index} has several arrays or steps in a row, as the vehicle-to-vehicle scenarios "
            "(36 and up) and the sequence tasks do. These are out of scope: use Scenarios 1 to 9 "
            "or 31 to 34."
        )
    others = [
        other
        for other in _csvs(index.parent)
        if other.name != index.name and _recording(other) == _recording(index)
        if is_deepsense(first) and _PART.search(index.stem) and _PART.search(other.stem)
    ]
    for other in others:
        part = read_table(other, _known, _WANTED)
        for name, cells in first.columns.items():
            twin = part.find(name)
            cells += part.columns[twin] if twin else [""] * len(part)
        first.lines += part.lines
    return first, [index, *others]


def _csvs(folder: Path) -> list[Path]:
    visible = (path for path in folder.glob("*.[cCtT][sS][vV]") if not path.name.startswith("."))
    return sorted(path for path in visible if path.is_file())


def _recording(index: Path) -> Path:
    return index.with_name(_PART.sub("", index.stem).lower())


def _is_index(path: Path) -> bool:
    with path.open("rb") as file:
        top = file.read(2**16)
    return find_header(top.replace(b"\0", b"").decode(errors="ignore"), _known)[0] is not None


def _find(data: Path) -> Path:
    folders = [data]
    for _ in range(3):
        csvs = [path for folder in folders for path in _csvs(folder)]
        found = [path for path in csvs if _is_index(path)]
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
        self._places: dict[str, Path | None] = {}
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, cell: str) -> Path | None:
        head, slash, name = cell.replace("\\", "/").rpartition("/")
        if head + slash not in self._places:
            self._places[head + slash] = self._place(Path(head + slash))
        place = self._places[head + slash]
        return place and self._child(place, name)

    def _place(self, written: Path) -> Path | None:
        place: Path | None = self.root / written.anchor
        for part in written.parts[bool(written.anchor) :]:
            place = place and (place / part if part == ".." else self._child(place, part))
        return place

    def _child(self, place: Path, name: str) -> Path | None:
        if place not in self._listings:
            names = [entry.name for entry in os.scandir(place)] if place.is_dir() else []
            self._listings[place] = {_folded(n): n for n in names} | {n: n for n in names}
        listing = self._listings[place]
        found = listing.get(name) or listing.get(_folded(name))
        return place / found if found else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
