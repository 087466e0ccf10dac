"""Two small least-squares problems.

SciPy solves both, but its import takes longer than a whole fit, and it is a quarter of the size of
an install without PyTorch.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from freshbeam.conventions import FloatArray

STEP = 1e-6  # of a finite difference


def robust_step(
    misses: Callable[[FloatArray], FloatArray], guess: FloatArray, scale: float
) -> tuple[float, FloatArray]:
    """A Levenberg-Marquardt step down Σ √(scale² + misses(guess)²): that cost, and the guess."""
    now = misses(guess)
    slopes = np.array([misses(guess + step) - now for step in STEP * np.eye(len(guess))]) / STEP
    sizes = np.hypot(scale, now)
    normal, gradient = slopes / sizes @ slopes.T, slopes @ (now / sizes)
    for damping in 10.0 ** np.arange(-5, 3) * normal.trace():
        trial = guess - np.linalg.solve(normal + damping * np.eye(len(guess)), gradient)
        if (cost := np.hypot(scale, misses(trial)).sum()) < sizes.sum():
            return cost, trial
    return sizes.sum(), guess


def nonnegative(terms: FloatArray, target: FloatArray) -> tuple[float, FloatArray]:
    """The least |terms @ w − target| for w ≥ 0, and that w, by trying which of a few are 0."""
    masks = np.array([*product((0, 1), repeat=terms.shape[1])])
    weights = np.linalg.pinv(terms * masks[:, None]) @ target * masks
    errors = np.linalg.norm(weights @ terms.T - target, axis=1)
    best = np.where((weights >= 0).all(1), errors, np.inf).argmin()
    return errors[best], weights[best]
