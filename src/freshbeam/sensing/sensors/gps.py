"""Satellite fixes."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from freshbeam.conventions import Array, FloatArray
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors.base import SENSORS, Sensor, spread_of

METRES_PER_DEGREE = 111_195.0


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
        scale = spread_of(values)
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
