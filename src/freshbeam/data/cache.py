"""The folder that keeps what is slow to read again. Any of it may be deleted at any time."""

import json
import os
import shutil
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from freshbeam import files
from freshbeam.conventions import PathLike

Stamp = tuple[int, int, int]
ABSENT, UNSURE = (-1, 0, 0), (-2, 0, 0)


def root() -> Path:
    # A folder of its own, so that clearing it can never touch a user's files.
    return Path(os.environ.get("FRESHBEAM_CACHE") or user_cache_path("freshbeam")) / "frames-cache"


def stamp(path: PathLike | None) -> Stamp:
    """Changes whenever the file does, even if its date is set back."""
    try:
        status = os.stat(path or "")  # noqa: PTH116 (a Path costs more than the call)
    except OSError:
        return ABSENT
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled_stamp(path: str) -> Stamp:
    """The stamp; or `UNSURE`, which matches none, if the file may yet change within its tick."""
    _, modified, changed = found = stamp(path)
    tick = 2e9 if modified % 10**9 == 0 else 2e7  # FAT counts in steps of two seconds
    return found if time.time_ns() - max(modified, changed) > tick else UNSURE


def make_root() -> None:
    """For its owner alone, since it holds users' positions and pictures."""
    root().mkdir(0o700, parents=True, exist_ok=True)


def locked(entry: Path) -> AbstractContextManager:
    from filelock import FileLock  # slow to import

    make_root()
    return FileLock(f"{entry}.lock")


def label(entry: Path, source: Path, holds: str, size: int) -> None:
    """Note what `entries` tells of this one."""
    files.write(entry / "label", json.dumps({"source": str(source), "holds": holds, "bytes": size}))


def content_digest(paths: list[Path | None]) -> str:
    """A digest of these files' bytes, read again only when one of them changes."""
    note = root() / "digests" / files.digest(paths, [stamp(path) for path in paths])
    if not note.is_file():
        each = [path and path.is_file() and files.digest_file(path) for path in paths]
        make_root()
        files.write(note, files.digest(each))
    return note.read_text()


def entries() -> list[dict[str, Any]]:
    return [json.loads(each.read_bytes()) for each in sorted(root().glob("*/label"))]


def clear() -> None:
    for entry in root().glob("*/"):
        if entry.is_dir():
            with locked(entry):
                shutil.rmtree(entry)
