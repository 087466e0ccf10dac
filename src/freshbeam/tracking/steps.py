"""Fitting in small steps.

A fitting function is a generator that pauses every few milliseconds. Training runs it to its end;
a predictor that learns in service takes one step a slot.
"""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

Result = TypeVar("Result")
Steps: TypeAlias = Generator[None, None, Result]


def finish(steps: Steps[Result]) -> Result:
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value
