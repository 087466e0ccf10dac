"""An FMCW radar's cubes, as pictures of range against angle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from freshbeam.conventions import Array
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors import echoes
from freshbeam.sensing.sensors.base import SENSORS
from freshbeam.sensing.sensors.camera import Camera

THRESHOLD_DB = 10.0  # over the median cell, which is noise
FULL_DB = 40.0  # over the threshold, at which an echo has a weight of 1
STILL_BINS = 1  # Doppler bins either side of 0 over which the window spreads a still echo


@SENSORS.add("radar")
@dataclass
class Radar(Camera):
    """A cube is complex, (antennas, samples, chirps), from antennas half a wavelength apart.

    Fourier transforms over samples and chirps give cells of range and Doppler. Each cell that
    stands out of the noise is an echo, at the angle that its antennas' values z tell:

        sin θ = arg(Σ z[n + 1] z[n]*) / π

    That is far sharper than the beam of four antennas. The picture spans −90° to 90° and all
    ranges. Red comes nearer, green goes away and blue stands still.
    """

    kind = "radar"
    fan = np.pi
    detector_size = (120, 32)
    columns = ("unit1_radar", "unit1_radar_1", "radar")

    def prepare(self, observation: Any) -> Array:
        cube = echoes.read_numbers(observation)
        if cube.ndim != 3 or min(cube.shape) < 2 or not np.iscomplexobj(cube):
            raise Rejected("not a complex cube, shaped (antennas, samples, chirps)")
        if not np.isfinite(cube).all():
            raise Rejected("not finite")
        _, samples, chirps = cube.shape
        window = np.outer(*(np.hanning(n + 1)[:-1].astype(np.float32) for n in (samples, chirps)))
        cells = np.fft.fft2(cube * (window / (np.abs(cube).max() or 1)))
        power = (cells.real**2 + cells.imag**2).sum(0)
        # A made-up cube may have no noise, and rounding errors are not echoes.
        threshold = max(np.median(power), 1e-10 * power.max()) * 10 ** (THRESHOLD_DB / 10)
        bins, dopplers = np.nonzero(power > threshold)
        if not len(bins):
            raise Rejected("no echo")
        z = cells[:, bins, dopplers]
        sine = np.angle((z[1:] * z[:-1].conj()).sum(0)) / np.pi
        away = (dopplers + chirps // 2) % chirps - chirps // 2
        motion = np.column_stack([away < -STILL_BINS, away > STILL_BINS, abs(away) <= STILL_BINS])
        weight = 10 * np.log10(power[bins, dopplers] / threshold) / FULL_DB
        across = np.arcsin(sine.clip(-1, 1)) / np.pi + 0.5
        return echoes.draw(across, bins / samples, motion * weight[:, None], self.size)
