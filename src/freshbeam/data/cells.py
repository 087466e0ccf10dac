"""What a table's cells say, row by row: powers, observations, passes and users."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import Array, FloatArray
from freshbeam.data import columns
from freshbeam.data.columns import Vocabulary
from freshbeam.data.layout import Folder
from freshbeam.data.observations import Miss, is_nothing, stack
from freshbeam.data.problems import Problems
from freshbeam.data.table import Table, key
from freshbeam.errors import Rejected, UserError
from freshbeam.sensing.sensors import SENSORS, Box, Camera, Gps, Sensor, parse_numbers

BOX_FOLDER = "resources/annotations/bbox/"  # where DeepSense keeps a box file for each frame
METRES_PER_FOOT = 0.3048
_NUMBERS = re.compile(r"(?i)(?:[][()\s\d,;.e+−-]|nan|inf)+")
_LIST = re.compile(r"[\s;[(]|,.*[,.]|\..*,")  # one comma alone is a decimal comma


@dataclass
class Powers:
    levels: FloatArray  # (rows, beams); or (rows,), each of the beam that its row names
    in_db: bool
    ids: list[int] | None = None


def holds_numbers(table: Table, column: str) -> bool:
    """Whether a column's cells are numbers or lists of them, and not the names of files."""
    first = list(islice(filter(None, table.columns[column]), 20))
    return 2 * sum(bool(_NUMBERS.fullmatch(cell)) for cell in first) > len(first)


def read_names(table: Table, column: str, seconds: FloatArray | None = None) -> Array:
    """Each row's pass or user, by number where it has one. An empty cell continues the one above.

    Where the clock goes back, it begins the one below.
    """
    cells, rows = table.columns[column], np.arange(len(table))
    filled = np.flatnonzero([bool(cell) for cell in cells])
    source = filled[(np.searchsorted(filled, rows, "right") - 1).clip(0)]
    if seconds is not None:
        below = filled[np.searchsorted(filled, rows).clip(max=len(filled) - 1)]
        source = np.where(seconds < seconds[source], below, source)
    try:
        numbers = table.numbers(column)[source]
    except UserError:
        spelt: dict[str, str] = {}  # "North" and "north" are one pass
        names = {cell: spelt.setdefault(key(cell), cell) for cell in dict.fromkeys(cells)}
        return np.array([names[cell] for cell in cells], dtype=object)[source]
    if np.abs(numbers).max() >= 2**53:  # a float would merge long serial numbers
        return np.array(cells, dtype=object)[source]
    return numbers.astype(int) if (numbers % 1 == 0).all() else numbers


@dataclass
class Cells:
    table: Table
    vocabulary: Vocabulary
    folder: Folder
    problems: Problems

    def labels(self) -> FloatArray | None:
        column = self.table.find(*columns.LABELS)
        if column is None:
            return None
        self.table.readings[column] = "beam: the strongest beam's id"
        ids = self.table.numbers(column)
        ids[ids == -1] = np.nan  # the usual way to write "none"
        if (wrong := (ids < 0) | (ids != ids.round()) & ~np.isnan(ids)).any():
            complaint = "is not a beam's id. Give a whole number from 0, or empty the cell."
            raise self.table.error(column, int(wrong.argmax()), complaint)
        return ids

    def powers(self) -> Powers | None:
        table = self.table
        if table.numeric:
            return self._power_columns()
        column = table.find(*columns.POWERS)
        if column is None:
            return None
        in_db = columns.in_db(table.meaning(column))
        unit = "in dB" if in_db else "linear"
        if not holds_numbers(table, column):
            found = self._files(table.columns[column], Sensor.read, "power")
            table.readings[column] = f"power of each beam, {unit}, from files"
        elif (readings := self._single_readings(column)) is not None:
            table.readings[column] = f"power of the row's beam, {unit}"
            return Powers(readings, in_db)
        else:
            found = _each(table.columns[column], parse_numbers)
            table.readings[column] = f"power of each beam, {unit}"
        good = {}
        for row, values in enumerate(found or ()):
            if isinstance(values, Miss):
                self.problems.at(f"power: {values.reason}", row, values.source)
            elif values is not None and len(values) > limits.BEAMS:
                raise UserError(f"{table.path} has beams over the limit of {limits.BEAMS:,}.")
            elif values is not None and len(values):
                good[row] = values
        levels = stack(good, len(table), "power", self.problems)
        return None if levels is None else Powers(levels, in_db)

    def _single_readings(self, column: str) -> FloatArray | None:
        """The column's numbers, if it has one in each row and not lists."""
        cells = islice(filter(None, self.table.columns[column]), 100)
        if any(_LIST.search(cell) for cell in cells):
            return None
        if not self.table.find(*columns.LABELS):
            raise UserError(
                f"{self.table.path} has one power in each row, under {column!r}, but no column "
                "tells of which beam. Name it with columns (--columns beam=NAME)."
            )
        return self.table.numbers(column)

    def _power_columns(self) -> Powers:
        table = self.table
        found = [each for each in map(self.vocabulary.beam_column, table.numeric) if each]
        in_db = columns.in_db(found[0].quantity)
        first: dict[int, int] = {}
        for place, (name, (_, beam)) in enumerate(zip(table.numeric, found, strict=True)):
            table.readings[name] = f"power of beam {beam}, {'in dB' if in_db else 'linear'}"
            twin = first.setdefault(beam, place)
            if not np.array_equal(table.values[:, twin], table.values[:, place], equal_nan=True):
                raise UserError(f"{table.path} has two different columns for beam {beam}.")
        levels = table.values if len(first) == len(found) else table.values[:, [*first.values()]]
        return Powers(levels, in_db, [*first])

    def observations(self) -> dict[str, Any]:
        """Each sensor's rows: an observation, a `Miss`, or None or NaN for an empty cell."""
        found = {}
        for name, sensor in SENSORS.items():
            rows = self._observations(name)
            if rows is not None:
                found[name] = self._with_heights(rows) if issubclass(sensor, Gps) else rows
        return found

    def _observations(self, name: str) -> Any:
        table, sensor = self.table, SENSORS[name]
        fields = [field.split("|") for field in sensor.fields]
        if table.aliased(name, *sensor.columns):
            found = [table.find(name, *sensor.columns)]
        elif any(table.aliased(*names) for names in fields):
            found = []
        else:
            found = [table.find(column) for column in sensor.columns]
        for column in filter(None, found):
            if not issubclass(sensor, Camera) and holds_numbers(table, column):
                table.readings[column] = f"{name}{sensor.unit}"
                parse = sensor.parse if issubclass(sensor, Box) else parse_numbers
                return _each(table.columns[column], parse)
            table.readings[column] = f"{name}{sensor.unit}, from files"
            if rows := self._sensor_files(name, table.columns[column]):
                return rows
            table.readings[column] = f"{name}, but its files are absent"
        if table.aliased(name, *sensor.columns):
            return None
        named = [table.find(*names) for names in fields]
        for names, field in zip(fields, named, strict=True):
            if field:
                table.readings[field] = f"{name}: {names[0]}{sensor.unit}"
            elif any(named):
                self.problems.add(f"{name}: unavailable", f"the column {names[0]} is missing")
        if named and all(named):
            return np.column_stack([table.numbers(field) for field in named if field])
        return self._boxes_by_frame() if name == "box" else None

    def _boxes_by_frame(self) -> list[Any] | None:
        """A download's index has no box column: each box file has the name of its frame."""
        frames = self.table.find("camera", *Camera.columns)
        if frames is None or self.folder.place(BOX_FOLDER) is None:
            return None
        stems = (PurePosixPath(cell.replace("\\", "/")).stem for cell in self.table.columns[frames])
        return self._sensor_files("box", [stem and f"{BOX_FOLDER}{stem}.txt" for stem in stems])

    def _sensor_files(self, name: str, cells: list[str]) -> list[Any] | None:
        sensor = SENSORS[name]
        if issubclass(sensor, Camera):
            return self._files(cells, None, name)
        if sensor is not Box:
            return self._files(cells, sensor.read, name)
        found = self._files(cells, Box.detections, name)
        if found is None:
            return None
        marked = Box.marks_transmitter([each for each in found if isinstance(each, np.ndarray)])
        return [Box.users(each, marked) if isinstance(each, np.ndarray) else each for each in found]

    def _with_heights(self, fixes: Any) -> Any:
        table = self.table
        column = table.find(*columns.HEIGHTS)
        if column is None:
            return fixes
        feet = table.meaning(column) in map(key, columns.FEET)
        table.readings[column] = f"gps: height, in {'feet' if feet else 'metres'}"
        if holds_numbers(table, column):
            heights = table.numbers(column)
        else:
            heights = np.full(len(table), np.nan)
            for row, each in enumerate(
                self._files(table.columns[column], Sensor.read, "height") or ()
            ):
                if isinstance(each, np.ndarray) and len(each) == 1:
                    heights[row] = each[0]
                elif each is not None:
                    self.problems.at("height: unreadable, so left out", row)
        heights = heights * METRES_PER_FOOT if feet else heights
        if isinstance(fixes, np.ndarray):
            return np.column_stack([fixes, np.where(np.isnan(fixes[:, 0]), np.nan, heights)])
        return [
            np.append(fix, height) if isinstance(fix, np.ndarray) and fix.shape == (2,) else fix
            for fix, height in zip(fixes, heights, strict=True)
        ]

    def _files(
        self, cells: list[str], read: Callable[[Path], Any] | None, what: str
    ) -> list[Any] | None:
        """What `read` makes of each row's file, or just its path; None if all are absent."""
        paths = {cell: self.folder.find(cell) for cell in cells if cell}
        if not any(paths.values()):
            place = f"such as {next(iter(paths))}, from {self.folder.root}"
            self.problems.add(f"{what}: all files absent", place)
            return None

        def read_cell(cell: str) -> Any:
            if (path := paths[cell]) is None:
                raise Rejected("file absent")
            return self.folder.read(path, read) if read else Path(path)

        return _each(cells, read_cell)


def _each(cells: list[str], read: Callable[[str], Any]) -> list[Any]:
    """What `read` makes of each cell: None for an empty one, and a `Miss` where it fails."""

    def attempt(cell: str) -> Any:
        try:
            found = read(cell)
        except (Rejected, OSError) as reason:
            return Miss(str(getattr(reason, "strerror", None) or reason), cell)
        except MemoryError:
            raise
        except Exception as error:  # a plugin's `read` may raise anything at a damaged file
            return Miss(f"its read raised {type(error).__name__}", f"{cell}: {error}")
        return Miss("no value", cell) if is_nothing(found) else found

    return [attempt(cell) if cell else None for cell in cells]
