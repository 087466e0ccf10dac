"""What every sensor has: its columns in an index, its checks, and its form as a model's input."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from freshbeam import limits
from freshbeam.conventions import Array, FloatArray
from freshbeam.errors import Rejected, UserError
from freshbeam.registry import Registry

SENSORS = Registry("sensor")

_USUAL_BYTES = 4096


def read_text(path: Path) -> str:
    with path.open("rb", _USUAL_BYTES) as file:
        content = file.read(_USUAL_BYTES)  # asking for the limit would allocate that much each time
        if len(content) == _USUAL_BYTES:
            content += file.read(limits.NUMBER_FILE_BYTES)
    if len(content) > limits.NUMBER_FILE_BYTES:
        raise Rejected(f"a file of over {limits.NUMBER_FILE_BYTES:,} bytes")
    return content.decode("utf-8-sig", "replace")


def parse_numbers(text: str) -> FloatArray:
    """Numbers set apart by white space, semicolons or commas."""
    text = text.strip("[]() \t\r\n").replace("−", "-")
    if "," in text and "." not in text and re.search(r"(?<!,)[\s;]", text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)  # something else separates: decimal commas
    try:
        return np.array(text.replace(",", " ").replace(";", " ").split(), dtype=float)
    except ValueError:
        raise Rejected("not a list of numbers") from None


def as_numbers(observation: Any) -> FloatArray:
    try:
        return np.asarray(observation, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise Rejected("not a list of numbers") from None


@dataclass
class Sensor:
    """A sensor that reports a fixed count of numbers, standardised on the training slots.

    To add one, subclass this, name its `columns` or `fields`, and override `read` if its
    files are not plain text.
    """

    kind: ClassVar[str] = "numbers"
    columns: ClassVar[tuple[str, ...]] = ()  # each names a file per slot; the first found is used
    fields: ClassVar[tuple[str, ...]] = ()  # or these hold the numbers, as "name|other name"
    unit: ClassVar[str] = ""  # as `inspect` adds it to the name
    width: ClassVar[int | None] = None
    dtype: ClassVar[type] = np.float32  # of a prepared observation
    sees_street: ClassVar[bool] = False  # it sees all users at once, and is not one user's own
    fan: ClassVar[float] = 0.0  # radians across its pictures, if they are of range against angle

    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> FloatArray:
        return parse_numbers(read_text(path))

    @classmethod
    def check(cls, observation: Any) -> FloatArray:
        """The observation as numbers; `Rejected` if no site could have produced it."""
        values = as_numbers(observation).ravel()
        if not values.size:
            raise Rejected("empty")
        if cls.width and values.size != cls.width:
            raise Rejected(f"not {cls.width} numbers")
        if not np.isfinite(values).all():
            raise Rejected("not finite")
        return values

    @classmethod
    def fit(cls, recordings: list[FloatArray]) -> "Sensor":
        """Learn the scaling from each recording's training observations."""
        values = np.concatenate(recordings)
        return cls(values.mean(0).tolist(), spread_of(values).tolist())

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.mean),)

    def prepare(self, observation: Any) -> Array:
        values = self.check(observation)
        if values.shape != self.shape:
            raise Rejected(f"not {self.shape[0]} numbers")
        return self._standardise(values)

    def _standardise(self, values: FloatArray) -> Array:
        # The clip keeps a wild but finite value from overflowing the network.
        return ((values - self.mean) / self.scale).clip(-1e3, 1e3).astype(np.float32)

    def sightings(self, observation: Any) -> FloatArray:
        """The observation for the tracker: a row per candidate, of its score and its numbers."""
        return np.array([[1, *self.prepare(observation).ravel().tolist()]], dtype=float)

    def sighting_error(self, numbers: FloatArray) -> FloatArray:
        """As `unit_error`, of a candidate's numbers."""
        return self.unit_error()

    def metres(self, numbers: FloatArray) -> FloatArray | None:
        """The length of a unit of each of a candidate's numbers, if that is known."""
        return None

    def mark(self, prepared: Array) -> int | None:
        """A checksum, where an exact repeat means that the sensor is stuck."""
        return None

    def unit_error(self) -> FloatArray:
        """A typical error of each prepared number; `--noise 1` adds this much."""
        return np.full(self.shape, 0.05)

    def describe(self) -> dict[str, Any]:
        """For JSON. A user's class is named if the built-in one could not stand in for it."""
        state = {name: _plain(self, name) for name in vars(self)}
        classes = type(self).__mro__
        built_in = next(each for each in classes if each.__module__.startswith("freshbeam."))
        changed = {name for each in classes[: classes.index(built_in)] for name in vars(each)}
        own = (changed - _READING) & set(dir(built_in)) or state.keys() - vars(built_in()).keys()
        plugin = {"plugin": type(self).__name__} if any(n[:2] != "__" for n in own) else {}
        return {"kind": built_in().kind, **state, **plugin}


# What a user's sensor may replace and still be served without its plugin.
_READING = {"read", "fit", "columns", "fields", "kind", "unit", "width", "unit_error"}


def _plain(sensor: Sensor, name: str) -> Any:
    value = getattr(sensor, name)
    if isinstance(value, np.ndarray | np.generic):
        return {"ndarray": value.tolist(), "dtype": value.dtype.str}
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        raise UserError(
            f"{type(sensor).__name__}.{name} cannot be saved with the model. Keep a sensor's "
            "state in numbers, strings, lists and arrays."
        ) from None
    return value


def spread_of(values: FloatArray) -> FloatArray:
    spread = values.std(0)
    return np.where(spread > 1e-9, spread, 1.0)
