"""The state of an unfinished training."""

import logging
import time
from pathlib import Path
from typing import Any

from freshbeam.conventions import Array
from freshbeam.core import store
from freshbeam.errors import UserError

log = logging.getLogger(__name__)

State = dict[str, dict[str, Array]]  # named groups of arrays


class Checkpoint:
    """A file that is saved after an epoch, at most every `interval` seconds."""

    def __init__(self, path: Path | None, interval: float = 0) -> None:
        self.path = path
        self.interval = interval
        self.saved = time.monotonic()
        self.others: list[Checkpoint] = []

    def of(self, sensor: str) -> "Checkpoint":
        """One for a sensor's detector, which is removed with this one."""
        path = self.path and self.path.with_suffix(f".{sensor}{self.path.suffix}")
        self.others.append(Checkpoint(path, self.interval))
        return self.others[-1]

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self.saved >= self.interval

    def save(self, state: State, notes: dict[str, Any]) -> None:
        assert self.path is not None
        flat = {f"{group}/{name}": t for group in state for name, t in state[group].items()}
        store.write(self.path, flat, notes)
        self.saved = time.monotonic()

    def load(self) -> tuple[State, dict[str, Any]] | None:
        if self.path is None or not self.path.exists():
            return None
        try:
            flat, notes = store.read(self.path)
        except UserError:
            log.warning("%s is damaged, so training starts again.", self.path)
            return None
        state: State = {}
        for key, array in flat.items():
            group, name = key.split("/", 1)
            state.setdefault(group, {})[name] = array
        return state, notes

    def remove(self) -> None:
        for each in (self, *self.others):
            if each.path:
                each.path.unlink(missing_ok=True)
