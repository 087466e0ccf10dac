"""What a study keeps on disk. A file's name is a digest of all that its content depends on."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from freshbeam import files
from freshbeam.errors import UserError

log = logging.getLogger(__name__)

FORMAT = 1
OUTPUTS = ("results.csv", "report.html", "figures", "tables")


@dataclass(frozen=True)
class Folder:
    path: Path

    def model(self, key: str) -> Path:
        return self.path / "models" / f"{key}.safetensors"

    def read_score(self, key: str) -> dict[str, Any] | None:
        """None for one that is absent or damaged: it is made again."""
        try:
            return json.loads((self.path / "scores" / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def write_score(self, key: str, score: dict[str, Any]) -> None:
        files.write(self.path / "scores" / f"{key}.json", json.dumps(score))

    def claim(self) -> None:
        """Make this a study's folder, unless that would overwrite someone's files."""
        marker = self.path / "study.json"
        if not marker.exists():
            if taken := [name for name in OUTPUTS if (self.path / name).exists()]:
                raise UserError(f"{self.path} has a {taken[0]} of its own. Give another --out.")
            files.write(marker, json.dumps({"format": FORMAT}))
        try:
            newer = json.loads(marker.read_bytes())["format"] > FORMAT
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{marker} is not freshbeam's. Give another --out.") from None
        if newer:
            raise UserError(f"{self.path} is a study of a newer freshbeam. Upgrade freshbeam.")

    @contextmanager
    def locked(self, work: str) -> Iterator[None]:
        """Wait until no other command does this work here."""
        lock = FileLock(self.path / f".{work}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.info("Another command is %s in %s. Waiting for it.", work, self.path)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
