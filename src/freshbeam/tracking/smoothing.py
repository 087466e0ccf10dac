"""Kernel regression on a grid: sum by cell, blur with a Gaussian, and divide."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.tracking.steps import Steps

ACROSS = (0.5, 1, 1.5, 2.2, 3.2, 5)  # the bandwidths to choose from, in cells: for the bearing
ALONG = (0.7, 1.5, 3, 6, 24)  # and for the other coordinates
FOLDS = 3


@lru_cache(64)
def _kernel(size: int, bandwidth: float) -> FloatArray:
    apart = np.subtract.outer(np.arange(size), np.arange(size)) / bandwidth
    return np.where(abs(apart) < 6, np.exp(-(apart**2) / 2), 0).astype(np.float32)


def blur(sums: FloatArray, shape: IntArray, bandwidths: Sequence[float]) -> FloatArray:
    """Σ exp(−d² / 2) sums over all cells, with d the distance in bandwidths."""
    cells, before = len(sums), 1
    for size, bandwidth in zip(shape.tolist(), bandwidths, strict=True):
        sums = _kernel(size, bandwidth) @ sums.reshape(before, size, -1)
        before *= size
    return sums.reshape(cells, -1)


def sum_by_cell(cells: IntArray, values: FloatArray, shape: IntArray) -> FloatArray:
    """(cells, k), from values (n, k)."""
    count, width = int(shape.prod()), values.shape[1]
    places = (cells[:, None] * width + np.arange(width)).ravel()
    return np.bincount(places, values.ravel(), count * width).reshape(count, -1).astype(np.float32)


def regress(
    cells: IntArray,
    values: FloatArray,
    shape: IntArray,
    bandwidths: Sequence[float],
    weights: FloatArray | None = None,
    shrink: float = 0.5,
) -> FloatArray:
    """The local mean of values (n, k) in every cell. `weights` are (n, 1) or (n, k).

    It goes from wide kernels to narrow, each adding the local mean of what is left, as if `shrink`
    more values had left nothing. So a cell that was never visited has the mean of those near its
    bearing, and one between two paths lies between them.
    """
    weights = np.ones((len(cells), 1)) if weights is None else weights
    sums, counts = (sum_by_cell(cells, each, shape) for each in (values * weights, weights))
    mean = sums.sum(0) / (counts.sum(0) + 1e-9)
    first, *rest = bandwidths
    for widths, prior in (
        ((8 * first, *(16 * each for each in rest)), 0.01),
        ((2 * first, *(4 * each for each in rest)), 0.1),
        *[(bandwidths, shrink)] * 2,
    ):
        misses = blur(sums - counts * mean, shape, widths)
        mean = mean + misses / (blur(counts, shape, widths) + prior)
    return mean.clip(values.min(), values.max())


def choose_bandwidths(
    cells: IntArray, values: FloatArray, shape: IntArray, folds: IntArray
) -> Steps[list[float]]:
    """Those that predict each fold's values best from the other folds."""
    values = np.column_stack([values, np.ones(len(values))]).astype(np.float32)
    parts = [(cells[folds == fold], values[folds == fold]) for fold in range(FOLDS)]
    sums = [sum_by_cell(*part, shape) for part in parts]
    total, usual = sum(sums), 1e-3 * values.mean(0)
    chosen = [1.5, *(ALONG[-2] for _ in shape[1:])]
    for axis in (*range(1, len(shape)), 0):
        errors = {}
        for chosen[axis] in ALONG if axis else ACROSS:  # noqa: B020
            yield
            errors[chosen[axis]] = 0.0
            for (where, held), own in zip(parts, sums, strict=True):
                local = blur(total - own, shape, chosen)[where] + usual
                errors[chosen[axis]] += np.square(local / local[:, -1:] - held).sum()
        chosen[axis] = min(errors, key=errors.__getitem__)
    return chosen
