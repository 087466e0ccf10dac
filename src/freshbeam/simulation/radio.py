"""Received power on each of 64 beams, from arrays at half-wavelength spacing.

power = (|Σ amplitude e^(jφ) response · beam*|² + floor) × fading, summed over the paths, with a
new phase φ for each path and slot.
"""

from collections.abc import Iterable

import numpy as np

from freshbeam.conventions import Array, FloatArray
from freshbeam.simulation.roaming import ROOM
from freshbeam.simulation.traffic import Traffic, X, Y

ELEMENTS = 16  # of the linear array
SIDE = 8  # elements and beams along each side of the planar one
BEAMS = 64
WALL = 32.0  # metres: a house front across the street, which reflects
NOISE_FLOOR = 0.03


def steering(sine: FloatArray, elements: int = ELEMENTS) -> Array:
    """A linear array's response exp(jπ n sin θ) / √N, shaped (directions, elements)."""
    return np.exp(1j * np.pi * np.outer(sine, np.arange(elements))) / np.sqrt(elements)


def planar_steering(cosines: FloatArray) -> Array:
    """The Kronecker product of two linear responses, for direction cosines along x and y."""
    along_x, along_y = (steering(cosine, SIDE) for cosine in cosines.T)
    return (along_y[:, :, None] * along_x[:, None]).reshape(len(cosines), -1)


def codebook() -> Array:
    return steering(np.sin(np.radians(np.linspace(-50, 50, BEAMS))))


def planar_codebook() -> Array:
    """The DFT's beams, row by row: beam 8 j + i has cosine i along x and cosine j along y."""
    cosines = (2 * np.arange(SIDE) + 1) / SIDE - 1
    return planar_steering(np.stack(np.meshgrid(cosines, cosines), -1).reshape(-1, 2))


def powers(traffic: Traffic, rng: np.random.Generator) -> FloatArray:
    """On the street, (rows, beams): a direct path, which cars may shade, and one off the wall."""
    x, y = traffic.user[:, X], traffic.user[:, Y]
    other_x, other_y = (traffic.vehicles[traffic.slots, :, axis] for axis in (X, Y))
    between = (other_y < y[:, None]) & (np.abs(other_x - (x / y)[:, None] * other_y) < 1.5)
    paths = []
    for across, gain in ((y, np.where(between.any(1), 0.6, 1.0)), (2 * WALL - y, 0.3)):
        distance = np.hypot(x, across)
        paths.append((gain * 12 / distance, steering(x / distance)))
    return _received(paths, codebook(), rng)


def drone_powers(places: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The linear array lies along x. Beside the direct path, a weak one is scattered at random."""
    distance = np.linalg.norm(places, axis=1)
    scattered = steering(rng.uniform(-1, 1, len(places)))
    paths = [(35 / distance, steering(places[:, 0] / distance)), (4 / distance, scattered)]
    return _received(paths, codebook(), rng)


def room_powers(places: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The planar array looks down from the ceiling. Each of four walls mirrors the user."""
    images = [(1.0, places)]
    for axis in (0, 1):
        for wall in (ROOM.low[axis] - 1, ROOM.high[axis] + 1):
            image = places.copy()
            image[:, axis] = 2 * wall - places[:, axis]
            images.append((0.25, image))
    paths = []
    for gain, image in images:
        distance = np.linalg.norm(image, axis=1)
        paths.append((gain * 2.5 / distance, planar_steering(image[:, :2] / distance[:, None])))
    return _received(paths, planar_codebook(), rng)


def _received(
    paths: Iterable[tuple[FloatArray, Array]], beams: Array, rng: np.random.Generator
) -> FloatArray:
    channel = sum(
        (amplitude * np.exp(2j * np.pi * rng.random(len(amplitude))))[:, None] * response
        for amplitude, response in paths
    )
    signal = np.abs(channel @ beams.conj().T) ** 2
    return (signal + NOISE_FLOOR) * rng.gamma(2500, 1 / 2500, signal.shape)
