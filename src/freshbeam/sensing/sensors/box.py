"""Bounding boxes that a detector found in the camera's frames."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import FloatArray
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors.base import SENSORS, Sensor, as_numbers, parse_numbers, read_text

ERROR = 0.005  # of the frame
TRANSMITTER = 0  # its class in DeepSense's files


@SENSORS.add("box")
class Box(Sensor):
    """The user's box in the frame: centre x, centre y, width and height, as fractions."""

    kind = "box"
    columns = ("unit1_bbox", "unit1_bbox_1", "bbox", "box")
    fields = ("box_x", "box_y", "box_w|box_width", "box_h|box_height")
    unit = ", in fractions of the frame"
    width = 4
    sees_street = True

    @classmethod
    def read(cls, path: Path) -> FloatArray:
        return cls.check(cls.users(cls.detections(path), marked=True))

    @staticmethod
    def detections(path: Path) -> FloatArray:
        """A YOLO file as (k, 6): each object's class, box, and confidence or NaN."""
        lines = [parse_numbers(line) for line in read_text(path).splitlines() if line.strip()]
        if any(len(line) not in (5, 6) for line in lines):
            raise Rejected("not in YOLO's format")
        return np.array([[*line, np.nan][:6] for line in lines]).reshape(-1, 6)

    @staticmethod
    def marks_transmitter(files: list[FloatArray]) -> bool:
        """Whether class 0 is the user in these `detections`. To other detectors it is a person."""
        marked = [(found[:, 0] == TRANSMITTER).any() for found in files if len(found)]
        return 2 * sum(marked) >= len(marked)

    @staticmethod
    def users(detections: FloatArray, marked: bool) -> FloatArray:
        """Those that may be the user: their boxes, and their confidences if all have one."""
        found = detections[detections[:, 0] == TRANSMITTER] if marked else detections
        return found[:, 1:5] if np.isnan(found[:, 5]).any() else found[:, 1:]

    @staticmethod
    def parse(text: str) -> FloatArray:
        """A cell with a box, or with a list of boxes in brackets."""
        boxes = [parse_numbers(box) for box in re.findall(r"[^][()]*\d[^][()]*", text)]
        return boxes[0] if len(boxes) == 1 else as_numbers(boxes)

    @classmethod
    def candidates(cls, observation: Any) -> FloatArray:
        """One box or a list of boxes as (k, 4), which may be empty.

        In a list, each may end in its confidence; the most confident then comes first.
        """
        boxes = as_numbers(observation)
        if not boxes.size or boxes.shape in ((4,), (4, 1)):
            boxes = boxes.reshape(-1, 4)
        if boxes.ndim != 2 or boxes.shape[1] not in (4, 5):
            raise Rejected("not 4 numbers, or a list of such boxes")
        if not np.isfinite(boxes).all():
            raise Rejected("not finite")
        if boxes.shape[1] == 5:
            boxes = boxes[np.argsort(-boxes[:, 4], kind="stable"), :4]
        if boxes.size and boxes.max() > 3:
            raise Rejected(
                "in pixels; give centre x, y, width and height as fractions of the frame"
            )
        if boxes.size and (boxes.min() < -0.5 or boxes.max() > 1.5 or boxes[:, 2:].min() <= 0):
            raise Rejected("not a box in fractions of the frame")
        return boxes

    @classmethod
    def check(cls, observation: Any) -> FloatArray:
        """The only box, or the most confident."""
        boxes = cls.candidates(observation)
        if not len(boxes):
            raise Rejected("no detection")
        if len(boxes) > 1 and np.shape(observation)[1] == 4:
            raise Rejected("several boxes, and no confidence to choose by")
        return boxes[0]

    def sightings(self, observation: Any) -> FloatArray:
        centres = self.candidates(observation)[:, :2]
        if not 0 < len(centres) <= limits.CANDIDATES:
            raise Rejected(f"over {limits.CANDIDATES} boxes" if len(centres) else "no detection")
        return np.column_stack([np.ones(len(centres)), centres])

    def sighting_error(self, numbers: FloatArray) -> FloatArray:
        return np.array(ERROR)

    def unit_error(self) -> FloatArray:
        return ERROR / np.array(self.scale)
