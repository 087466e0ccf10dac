"""Sensors, a file each. Importing one adds it to `SENSORS`."""

from typing import Any

import numpy as np

from freshbeam.errors import UserError
from freshbeam.sensing.sensors.base import SENSORS, Sensor, parse_numbers, read_text
from freshbeam.sensing.sensors.camera import Camera

# isort: split
# In this order a recording's default sensor is chosen: the camera, then these.
from freshbeam.sensing.sensors.box import Box
from freshbeam.sensing.sensors.gps import METRES_PER_DEGREE, Gps, gps_metres, north_east_up
from freshbeam.sensing.sensors.position import Position

# isort: split
from freshbeam.sensing.sensors.lidar import Lidar
from freshbeam.sensing.sensors.radar import Radar

__all__ = [
    "METRES_PER_DEGREE",
    "SENSORS",
    "Box",
    "Camera",
    "Gps",
    "Lidar",
    "Position",
    "Radar",
    "Sensor",
    "gps_metres",
    "north_east_up",
    "parse_numbers",
    "read_text",
    "restore",
]


def restore(description: dict[str, Any], name: str = "") -> Sensor:
    """The sensor that `describe` saved. One that only reads in its own way needs no plugin."""
    state = dict(description)
    kind, plugin = state.pop("kind"), state.pop("plugin", None)
    if plugin and name not in SENSORS.sources:
        raise UserError(
            f"The sensor {name!r} prepares its observations with code of your own ({plugin}). "
            "Load that file with freshbeam.load_plugin (--plugin FILE.py)."
        )
    built_in = [Sensor, *(each for known, each in SENSORS.items() if known not in SENSORS.sources)]
    its = SENSORS[name] if plugin else next((each for each in built_in if each.kind == kind), None)
    if its is None:
        raise UserError(f"This freshbeam has no sensor of the kind {kind!r}. Upgrade freshbeam.")
    sensor = its.__new__(its)
    for attribute, value in state.items():
        array = isinstance(value, dict) and "ndarray" in value
        setattr(sensor, attribute, np.array(value["ndarray"], value["dtype"]) if array else value)
    return sensor
