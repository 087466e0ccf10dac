"""Writing files: never over an input, and so that a reader never sees a part of one."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from freshbeam.conventions import PathLike
from freshbeam.errors import UserError

MARK_BYTES = 4096  # at either end of a file

plugins: set[Path] = set()  # every command reads those that are loaded


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():  # renaming would destroy a device
        raise UserError(f"{path} is not an ordinary file. Give the name of a file to write.")
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write(path: PathLike, content: str | bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def check_output(
    path: PathLike, overwrite: bool, inputs: Iterable[Any] = (), mark: bytes | None = None
) -> None:
    """The rule for every output: refuse one that would destroy something.

    It never replaces one of `inputs`: paths, or recordings and models with their `sources`.
    It replaces another file only with `overwrite`, unless that is empty or has the pattern `mark`,
    which tells an earlier output of the same kind that is quickly made again.
    """
    path = Path(path)
    if not path.exists():
        return
    if not path.is_file():
        raise UserError(f"{path} is not an ordinary file. Give the name of a file to write.")
    status = path.stat()
    for given in (*inputs, *plugins):
        for source in getattr(given, "sources", [given] if given else []):
            with suppress(OSError):
                if os.path.samestat(status, os.stat(source)):  # noqa: PTH116 (there are many)
                    raise UserError(f"{path} is an input of this command. Choose another name.")
    if not (overwrite or not status.st_size or (mark and re.search(mark, _ends(path)))):
        raise UserError(
            f"{path} already exists. Choose another name, or give overwrite=True (--overwrite)."
        )


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        first = file.read(MARK_BYTES)
        file.seek(max(path.stat().st_size - MARK_BYTES, len(first)))
        return first + file.read()


def digest(*parts: Any) -> str:
    """A short name for bytes and JSON values."""
    total = hashlib.sha256()
    for part in parts:
        plain = isinstance(part, bytes | memoryview)
        total.update(part if plain else json.dumps(part, sort_keys=True, default=str).encode())
    return total.hexdigest()[:24]


def digest_file(path: Path) -> str:
    """`digest` of the file's bytes, which are never held all at once."""
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            total.update(block)
    return total.hexdigest()[:24]


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
