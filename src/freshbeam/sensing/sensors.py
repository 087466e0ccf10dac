"""Sensors: where an index keeps their observations, and how one becomes a network's input."""

import math
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from freshbeam import limits
from freshbeam.conventions import Array, FloatArray
from freshbeam.errors import Rejected
from freshbeam.registry import Registry
from freshbeam.sensing import frames

SENSORS = Registry("sensor")

METRES_PER_DEGREE = 111_195.0


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(limits.NUMBER_FILE_BYTES + 1)
    if len(content) > limits.NUMBER_FILE_BYTES:
        raise Rejected(f"a file of over {limits.NUMBER_FILE_BYTES:,} bytes")
    return content.decode("utf-8-sig", "replace")


def parse_numbers(text: str) -> FloatArray:
    """Numbers set apart by white space, semicolons or commas."""
    text = text.strip("[]() \t\r\n")
    if "," in text and "." not in text and re.search(r"(?<!,)[\s;]", text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)  # something else separates: decimal commas
    try:
        return np.array(text.replace(",", " ").replace(";", " ").split(), dtype=float)
    except ValueError:
        raise Rejected("not a list of numbers") from None


@dataclass
class Sensor:
    """A sensor that reports a fixed count of numbers, standardised on the training slots.

    To add one, subclass this, name its `columns` or `fields`, and override `read` if its
    files are not plain text.
    """

    kind: ClassVar[str] = "numbers"
    columns: ClassVar[tuple[str, ...]] = ()  # each names a file per slot; the first found is used
    fields: ClassVar[tuple[str, ...]] = ()  # or these hold the numbers, as "name|other name"
    width: ClassVar[int | None] = None
    dtype: ClassVar[type] = np.float32  # of a prepared observation

    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> FloatArray:
        return parse_numbers(read_text(path))

    @classmethod
    def check(cls, observation: Any) -> FloatArray:
        """The observation as numbers; `Rejected` if no site could have produced it."""
        try:
            values = np.asarray(observation, dtype=float).ravel()
        except (TypeError, ValueError, OverflowError):
            raise Rejected("not a list of numbers") from None
        if not values.size:
            raise Rejected("empty")
        if cls.width and values.size != cls.width:
            raise Rejected(f"not {cls.width} numbers")
        if not np.isfinite(values).all():
            raise Rejected("not finite")
        return values

    @classmethod
    def fit(cls, recordings: list[FloatArray]) -> "Sensor":
        """Learn the scaling from each recording's training observations."""
        values = np.concatenate(recordings)
        return cls(values.mean(0).tolist(), _spread(values).tolist())

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.mean),)

    def prepare(self, observation: Any) -> Array:
        values = self.check(observation)
        if values.shape != self.shape:
            raise Rejected(f"not {self.shape[0]} numbers")
        return self._standardise(values)

    def _standardise(self, values: FloatArray) -> Array:
        # The clip keeps a wild but finite value from overflowing the network.
        return ((values - self.mean) / self.scale).clip(-1e3, 1e3).astype(np.float32)

    def mark(self, prepared: Array) -> int | None:
        """A checksum, where an exact repeat means that the sensor is stuck."""
        return None

    def unit_error(self) -> FloatArray:
        """A typical error of each prepared number; `--noise 1` adds this much."""
        return np.full(self.shape, 0.05)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


def _spread(values: FloatArray) -> FloatArray:
    spread = values.std(0)
    return np.where(spread > 1e-9, spread, 1.0)


@SENSORS.add("camera")
@dataclass
class Camera(Sensor):
    kind = "camera"
    dtype = np.uint8
    columns = ("unit1_rgb", "unit1_rgb_1", "image", "image_path", "camera", "frame")

    size: tuple[int, int] = (224, 224)  # width, height
    coarse: bool = False  # see `frames.decode`

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size[1], self.size[0], 3)

    def prepare(self, observation: Any) -> Array:
        return frames.decode(observation, (self.size[0], self.size[1]), self.coarse)

    def mark(self, prepared: Array) -> int | None:
        return frames.checksum(prepared)

    def unit_error(self) -> FloatArray:
        return np.array(5.0)  # grey levels


@SENSORS.add("box")
class Box(Sensor):
    """The user's box in the frame: centre x, centre y, width and height, as fractions."""

    kind = "box"
    columns = ("unit1_bbox", "unit1_bbox_1", "bbox", "box")
    fields = ("box_x", "box_y", "box_w|box_width", "box_h|box_height")
    width = 4

    @classmethod
    def read(cls, path: Path) -> FloatArray:
        """A YOLO file: a line of class, box and perhaps confidence per object."""
        lines = [parse_numbers(line) for line in read_text(path).splitlines() if line.strip()]
        if any(len(line) not in (5, 6) for line in lines):
            raise Rejected("not in YOLO's format")
        boxes = [line for line in lines if line[0] == 0]  # class 0 is the transmitter
        if not boxes:
            raise Rejected("no detection")
        if len(boxes) > 1 and any(len(box) == 5 for box in boxes):
            raise Rejected("several transmitters, and no confidence to choose by")
        return max(boxes, key=lambda box: box[-1])[1:5]

    @classmethod
    def check(cls, observation: Any) -> FloatArray:
        box = super().check(observation)
        if box.min() < -0.5 or box.max() > 1.5 or box[2:].min() <= 0:
            raise Rejected("not a box in fractions of the frame")
        return box

    def unit_error(self) -> FloatArray:
        return 0.005 / np.array(self.scale)


@SENSORS.add("gps")
@dataclass
class Gps(Sensor):
    """Latitude and longitude, turned into metres along and across the nearest site's road."""

    kind = "gps"
    columns = ("unit2_loc_cal", "unit2_loc", "unit2_loc_1", "gps")
    fields = ("lat|latitude", "lon|lng|long|longitude")
    width = 2

    # Per site: latitude, longitude, the road's bearing in radians, and the reach in metres.
    sites: list[list[float]] = field(default_factory=list)

    @classmethod
    def check(cls, observation: Any) -> FloatArray:
        fix = super().check(observation)
        if abs(fix[0]) > 90 or abs(fix[1]) > 180:
            raise Rejected("not a latitude and longitude")
        if not fix.any():
            raise Rejected("no fix")  # what receivers send without satellites
        return fix

    @classmethod
    def fit(cls, recordings: list[FloatArray]) -> "Gps":
        gps = cls()
        kept = []
        for fixes in recordings:
            centre = np.median(fixes, axis=0).tolist()
            metres = gps_metres(fixes)
            distance = np.hypot(*metres.T)
            reach = max(4 * float(np.percentile(distance, 90)), 60.0)
            north, east = np.linalg.eigh(np.cov(metres[distance <= reach].T, bias=True))[1][:, -1]
            if all(math.hypot(*_north_east(centre, site)) > site[3] / 2 for site in gps.sites):
                gps.sites.append([*centre, math.atan2(east, north) % math.pi, reach])
            kept += fixes[distance <= reach].tolist()
        values = np.array([gps._locate(fix)[0] for fix in kept])
        scale = _spread(values)
        # Across a road there is little but receiver error, which must not be magnified.
        scale[1] = max(scale[1], 0.3 * scale[0])
        gps.mean, gps.scale = values.mean(0).tolist(), scale.tolist()
        return gps

    def _locate(self, fix: list[float]) -> tuple[FloatArray, bool]:
        """The position at the nearest site, and whether that site reaches so far."""
        offsets = [_north_east(fix, site) for site in self.sites]
        nearest = min(range(len(offsets)), key=lambda site: math.hypot(*offsets[site]))
        north, east = offsets[nearest]
        _, _, bearing, reach = self.sites[nearest]
        cos, sin = math.cos(bearing), math.sin(bearing)
        which = [float(site == nearest) for site in range(1, len(offsets))]
        position = np.array([north * cos + east * sin, east * cos - north * sin, *which])
        return position, math.hypot(north, east) <= reach

    def prepare(self, observation: Any) -> Array:
        position, near = self._locate(self.check(observation).tolist())
        if not near:
            raise Rejected("far from the site")
        return self._standardise(position)

    def unit_error(self) -> FloatArray:
        return (np.arange(len(self.scale)) < 2) / np.array(self.scale)  # a metre


def _north_east(fix: list[float], origin: list[float]) -> tuple[float, float]:
    east = ((fix[1] - origin[1] + 180) % 360 - 180) * math.cos(math.radians(origin[0]))
    return (fix[0] - origin[0]) * METRES_PER_DEGREE, east * METRES_PER_DEGREE


def gps_metres(fixes: FloatArray) -> FloatArray:
    """Metres north and east of the fixes' median."""
    centre = np.nanmedian(fixes, axis=0).tolist()
    return np.array([_north_east(fix, centre) for fix in fixes.tolist()])


@SENSORS.add("position")
class Position(Sensor):
    """Local coordinates in any unit, as an indoor testbed has."""

    fields = ("x", "y")
    width = 2


def restore(description: dict[str, Any]) -> Sensor:
    """The sensor that `describe` saved. Users' sensors need no plugin once they are read."""
    kinds = {sensor.kind: sensor for sensor in (Sensor, Camera, Box, Gps)}
    settings = dict(description)
    return kinds[settings.pop("kind")](**settings)
