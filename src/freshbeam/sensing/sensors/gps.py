"""Satellite fixes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from freshbeam.conventions import Array, FloatArray
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors.base import SENSORS, Sensor, as_numbers, spread_of

METRES_PER_DEGREE = 111_195.0
HIGHEST = 1e5  # metres


@SENSORS.add("gps")
@dataclass
class Gps(Sensor):
    """Latitude, longitude and perhaps a height in metres.

    A network gets metres along and across the nearest site's road, and the height if it was
    trained with heights.
    """

    kind = "gps"
    columns = ("unit2_loc_cal", "unit2_loc", "unit2_loc_1", "unit2_gps", "gps")
    fields = ("lat|latitude", "lon|lng|long|longitude")
    unit = ", in degrees"
    SWAPPED: ClassVar[str] = "latitude and longitude swapped"

    # Per site: latitude, longitude, the road's bearing in radians, and the reach in metres.
    sites: list[list[float]] = field(default_factory=list)
    heights: bool = False

    @classmethod
    def check(cls, observation: Any) -> FloatArray:
        """Two numbers, or three where the height is known."""
        fix = as_numbers(observation).ravel()
        if len(fix) not in (2, 3):
            raise Rejected("not 2 numbers, or 3 with a height")
        latitude, longitude, *height = fix.tolist()
        if not math.isfinite(latitude + longitude):
            raise Rejected("not finite")
        if 90 < abs(latitude) <= 180 and abs(longitude) <= 90:
            raise Rejected(cls.SWAPPED)
        if abs(latitude) > 90 or abs(longitude) > 180:
            raise Rejected("not a latitude and longitude in degrees")
        if not latitude and not longitude:
            raise Rejected("no fix")  # what receivers send without satellites
        return fix if height and abs(height[0]) < HIGHEST else fix[:2]

    @classmethod
    def fit(cls, recordings: list[FloatArray]) -> "Gps":
        gps = cls()
        kept = []
        for fixes in (each[:, :2] for each in recordings):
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
        heights = np.concatenate([each[:, 2:].ravel() for each in recordings])
        heights = heights[~np.isnan(heights)]
        if len(heights) > len(values) / 2:
            gps.heights = True
            gps.mean.append(float(heights.mean()))
            gps.scale.append(max(float(heights.std()), 0.3 * gps.scale[0]))
        return gps

    def site_of(self, fix: Any) -> int:
        distances = [math.hypot(*_north_east(fix, site)) for site in self.sites]
        return distances.index(min(distances))

    def _locate(self, fix: list[float]) -> tuple[FloatArray, bool]:
        """The position at the nearest site, and whether that site reaches so far."""
        nearest = self.site_of(fix)
        north, east = _north_east(fix, self.sites[nearest])
        _, _, bearing, reach = self.sites[nearest]
        cos, sin = math.cos(bearing), math.sin(bearing)
        which = [float(site == nearest) for site in range(1, len(self.sites))]
        position = np.array([north * cos + east * sin, east * cos - north * sin, *which])
        return position, math.hypot(north, east) <= reach

    def prepare(self, observation: Any) -> Array:
        fix = self.check(observation).tolist()
        position, near = self._locate(fix)
        if not near:
            raise Rejected("far from the site")
        if self.heights:  # an unknown one is taken for the usual one
            position = np.append(position, fix[2:] or self.mean[-1])
        return self._standardise(position)

    def sightings(self, observation: Any) -> FloatArray:
        fix = self.check(observation).tolist()
        if self.sites and not self._locate(fix)[1]:
            raise Rejected("far from the site")
        return np.array([[1, *fix, math.nan][:4]])

    def metres(self, numbers: FloatArray) -> FloatArray:
        across = METRES_PER_DEGREE * math.cos(math.radians(numbers[0]))
        return np.array([METRES_PER_DEGREE, across, 1])

    def sighting_error(self, numbers: FloatArray) -> FloatArray:
        return 1 / self.metres(numbers)

    def finds_swapped(self, fixes: FloatArray) -> bool:
        """Whether these fixes lie at a known site only with latitude and longitude exchanged."""
        centre = np.nanmedian(fixes[:, :2], axis=0).tolist()
        return bool(self.sites) and not self._locate(centre)[1] and self._locate(centre[::-1])[1]

    def unit_error(self) -> FloatArray:
        metres = np.arange(len(self.scale)) < 2
        metres[-1] |= self.heights
        return metres / np.array(self.scale)


def _north_east(fix: Any, origin: Sequence[float]) -> tuple[Any, Any]:
    """Of one fix, or of a row of latitudes and one of longitudes."""
    east = ((fix[1] - origin[1] + 180) % 360 - 180) * math.cos(math.radians(origin[0]))
    return (fix[0] - origin[0]) * METRES_PER_DEGREE, east * METRES_PER_DEGREE


def north_east_up(fixes: FloatArray, origin: Sequence[float]) -> FloatArray:
    """Fixes (n, 2 or 3) as metres from `origin`, (n, 3). Up is NaN where a fix has no height.

    An origin without a height is at 0.
    """
    fixes = np.asarray(fixes, dtype=float)
    heights = fixes[:, 2] if fixes.shape[1] > 2 else np.full(len(fixes), np.nan)
    up = heights - (origin[2] if len(origin) > 2 else 0)
    return np.column_stack([*_north_east(fixes.T, origin), up])


def gps_metres(fixes: FloatArray) -> FloatArray:
    """Metres north and east of the fixes' median."""
    return north_east_up(fixes, np.nanmedian(fixes[:, :2], axis=0).tolist())[:, :2]
