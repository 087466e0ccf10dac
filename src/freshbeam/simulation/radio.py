"""Received power on each beam of a 16-element linear array at half-wavelength spacing."""

import numpy as np

from freshbeam.conventions import Array, FloatArray
from freshbeam.simulation.traffic import Traffic

ELEMENTS = 16
BEAMS = 64
WALL = 32.0  # metres: a house front across the street, which reflects
NOISE_FLOOR = 0.03


def steering(sine: FloatArray) -> Array:
    """The array's response exp(jπ n sin θ) / √N, shaped (directions, elements)."""
    return np.exp(1j * np.pi * np.outer(sine, np.arange(ELEMENTS))) / np.sqrt(ELEMENTS)


def codebook() -> Array:
    return steering(np.sin(np.radians(np.linspace(-50, 50, BEAMS))))


def powers(traffic: Traffic, rng: np.random.Generator) -> FloatArray:
    """|channel · beam|² plus noise, (slots, beams): a direct path and one off the wall."""
    x, y = traffic.user[:, 0], traffic.user[:, 1]
    other_x, other_y = traffic.others[..., 0], traffic.others[..., 1]
    between = (other_y < y[:, None]) & (np.abs(other_x - (x / y)[:, None] * other_y) < 1.5)
    channel = np.zeros((len(x), ELEMENTS), complex)
    for across, gain in ((y, np.where(between.any(1), 0.6, 1.0)), (2 * WALL - y, 0.3)):
        distance = np.hypot(x, across)
        amplitude = gain * 12 / distance * np.exp(2j * np.pi * rng.random(len(x)))
        channel += amplitude[:, None] * steering(x / distance)
    signal = np.abs(channel @ codebook().conj().T) ** 2
    return (signal + NOISE_FLOOR) * rng.gamma(2500, 1 / 2500, signal.shape)
