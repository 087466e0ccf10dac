"""What a study keeps on disk. A file's name is a digest of all that its content depends on."""

import csv
import json
import logging
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from freshbeam import __version__, files
from freshbeam.errors import UserError

log = logging.getLogger(__name__)

FORMAT = 1
OUTPUTS = ("results.csv", "report.html", "figures", "tables")
Scores = dict[str, dict[str, Any]]  # by key


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def marker(self) -> Path:
        """The file that makes this a study's folder."""
        return self.path / "study.json"

    def model(self, key: str) -> Path:
        return self.path / "models" / f"{key}.safetensors"

    def read_scores(self, keys: Iterable[str]) -> Scores:
        """Without those that are absent or damaged: they are made again."""
        scores = {}
        for key in keys:
            with suppress(FileNotFoundError, ValueError):
                scores[key] = json.loads((self.path / "scores" / f"{key}.json").read_bytes())
        return scores

    def write_score(self, key: str, score: dict[str, Any]) -> None:
        files.write(self.path / "scores" / f"{key}.json", json.dumps(score))

    def reported(self) -> int:
        """The rows of results.csv."""
        file = self.path / "results.csv"
        lines = file.read_text("utf-8", "replace").splitlines(True) if file.exists() else []
        return sum(1 for _ in csv.DictReader(lines))

    def version(self) -> str:
        """The version of freshbeam that made the results here; this one if there are none."""
        marker = self.marker
        if not marker.exists():
            if taken := [name for name in OUTPUTS if (self.path / name).exists()]:
                raise UserError(
                    f"{self.path} has a {taken[0]} of its own. Give another out (--out)."
                )
            return __version__
        try:
            noted = json.loads(marker.read_bytes())
            newer, version = noted["format"] > FORMAT, re.sub(r"[^\w.]", "", noted["version"])
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{marker} is not freshbeam's. Give another out (--out).") from None
        if newer:
            raise UserError(f"{self.path} is a study of a newer freshbeam. Upgrade freshbeam.")
        return version

    def claim(self) -> None:
        """Make this the folder of this version's study. Another version's report is set aside."""
        if (version := self.version()) != __version__:
            earlier = self.path / f"version-{version}-{uuid.uuid4().hex[:6]}"
            earlier.mkdir()
            for name in OUTPUTS:
                if (self.path / name).exists():
                    (self.path / name).rename(earlier / name)
            log.info("Fitting again, as this is another version. The old report is in %s.", earlier)
        files.write(self.marker, json.dumps({"format": FORMAT, "version": __version__}))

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
