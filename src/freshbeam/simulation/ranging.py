"""What a lidar and a radar at the base station see, in the forms of DeepSense's Scenario 9."""

import numpy as np

from freshbeam.conventions import Array, FloatArray
from freshbeam.simulation.radio import WALL, steering
from freshbeam.simulation.traffic import CAR, HEADING, SPEED, X, Y

RAYS = 460  # of a whole turn
LIDAR_REACH = 40.0  # metres
ANTENNAS, SAMPLES, CHIRPS = 4, 256, 128
RANGE_BIN = 0.195  # metres
TURNS_PER_CHIRP = 2 * 65e-6 / 3.9e-3  # of phase at 1 m/s: twice the chirp's period by wavelength
POSTS = np.array([[-14.0, 12.0], [3.0, 25.0], [17.0, 24.0], [0.0, WALL]])  # the radar's clutter


def scan(vehicles: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Angle (radians from straight across) and range (metres; 0 for no echo) of each ray."""
    angles = ((np.arange(RAYS) + rng.random()) / RAYS * 2 - 1) * np.pi
    rays = np.column_stack([np.sin(angles), np.cos(angles)])
    half = np.array([CAR[0], CAR[2]]) / 2
    # A ray is inside a box from its last entry into a pair of sides until its first exit.
    sides = (vehicles[:, None, [X, Y]] + np.array([-half, half])[:, None, None]) / rays
    enters, leaves = sides.min(0).max(-1), sides.max(0).min(-1)
    hits = np.vstack([np.where(enters < leaves, enters, np.inf), WALL / rays[:, 1]])
    ranges = np.where(hits > 0, hits, np.inf).min(0) + rng.normal(0, 0.03, RAYS)
    heard = (ranges < LIDAR_REACH) & (rng.random(RAYS) > 0.05)
    return np.column_stack([angles, np.where(heard, ranges, 0)])


def cube(vehicles: FloatArray, rng: np.random.Generator) -> Array:
    """An FMCW frame, (antennas, samples, chirps): echoes of three points a car, and of posts.

    Each echo is a exp(j π antenna sin θ + j 2π (sample range / reach + chirp Doppler)) / range².
    """
    points = vehicles[:, None, [X, Y]] + np.outer([-0.35, 0, 0.35], [CAR[0], 0])
    x, y = np.vstack([points.reshape(-1, 2), POSTS]).T
    velocity = np.pad(np.repeat(vehicles[:, HEADING] * vehicles[:, SPEED], 3), (0, len(POSTS)))
    distance = np.hypot(x, y)
    amplitude = (distance < SAMPLES * RANGE_BIN) * 300 / distance**2
    across = (
        amplitude * np.exp(2j * np.pi * rng.random(len(x))) * steering(x / distance, ANTENNAS).T
    )
    fast = np.exp(2j * np.pi * np.outer(np.arange(SAMPLES) / SAMPLES, distance / RANGE_BIN))
    slow = np.exp(2j * np.pi * np.outer(velocity * x / distance * TURNS_PER_CHIRP, range(CHIRPS)))
    noise = rng.standard_normal((ANTENNAS, SAMPLES, 2 * CHIRPS), np.float32).view(np.complex64)
    return ((across[:, None] * fast) @ slow + 0.5 * noise).astype(np.complex64)
