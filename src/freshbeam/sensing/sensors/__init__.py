"""Sensors, a file each. Importing one adds it to `SENSORS`."""

from typing import Any

from freshbeam.sensing.sensors.base import SENSORS, Sensor, parse_numbers, read_text
from freshbeam.sensing.sensors.box import Box
from freshbeam.sensing.sensors.camera import Camera
from freshbeam.sensing.sensors.gps import METRES_PER_DEGREE, Gps, gps_metres
from freshbeam.sensing.sensors.position import Position

__all__ = [
    "METRES_PER_DEGREE",
    "SENSORS",
    "Box",
    "Camera",
    "Gps",
    "Position",
    "Sensor",
    "gps_metres",
    "parse_numbers",
    "read_text",
    "restore",
]


def restore(description: dict[str, Any]) -> Sensor:
    """The sensor that `describe` saved. Users' sensors need no plugin once they are read."""
    kinds = {sensor.kind: sensor for sensor in (Sensor, Camera, Box, Gps)}
    settings = dict(description)
    return kinds[settings.pop("kind")](**settings)
