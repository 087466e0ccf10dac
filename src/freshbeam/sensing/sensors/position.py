"""Positions in a testbed's own coordinates."""

from freshbeam.sensing.sensors.base import SENSORS, Sensor


@SENSORS.add("position")
class Position(Sensor):
    """Local coordinates in any unit, as an indoor testbed has."""

    fields = ("x", "y")
    width = 2
