"""Positions in a testbed's own coordinates."""

from typing import Any

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors.base import SENSORS, Sensor


@SENSORS.add("position")
class Position(Sensor):
    """Local coordinates in any unit, as an indoor testbed has."""

    kind = "position"
    fields = ("x", "y")
    width = 2

    def sightings(self, observation: Any) -> FloatArray:
        if self.mean:
            return super().sightings(observation)
        position = self.check(observation)  # a blank model has no scale yet
        if abs(position).max() > 1e9:
            raise Rejected("far from the site")
        return np.array([[1, *position]])

    def unit_error(self) -> FloatArray:
        return np.full(2, 0.05)
