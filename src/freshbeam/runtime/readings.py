"""Measured powers as a caller hands them in."""

import math
from collections.abc import Mapping
from typing import Any

from freshbeam.core.codebook import Codebook
from freshbeam.errors import UserError
from freshbeam.runtime.clock import is_number

LARGEST_DB = 300.0


def read_levels(codebook: Codebook, powers: Any, db: Any) -> tuple[dict[int, float], list[int]]:
    """dB by beam index, from linear `powers` or `db` by id; and the ids whose reading failed."""
    given = db if powers is None else powers
    if (powers is None) == (db is None) or not isinstance(given, (dict, Mapping)):
        raise UserError("Give linear powers by beam, as in {33: 0.31}, or db={33: -71.0}.")
    levels, failed = {}, []
    value: Any
    for beam, value in given.items():
        index = codebook.index_of_id(beam)
        if not is_number(value):
            raise UserError(
                f"The power of beam {beam} is {value!r}, not a number. Leave out a beam that was "
                "not measured."
            )
        if db is None and value < 0:
            raise UserError(
                f"The linear power of beam {beam} is negative: {value}. If it is in dB, give it as "
                "db= (measured_db in the pipe)."
            )
        level = value if db is not None else 10 * math.log10(value) if value > 0 else math.nan
        if abs(level) < LARGEST_DB:
            levels[index] = float(level)
        else:
            failed.append(beam)
    return levels, failed
