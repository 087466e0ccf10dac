"""Camera frames."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from freshbeam.conventions import Array, FloatArray
from freshbeam.sensing import frames
from freshbeam.sensing.sensors.base import SENSORS, Sensor


@SENSORS.add("camera")
@dataclass
class Camera(Sensor):
    kind = "camera"
    dtype = np.uint8
    sees_street = True
    # An eighth of DeepSense's frames, which a JPEG's decoder gives almost directly.
    detector_size: ClassVar[tuple[int, int]] = (120, 67)
    columns: ClassVar[tuple[str, ...]] = (
        "unit1_rgb",
        "unit1_rgb_1",
        "image",
        "image_path",
        "camera",
        "frame",
    )

    size: tuple[int, int] = (224, 224)  # width, height
    coarse: bool = False  # see `frames.decode`
    rows: int | None = None  # and this

    @classmethod
    def for_detector(cls, width: int | None = None) -> "Camera":
        usual, height = cls.detector_size
        return cls(size=(width or usual, (width or usual) * height // usual), coarse=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size[1], self.size[0], 3)

    def prepare(self, observation: Any) -> Array:
        return frames.decode(observation, (self.size[0], self.size[1]), self.coarse, self.rows)

    def mark(self, prepared: Array) -> int | None:
        return frames.checksum(prepared)

    def unit_error(self) -> FloatArray:
        return np.array(5.0)  # grey levels
