"""Nested values as JSON plus named arrays, so that a site or a belief is stored without pickle."""

from collections import deque
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from freshbeam.conventions import Array
from freshbeam.errors import UserError


class Packer:
    """Gathers the arrays of all that it packs. A named tuple that occurs twice is packed once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # holding each keeps its id its own

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self(each) for each in value]
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            if id(value) in self._seen:
                return {"same": self._seen[id(value)][0]}
            fields = {name: self(each) for name, each in value._asdict().items()}
            self._seen[id(value)] = (len(self._seen), value)
            return {"named": [type(value).__name__, fields]}
        if isinstance(value, np.ndarray | bytes):
            name, raw = str(len(self.arrays)), isinstance(value, bytes)
            self.arrays[name] = np.frombuffer(value, np.uint8) if raw else np.asarray(value)
            return {"bytes" if raw else "array": name}
        if isinstance(value, tuple):
            return {"tuple": self(list(value))}
        if isinstance(value, dict):
            return {"dict": self([list(pair) for pair in value.items()])}
        if isinstance(value, deque):
            return {"deque": [self(list(value)), value.maxlen]}
        if isinstance(value, Fraction):
            return {"fraction": str(value)}
        if isinstance(value, np.random.Generator):
            return {"generator": value.bit_generator.state}
        raise UserError(
            f"A {type(value).__name__} cannot be saved. Keep the state of your policy or search in "
            "numbers, strings, lists, dictionaries and arrays."
        )


class Unpacker:
    """The reverse. It makes no named tuple but those of the `types` that it is given."""

    def __init__(self, arrays: Mapping[str, Array], types: Iterable[type]) -> None:
        self.arrays = arrays
        self.types = {each.__name__: each for each in types}
        self._made: list[Any] = []

    def __call__(self, packed: Any) -> Any:
        if isinstance(packed, list):
            return [self(each) for each in packed]
        if not isinstance(packed, dict):
            return packed
        ((kind, content),) = packed.items()
        match kind:
            case "named":
                fields = {name: self(each) for name, each in content[1].items()}
                self._made.append(self.types[content[0]](**fields))
                return self._made[-1]
            case "same":
                return self._made[content]
            case "array":
                return self.arrays[content]
            case "bytes":
                return self.arrays[content].tobytes()
            case "tuple":
                return tuple(self(content))
            case "dict":
                return dict(self(content))
            case "deque":
                return deque(self(content[0]), content[1])
            case "fraction":
                return Fraction(content)
            case "generator":
                generator = np.random.default_rng()
                generator.bit_generator.state = content
                return generator
        raise KeyError(kind)
