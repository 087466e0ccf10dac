"""A lidar's flat scans, as pictures of range against angle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from freshbeam.conventions import Array
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors import echoes
from freshbeam.sensing.sensors.base import SENSORS
from freshbeam.sensing.sensors.camera import Camera

DECLUTTERED_RAYS = 216  # of DeepSense's scans with static clutter removed (SCR)


@SENSORS.add("lidar")
@dataclass
class Lidar(Camera):
    """A scan is (rays, 2): the angle, in radians or degrees, and the range in metres.

    DeepSense's scans without clutter have the range first, and are known by their 216 rays.
    A range that is 0 or not finite means no echo. The picture spans a whole turn, with the
    angle 0 in its middle, since a file does not tell where the road is.
    """

    kind = "lidar"
    fan = 2 * np.pi
    detector_size = (240, 32)
    columns = (
        "unit1_lidar_SCR",
        "unit1_lidar_SCR_1",
        "unit1_lidar",
        "unit1_lidar_1",
        "lidar",
    )

    reach: float = 40.0  # metres, at the picture's top

    def prepare(self, observation: Any) -> Array:
        scan = echoes.read_numbers(observation)
        if scan.ndim != 2 or scan.shape[1] != 2 or np.iscomplexobj(scan):
            raise Rejected("not a flat scan, shaped (rays, 2)")
        if len(scan) == DECLUTTERED_RAYS:
            scan = scan[:, ::-1]
        angles, ranges = scan[np.isfinite(scan[:, 0])].T.astype(float)
        heard = (ranges > 0) & (ranges <= self.reach)
        if not heard.any():
            raise Rejected(f"no echo within {self.reach:g} m")
        turn = 360 if np.abs(angles).max() > 7 else 2 * np.pi  # 7 is just over 2π
        across = (angles[heard] / turn + 0.5) % 1
        return echoes.draw(across, ranges[heard] / self.reach, np.ones((1, 3)), self.size)
