"""A log of service, in the form that `inspect` and `train` read. It holds users' positions."""

import csv
import io
import json
import os
import uuid
import weakref
from collections import deque
from collections.abc import Hashable, Mapping
from pathlib import Path
from threading import Lock
from typing import Any, TextIO

import numpy as np
from PIL import Image

from freshbeam import files
from freshbeam.conventions import PathLike
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import Box, Camera, Gps, Sensor
from freshbeam.sensing.spec import Spec

HELD = 32  # a user's newest rows wait so many slots, for what arrives late

Row = dict[str, Any]


class Log:
    """A row per user and slot. An earlier log of the same columns is added to."""

    def __init__(self, path: PathLike, spec: Spec, inputs: list[Any]) -> None:
        self.path, self.spec = Path(path), spec
        self.powers = [f"power_db_{beam}" for beam in spec.codebook.ids.tolist()]
        self.columns = {name: _columns(name, sensor) for name, sensor in spec.sensors.items()}
        header = ["time", "user", "pass", *(c for its in self.columns.values() for c in its)]
        header += self.powers
        files.check_output(path, True, inputs)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(0o600)
        with self.path.open("rb+") as earlier:
            first = earlier.readline(2**20)
            if first and first.strip() != ",".join(header).encode():
                raise UserError(
                    f"{path} exists, and is not a log of this model. Choose another name."
                )
            _drop_torn_line(earlier)
        file = self.path.open("a", 1, "utf-8", newline="")
        self.writer = csv.DictWriter(file, header, lineterminator="\n")
        if not first:
            self.writer.writeheader()
        self.run = uuid.uuid4().hex[:6]  # tells this run's passes from those before it
        self.rows: dict[Hashable, deque[Row]] = {}
        self._lock = Lock()
        self.close = weakref.finalize(self, _close, file, self.writer, self.rows)

    def slot(self, user: Hashable, name: Any, number: int, seconds: float) -> None:
        """Begin a row of this user's pass with this `number`."""
        with self._lock:
            rows = self.rows.setdefault(user, deque())
            name = files.as_text(str(name))
            rows.append(
                {"time": round(seconds, 6), "user": name, "pass": f"run {self.run} {name} {number}"}
            )
            if len(rows) > HELD:
                self.writer.writerow(rows.popleft())

    def flush(self, user: Hashable = None) -> None:
        """Write the rows of a user whose pass has ended; by default, everyone's."""
        with self._lock:
            for each in [*self.rows] if user is None else [user]:
                self.writer.writerows(self.rows.pop(each, ()))

    def add(self, user: Hashable, seconds: float, cells: Row) -> None:
        """Put cells into the row nearest their time of capture, if that is still held."""
        with self._lock:
            rows = self.rows.get(user)
            if rows and (len(rows) < HELD or seconds >= rows[0]["time"]):
                min(rows, key=lambda row: abs(row["time"] - seconds)).update(cells)

    def power_cells(self, levels: Mapping[int, float]) -> Row:
        return {self.powers[beam]: round(level, 3) for beam, level in levels.items()}

    def sensor_cells(self, name: str, observation: Any) -> Row:
        sensor = self.spec.sensors[name]
        if isinstance(sensor, Camera):
            values = [files.as_text(self._file(name, observation))]
        elif isinstance(sensor, Box):
            values = [json.dumps(sensor.candidates(observation).tolist())]
        else:
            values = sensor.check(observation).tolist()
        return dict(zip(self.columns[name], values, strict=False))

    def _file(self, name: str, observation: Any) -> str:
        """A copy beside the log, since a camera may write each frame over the last."""
        if isinstance(observation, str | os.PathLike):
            content, suffix = Path(observation).read_bytes(), Path(observation).suffix
        elif isinstance(observation, bytes | bytearray | memoryview):
            content, suffix = bytes(observation), ".jpg"
        else:
            buffer, suffix = io.BytesIO(), ".jpg" if name == "camera" else ".npy"
            if name == "camera":
                Image.fromarray(np.asarray(observation)).convert("RGB").save(
                    buffer, "JPEG", quality=95
                )
            else:
                np.save(buffer, observation, allow_pickle=False)
            content = buffer.getvalue()
        folder = self.path.with_name(f"{self.path.stem}-frames")
        folder.mkdir(0o700, exist_ok=True)
        (file := folder / f"{uuid.uuid4().hex}{suffix}").write_bytes(content)
        return f"{folder.name}/{file.name}"


def _columns(name: str, sensor: Sensor) -> list[str]:
    fields = [field.split("|")[0] for field in sensor.fields]
    if isinstance(sensor, Camera | Box):
        return [name]
    if not fields:
        raise UserError(
            f"The sensor {name} cannot be logged: it names no `fields` for its numbers."
        )
    return [*fields, "height_m"] if isinstance(sensor, Gps) else fields


def _drop_torn_line(file: io.BufferedRandom) -> None:
    """A kill may have cut the last row short, and a number with it."""
    start = file.seek(max(file.seek(0, os.SEEK_END) - 2**20, 0))
    file.truncate(start + file.read().rfind(b"\n") + 1)


def _close(file: TextIO, writer: Any, rows: dict[Hashable, deque[Row]]) -> None:
    with file:
        for held in rows.values():
            writer.writerows(held)
        rows.clear()
