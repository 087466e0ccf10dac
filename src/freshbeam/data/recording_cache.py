"""Recordings as they were last read, for as long as none of their files has changed."""

import json
import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache as once
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import files
from freshbeam.conventions import Array
from freshbeam.core.codebook import Codebook
from freshbeam.core.packing import Packer, Unpacker
from freshbeam.data import cache
from freshbeam.data.cache import Stamp
from freshbeam.data.problems import Problems
from freshbeam.data.recording import Recording
from freshbeam.sensing.sensors import SENSORS

LEAST_SLOTS = 1000  # a shorter recording is read in no time


class RecordingCache:
    """The entry for these index files, read with these `options`."""

    def __init__(self, indexes: list[Path], options: Any) -> None:
        self.index = indexes[0].resolve()
        self.folder = cache.root() / files.digest(indexes, self.index, options)
        # A plugin's `read` may depend on anything, and a pipe can be read only once.
        self.usable = not SENSORS.sources and all(index.is_file() for index in indexes)
        self.stamps = {index: cache.stamp(index) for index in indexes}
        self.key = files.digest(_code(), [*map(files.digest_file, indexes)]) if self.usable else ""

    def read(self) -> Recording | None:
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            (self.folder / "recording.npz").open("rb") as file,
            np.load(file) as stored,
        ):
            if stored["key"] == self.key:
                now = chain.from_iterable(map(cache.stamp, _texts(stored["watched"])))
                if np.array_equal(np.fromiter(now, np.int64), stored["stamps"].ravel()):
                    return _restore(stored)
        return None

    def write(self, recording: Recording, watched: dict[str, Stamp]) -> None:
        """`watched` has each other file's and folder's stamp from just before it was read."""
        edited = any(cache.stamp(index) != before for index, before in self.stamps.items())
        if edited or not self.usable or len(recording) < LEAST_SLOTS:
            return
        arrays: dict[str, Any] = _arrays(recording) | {"key": self.key}
        arrays |= {"watched": _bytes([*watched]), "stamps": np.array([*watched.values()])}
        with suppress(OSError):  # a cache that is full or read-only only costs time
            cache.make_root()
            with files.atomic(self.folder / "recording.npz") as path:
                np.savez(path, **arrays)  # safetensors would copy the powers twice over
                size = path.stat().st_size
            cache.label(self.folder, self.index, f"{len(recording)} slots", size)


@once
def _code() -> str:
    """Another build may read the same files in another way."""
    packages = (Path(__file__).parents[1] / name for name in ("core", "data", "sensing"))
    sources = sorted(file for package in packages for file in package.rglob("*.py"))
    return files.digest(*map(Path.read_bytes, sources))


def _bytes(value: Any) -> Array:
    return np.frombuffer(json.dumps(value, default=str).encode(), np.uint8)


def _texts(array: Array) -> Any:
    return json.loads(array.tobytes())


def _arrays(recording: Recording) -> dict[str, Array]:
    """Long lists are not given to the `Packer`, which would take each of their items in turn."""
    fields, pack = dict(vars(recording)), Packer()
    lists = {name: fields.pop(name) for name in ("columns", "sources", "problems")}
    frames = {n: rows for n, rows in recording.observations.items() if isinstance(rows, list)}
    names = {n: fields.pop(n).tolist() for n in ("passes", "users") if _are_names(fields[n])}
    fields["observations"] = recording.observations | dict.fromkeys(frames)
    fields["codebook"] = recording.codebook.all_ids
    fields["candidates"] = {
        name: (np.concatenate(boxes), np.cumsum([0, *map(len, boxes)]))
        for name, boxes in recording.candidates.items()
    }
    described = _bytes([pack(fields), lists, frames, names, recording.problems.unlisted])
    return pack.arrays | {"described": described}


def _are_names(values: Array | None) -> bool:
    return values is not None and values.dtype == object


def _restore(arrays: Mapping[str, Array]) -> Recording:
    packed, lists, frames, names, unlisted = _texts(arrays["described"])
    fields = Unpacker(arrays, ())(packed) | lists
    fields |= {name: np.array(values, object) for name, values in names.items()}
    folder = once(Path)  # parsing a whole path for each frame would double the time
    for name, paths in frames.items():
        parts = (path and path.rpartition(os.sep) for path in paths)
        fields["observations"][name] = [
            each and folder(each[0] + os.sep) / each[2] for each in parts
        ]
    for name, (boxes, borders) in fields["candidates"].items():
        fields["candidates"][name] = [boxes[a:b] for a, b in pairwise(borders.tolist())]
    problems = Problems()
    problems.update(fields["problems"])
    problems.unlisted.update(unlisted)
    return Recording(**fields | {"codebook": Codebook(fields["codebook"]), "problems": problems})
