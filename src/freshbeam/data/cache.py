"""Decoded frames, kept on disk and memory-mapped, so that each is decoded once."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from joblib import cpu_count
from platformdirs import user_cache_path

from freshbeam import files, progress
from freshbeam.conventions import Array, IntArray
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors import Sensor

FORMAT = 2  # raise it when decoding changes
_NOTE = np.dtype([("stamp", "i8", 3), ("mark", "i8"), ("fault", "S64")])


def root() -> Path:
    # A folder of its own, so that clearing it can never touch a user's files.
    return Path(os.environ.get("FRESHBEAM_CACHE") or user_cache_path("freshbeam")) / "frames-cache"


def _stamp(path: Path | None) -> tuple[int, int, int]:
    """Changes whenever the file does, even if its date is set back."""
    try:
        status = path.stat() if path else None
    except OSError:
        status = None
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if status else (-1, 0, 0)


class FrameCache:
    """One recording's frames at one size. `notes` has each frame's checksum, or its fault."""

    def __init__(self, paths: list[Path | None], camera: Sensor) -> None:
        self.paths = paths
        self.camera = camera
        self.folder = root() / files.digest(FORMAT, camera.describe(), paths)
        self.shape = (len(paths), *camera.shape)
        self.notes = np.zeros(len(paths), _NOTE)
        self.pixels: Array = np.empty((0, *camera.shape), np.uint8)

    def fill(self, rows: IntArray) -> None:
        """Decode those of these frames that are not cached, or whose files have changed."""
        stamps = np.array([_stamp(self.paths[row]) for row in rows.tolist()]).reshape(-1, 3)
        root().mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            self._open()
            stale = (self.notes["stamp"][rows] != stamps).any(1)
            if stale.any():
                self._decode(rows[stale], stamps[stale])
            self.pixels = np.memmap(self.folder / "pixels", np.uint8, "r", shape=self.shape)

    def _open(self) -> None:
        size = int(np.prod(self.shape))
        try:
            self.notes = np.frombuffer((self.folder / "notes").read_bytes(), _NOTE).copy()
            if (
                len(self.notes) == len(self.paths)
                and (self.folder / "pixels").stat().st_size == size
            ):
                return
        except (OSError, ValueError):
            pass
        self.notes = np.zeros(len(self.paths), _NOTE)
        files.write(self.folder / "notes", self.notes.tobytes())
        source = next(path for path in self.paths if path).parent
        files.write(self.folder / "about", f"{source} at {self.shape[2]}×{self.shape[1]}")
        with (self.folder / "pixels").open("ab") as file:
            file.truncate(size)

    def _decode(self, rows: IntArray, stamps: IntArray) -> None:
        def attempt(row: int) -> Array | Rejected:
            try:
                return self.camera.prepare(self.paths[row])
            except Rejected as reason:
                return reason

        batches = np.array_split(np.arange(len(rows)), -(-len(rows) // 256))
        threads = int(os.environ.get("OMP_NUM_THREADS") or cpu_count())
        # Written through the file: a full disk would kill a process that writes through a map.
        with (
            (self.folder / "pixels").open("rb+") as file,
            ThreadPoolExecutor(threads) as pool,
            progress.bar("Decoding frames", len(batches)) as advance,
        ):
            for batch in batches:
                results = pool.map(attempt, rows[batch].tolist())
                for row, stamp, frame in zip(rows[batch], stamps[batch], results, strict=True):
                    if isinstance(frame, Rejected):
                        self.notes[row] = (stamp, 0, str(frame).encode())
                    else:
                        file.seek(int(row) * frame.nbytes)
                        file.write(frame.data)
                        self.notes[row] = (stamp, self.camera.mark(frame), b"")
                advance("")
            file.flush()
            os.fsync(file.fileno())
        # Last, so that no note vouches for pixels that a kill cut short.
        files.write(self.folder / "notes", self.notes.tobytes())


def content_digest(paths: list[Path | None]) -> str:
    """A digest of these files' bytes, read again only when one of them changes."""
    note = root() / "digests" / files.digest(paths, [_stamp(path) for path in paths])
    if not note.is_file():
        each = [path and path.is_file() and files.digest(path.read_bytes()) for path in paths]
        files.write(note, files.digest(each))
    return note.read_text()


def entries() -> list[dict[str, Any]]:
    """What the cache holds: each entry's frames, and the bytes that they take."""
    listed = []
    for about in sorted(root().glob("*/about")):
        notes = np.fromfile(about.with_name("notes"), _NOTE)
        frames = int(((notes["stamp"][:, 0] > 0) & (notes["fault"] == b"")).sum())
        size = about.with_name("pixels").stat().st_size * frames // max(len(notes), 1)
        listed.append({"source": about.read_text("utf-8"), "frames": frames, "bytes": size})
    return listed


def clear() -> None:
    for folder in root().glob("*/"):
        if folder.is_dir():
            with FileLock(f"{folder}.lock"):
                shutil.rmtree(folder)
