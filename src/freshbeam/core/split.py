"""How a recording is cut, in time order, into training, validation and test slots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from freshbeam.errors import UserError

PASSES = "passes:"


class Split(NamedTuple):
    """The first two parts, as counts or as fractions, of slots or of whole passes."""

    train: float
    validation: float
    by_passes: bool = False

    def __str__(self) -> str:
        return f"{PASSES * self.by_passes}{self.train},{self.validation}"

    @property
    def counts_slots(self) -> bool:
        return self.train >= 1 and not self.by_passes

    def borders(self, pass_starts: Sequence[int], slots: int) -> tuple[int, int]:
        """The rows at which the validation and the test slots begin."""
        starts = pass_starts if self.by_passes else range(slots)
        scale = len(starts) if self.train < 1 else 1
        # Rounded first, since 0.7 + 0.15 is a little under 0.85.
        ends = (self.train, round(self.train + self.validation, 9))
        first, second = (round(end * scale) for end in ends)
        return (
            starts[first] if first < len(starts) else slots,
            starts[second] if second < len(starts) else slots,
        )


def parse_split(split: Any) -> Split | None:
    """From "3000,1000", "0.7,0.15", "passes:0.7,0.15" or a pair of numbers."""
    if split is None or isinstance(split, Split):
        return split
    text = ",".join(map(str, split)) if isinstance(split, list | tuple) else str(split).strip()
    by_passes = text.startswith(PASSES)
    try:
        train, validation = map(float, text.removeprefix(PASSES).split(","))
    except ValueError:
        train = validation = 0.0
    if min(train, validation) > 0 and train + validation < 1:
        return Split(train, validation, by_passes)
    if all(count >= 1 and count.is_integer() for count in (train, validation)):
        return Split(int(train), int(validation), by_passes)
    raise UserError(
        f"split (--split) is {split!r}. Give the slots for training and for validation, as "
        "3000,1000; fractions that leave some for testing, as 0.7,0.15; or passes:0.7,0.15."
    )
