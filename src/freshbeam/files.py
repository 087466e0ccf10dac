"""Writing files so that a reader sees the old content or the new, never a part."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from freshbeam.conventions import PathLike
from freshbeam.errors import UserError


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


def check_free(path: PathLike, overwrite: bool) -> None:
    """Refuse, before any long work, an output that would destroy something."""
    if Path(path).is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file to write.")
    if Path(path).exists() and not overwrite:
        raise UserError(f"{path} already exists. Choose another name, or pass --overwrite.")


def digest(*parts: Any) -> str:
    """A short name for bytes and JSON values."""
    total = hashlib.sha256()
    for part in parts:
        plain = isinstance(part, bytes | memoryview)
        total.update(part if plain else json.dumps(part, sort_keys=True, default=str).encode())
    return total.hexdigest()[:24]


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
