"""Array types, and the numbering: users count beams and slots from 1, arrays from 0."""

import os
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
PathLike: TypeAlias = str | os.PathLike[str]

Count = TypeVar("Count", int, Array)

NONE = -1  # in place of a missing index, label or age
RANKS = 5  # beams named in each slot


def to_number(index: Count) -> Count:
    return index + 1
