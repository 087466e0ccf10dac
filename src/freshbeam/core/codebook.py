"""Beam ids, and the one place where they are converted.

A beam has three names:

- its *index* among the kept beams, from 0, which arrays use;
- its *id*, which the radio and its log use, and which may start at 0 or have gaps;
- its *number*, which users read: the id, or a count from 1 when only some beams are kept.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import IntArray
from freshbeam.errors import UserError


@dataclass(frozen=True)
class Codebook:
    all_ids: tuple[int, ...]  # of the radio's whole codebook, rising
    step: int = 1  # every so many are kept, from the first

    def __post_init__(self) -> None:
        _check_size(len(self.all_ids))
        if any(a >= b for a, b in pairwise((-1, *self.all_ids))):
            raise UserError(
                f"The beam ids are {spell_ids(self.all_ids)}. Give each once, from 0 upward."
            )

    @classmethod
    def counted(cls, beams: int, first: int = 1) -> "Codebook":
        _check_size(beams)
        return cls(tuple(range(first, first + beams)))

    @classmethod
    def spanning(cls, ids: Iterable[int]) -> "Codebook":
        """The shortest count from 1 that has these ids; from 0, if that is among them."""
        seen = set(ids)
        first = 0 if 0 in seen else 1
        return cls.counted(max(seen, default=0) - first + 1, first)

    @classmethod
    def parse(cls, text: str) -> "Codebook":
        """From ids and runs of them, as in "1-29,61-63"."""
        runs = [
            re.fullmatch(r"\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*", run) for run in text.split(",")
        ]
        spans = [range(int(run[1]), int(run[2] or run[1]) + 1) if run else range(0) for run in runs]
        if not all(spans):
            raise UserError(f"The beam ids {text!r} cannot be read. Write them as 1-29,61-63.")
        _check_size(sum(map(len, spans)))
        return cls(tuple(sorted(beam for span in spans for beam in span)))

    def __len__(self) -> int:
        return len(self.all_ids) // self.step

    def __str__(self) -> str:
        return f"{len(self)} beams with the ids {spell_ids(self.ids.tolist())}"

    @property
    def reduced(self) -> bool:
        return self.step > 1

    @property
    def whole(self) -> "Codebook":
        return replace(self, step=1)

    def keep(self, beams: int) -> "Codebook":
        """`beams` of these beams, at even steps from the first."""
        if beams < 1 or len(self) % beams:
            raise UserError(
                f"There are {len(self)} beams, which {beams} does not divide. "
                f"Give a divisor of {len(self)} as beams (--beams)."
            )
        return replace(self, step=self.step * len(self) // beams)

    @cached_property
    def ids(self) -> IntArray:
        """The radio's id at each index."""
        return np.array(self.all_ids[:: self.step], dtype=int)

    @cached_property
    def numbers(self) -> IntArray:
        """The number shown at each index."""
        return np.arange(len(self)) + 1 if self.reduced else self.ids

    @cached_property
    def _by_id(self) -> dict[int, int]:
        return {beam: index for index, beam in enumerate(self.ids.tolist())}

    @cached_property
    def _by_number(self) -> dict[int, int]:
        return {beam: index for index, beam in enumerate(self.numbers.tolist())}

    def index_of_id(self, beam: Any) -> int:
        index = _find(self._by_id, beam)
        if index is None:
            why = "is left out" if beam in self.all_ids else "does not exist"
            raise UserError(
                f"Beam {beam!r} {why}. Use the radio's ids {spell_ids([*self._by_id])}."
            )
        return index

    def index_of_number(self, beam: Any) -> int:
        index = _find(self._by_number, beam)
        if index is None:
            raise UserError(f"There is no beam {beam!r}. Use {spell_ids([*self._by_number])}.")
        return index

    def describe(self) -> dict[str, Any]:
        """For JSON. Ids from 1 without gaps are stored as their count, as format 1 did."""
        count = len(self.all_ids)
        counted = self.whole == self.counted(count)
        return {"beams": len(self), "codebook": count if counted else list(self.all_ids)}

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> "Codebook":
        ids = description["codebook"]
        whole = cls.counted(ids) if isinstance(ids, int) else cls(tuple(ids))
        return whole.keep(description["beams"])


def _check_size(beams: int) -> None:
    if beams > limits.BEAMS:
        raise UserError(f"{beams:,} beams are over the limit of {limits.BEAMS:,}.")


def _find(indices: dict[int, int], beam: Any) -> int | None:
    number = isinstance(beam, int | float | np.number) and not isinstance(beam, bool)
    return indices.get(beam) if number else None


def spell_ids(ids: Sequence[int]) -> str:
    """As "1 to 29, 61 to 63"."""
    runs = [[b for _, b in run] for _, run in groupby(enumerate(ids), lambda at: at[1] - at[0])]
    words = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(words if len(words) < 7 else [*words[:3], "...", words[-1]])
