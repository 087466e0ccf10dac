"""What is wrong with a recording."""

from collections import Counter
from typing import Any

from freshbeam.conventions import IntArray, to_number

LISTED = 1000  # places of one kind; more are only counted


class Problems(dict[str, list[str]]):
    """Each kind of problem, and the places where it occurs."""

    def __init__(self) -> None:
        super().__init__()
        self.unlisted: Counter[str] = Counter()

    def add(self, kind: str, place: str) -> None:
        self.setdefault(kind, []).append(place)

    def at(self, kind: str, row: int, detail: object = "") -> None:
        self.add(kind, f"slot {to_number(row)}" + (f" ({detail})" if detail else ""))

    def at_each(self, kind: str, rows: IntArray) -> None:
        for row in rows[:LISTED].tolist():
            self.at(kind, row)
        self.unlisted[kind] += len(rows[LISTED:])

    def causes(self, *subjects: str) -> str:
        """The commonest problems of these sensors, as sentences for a message."""
        kinds = [kind for kind in self if kind.partition(":")[0] in subjects]
        kinds.sort(key=lambda kind: -len(self[kind]))
        return "".join(f" {kind}: {self[kind][0]}." for kind in kinds[:3])

    def summary(self) -> list[dict[str, Any]]:
        return [
            {"kind": kind, "count": len(places) + self.unlisted[kind], "examples": places[:3]}
            for kind, places in self.items()
        ]
