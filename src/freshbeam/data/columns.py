"""What a log's columns may be called, and the user's own names for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from freshbeam.data.table import Table, key
from freshbeam.errors import UserError, unknown
from freshbeam.sensing.sensors import SENSORS

Columns: TypeAlias = Mapping[str, str] | str | None  # our name -> the log's, or "ours=its,..."

PER_SECOND = {"s": 1.0, "sec": 1.0, "ms": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9}
TIMES = (
    *(f"{stem}_{unit}" for stem in ("time_stamp", "time") for unit in ("utc", "", *PER_SECOND)),
    *("seconds", "datetime"),
)
DATES = ("date",)
PASSES = ("seq_index", "pass", "pass_id")
USERS = ("user", "user_id", "ue", "ue_id")
LABELS = (
    *("unit1_beam_index", "unit1_beam", "beam_index_1", "beam_index"),
    *("beam", "beam_id", "best_beam"),
)
FEET = ("unit2_height", "height_ft", "altitude_ft", "alt_ft")
HEIGHTS = (*FEET, "height", "height_m", "altitude", "altitude_m", "alt", "alt_m")
ALWAYS_DB = ("rsrp", "rssi", "snr", "sinr")
UNITS = ("", "db", "dbm", "mw")
# Each is one column of files, lists or single readings; with a beam's id, one column of many.
POWERS = (
    *("unit1_pwr_60ghz", "unit1_pwr_1", "unit1_pwr", "powers"),
    *(f"{stem}_{unit}" for stem in ("power", "pwr", *ALWAYS_DB) for unit in UNITS),
)
BLOCKAGE = ("unit1_blockage", "blockage_final")
_BY_BEAM = [key(name) for name in POWERS if not name.startswith("unit1")]
_SHOWN = "time time_ms date pass user beam power power_db lat lon height height_ft x y index"


def in_db(meaning: str) -> bool:
    return "db" in meaning or (meaning.startswith(ALWAYS_DB) and not meaning.endswith("mw"))


def sensor_names(sensor: str) -> list[str]:
    """Every name of a column that belongs to this sensor."""
    fields = [name for field in SENSORS[sensor].fields for name in field.split("|")]
    return [sensor, *SENSORS[sensor].columns, *fields, *capture_times(sensor)]


def capture_times(sensor: str) -> list[str]:
    stems = ("camera", "image", "frame") if sensor == "camera" else (sensor,)
    return [f"{stem}_time" for stem in stems]


class BeamColumn(NamedTuple):
    """The column of one beam's powers."""

    quantity: str  # the `key` of one of `POWERS`
    beam: int


@dataclass
class Vocabulary:
    """The names that freshbeam guesses, and those that the user gave."""

    given: dict[str, str]  # the `key` of our name -> the user's, or "" for no column

    @classmethod
    def of(cls, columns: Columns) -> "Vocabulary":
        if isinstance(columns, str):
            pairs = [pair.partition("=") for pair in columns.split(",") if pair.strip()]
            if not all(equals for _, equals, _ in pairs):
                raise UserError(
                    f"columns (--columns) is {columns!r}. Give each meaning and the log's name "
                    "for it, as beam=best_sector,time_ms=t."
                )
            columns = {ours.strip(): its.strip() for ours, _, its in pairs}
        vocabulary = cls({key(ours): str(its or "") for ours, its in (columns or {}).items()})
        for ours in columns or {}:
            if key(ours) not in vocabulary.guessed and not _beam_column(key(ours)):
                hint = "In columns (--columns), the meaning comes first, as in beam=best_sector."
                raise unknown("meaning of a column", ours, [*_SHOWN.split(), *SENSORS], hint)
        return vocabulary

    @cached_property
    def guessed(self) -> set[str]:
        names = ["index", *TIMES, *DATES, *PASSES, *USERS, *LABELS, *HEIGHTS, *POWERS, *BLOCKAGE]
        return set(map(key, names + [name for sensor in SENSORS for name in sensor_names(sensor)]))

    @cached_property
    def _meanings(self) -> dict[str, str]:
        return {key(its): ours for ours, its in self.given.items() if its}

    def known(self, column: str) -> bool:
        """Whether a header's cell, as its `key`, is a sign of the header."""
        ours = column in self.guessed or column.startswith(("unit1", "unit2"))
        return ours or column in self._meanings or bool(self.beam_column(column))

    def beam_column(self, column: str) -> BeamColumn | None:
        column = key(column)
        if column in self._meanings:
            return _beam_column(self._meanings[column])
        for number in re.finditer(r"\d{1,9}", column):  # named by a pattern, as power_db=gain_*
            meaning = self._meanings.get(column[: number.start()] + column[number.end() :])
            if meaning in _BY_BEAM:
                return BeamColumn(meaning, int(number[0]))
        return None if {*self.given} & {*map(key, POWERS)} else _beam_column(column)

    def beam_columns(self, header: list[str]) -> list[int]:
        """The places of the columns of powers, in the order of their beams."""
        found = {
            place: each for place, name in enumerate(header) if (each := self.beam_column(name))
        }
        quantities = [each.quantity for each in found.values()]
        # A log may have several quantities for each beam, or just a column named snr2.
        best = max(_BY_BEAM, key=quantities.count)
        places = [place for place, each in found.items() if each.quantity == best]
        return sorted(places, key=lambda place: found[place].beam) if len(places) > 1 else []

    def apply(self, table: Table) -> None:
        """Give the table the user's names."""
        by_key = {key(name): name for name in table.columns}
        for ours, its in self.given.items():
            if not its or key(its) in by_key:
                table.aliases[ours] = by_key[key(its)] if its else ""
            elif not (table.numeric and (ours in _BY_BEAM or _beam_column(ours))):
                names = [*table.columns, *table.numeric[:3]]
                raise unknown(f"column of {table.path}", its, names, "Correct columns (--columns).")


def _beam_column(column: str) -> BeamColumn | None:
    match = re.fullmatch(r"(\D*)(\d{1,9})(\D*)", column)
    quantity = re.sub("beam|sector", "", match[1] + match[3]) if match else ""
    return BeamColumn(quantity, int(match[2])) if match and quantity in _BY_BEAM else None
