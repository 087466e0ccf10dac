"""Decoded frames, kept on disk and memory-mapped, so that each is decoded once."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from freshbeam import files, progress
from freshbeam.conventions import Array, IntArray
from freshbeam.data import cache
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors import Sensor

FORMAT = 2  # raise it when decoding changes
_NOTE = np.dtype([("stamp", "i8", 3), ("mark", "i8"), ("fault", "S64")])


class FrameCache:
    """One recording's frames at one size. `notes` has each frame's checksum, or its fault."""

    def __init__(self, paths: list[Path | None], camera: Sensor) -> None:
        self.paths = paths
        self.camera = camera
        self.folder = cache.root() / files.digest(FORMAT, camera.describe(), paths)
        self.shape = (len(paths), *camera.shape)
        self.notes = np.zeros(len(paths), _NOTE)
        self.pixels: Array = np.empty((0, *camera.shape), np.uint8)

    def fill(self, rows: IntArray) -> None:
        """Decode those of these frames that are not cached, or whose files have changed."""
        stamps = np.array([cache.stamp(self.paths[row]) for row in rows.tolist()]).reshape(-1, 3)
        with cache.locked(self.folder):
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
        with (self.folder / "pixels").open("ab") as file:
            file.truncate(size)

    def _decode(self, rows: IntArray, stamps: IntArray) -> None:
        from joblib import cpu_count  # slow to import, and not needed when all are cached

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
        source, (height, width, _) = next(filter(None, self.paths)).parent, self.camera.shape
        count = int(((self.notes["stamp"][:, 0] > 0) & (self.notes["fault"] == b"")).sum())
        about = f"{count} frames at {width}×{height}"
        cache.label(self.folder, source, about, count * height * width * 3)
