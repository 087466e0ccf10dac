"""Bounding boxes that a detector found in the camera's frames."""

from pathlib import Path
from typing import Any

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors.base import SENSORS, Sensor, parse_numbers, read_text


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
