"""Summing up the training slots' powers as the Markov chain that probing runs on."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.sensing.spec import PowerMap

STATES = 192
SLOTS = 8000  # the latest so many are enough
LEAD = 2  # slots before and after, which give the direction of travel
LEAST_VARIANCE = 0.02  # dB²
NEAR_TIE_DB = 0.04
FAST = 0.1  # chance of several steps at once


def fit_power_map(power: FloatArray, passes: IntArray, seed: int) -> PowerMap:
    """From consecutive slots' linear powers (slots, beams), and the pass of each."""
    power, passes = power[-SLOTS:], passes[-SLOTS:]
    slots, beams = power.shape
    level = (10 * np.log10(power / power.max(1, keepdims=True))).clip(-30)
    # A slot is described by its main lobe, and by where that was and will be.
    contrast = np.maximum(-np.median(level, axis=1, keepdims=True), 0.3)
    lobe = np.exp(4 * level / contrast)
    lobe /= np.linalg.norm(lobe, axis=1, keepdims=True)
    rows = np.arange(slots)
    near = [(rows + lead).clip(0, slots - 1) for lead in (-LEAD, LEAD)]
    before, after = (lobe[np.where(passes[other] == passes, other, rows)] for other in near)
    points = np.hstack([lobe, 0.3 * (after - before)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about empty clusters, which are dropped
        start = points[
            np.random.default_rng(seed).permutation(slots)[: min(STATES, slots // 3 + 1)]
        ]
        centres, nearest = kmeans2(points, start, minit="matrix")
    centres = centres[np.unique(nearest)]
    # A slot belongs partly to neighbouring states: a few passes must stand for all.
    distance = cdist(points, centres, "sqeuclidean")
    least = distance.min(1, keepdims=True)
    member = np.exp((least - distance) / (0.7 * least.mean() + 1e-9))
    member /= member.sum(1, keepdims=True)
    weight = member.sum(0)[:, None]
    mean = member.T @ level / weight
    variance = member.T @ level**2 / weight - mean**2
    variance = (variance * weight + variance.mean(0)) / (weight + 1) + LEAST_VARIANCE
    # A beam that came close to the best here will be the best some other time.
    best = np.exp(level / NEAR_TIE_DB)
    best = member.T @ (best / best.sum(1, keepdims=True)) + 1e-3 / beams
    same = passes[1:] == passes[:-1]
    moves = member[:-1][same].T @ member[1:][same] + 0.1 * member.T @ member + 1e-6
    # A beam that was never the best is taken to lead the others as the usual best does.
    labels = np.eye(beams)[level.argmax(1)]
    usual = 0.1 * np.median(level) * (1 - np.eye(beams))
    when_best = (level.T @ labels + usual) / (labels.sum(0) + 0.1)
    moves /= moves.sum(1, keepdims=True)
    # Drivers are sometimes faster than any in training, and recordings skip.
    leaps = [np.linalg.matrix_power(moves, steps) for steps in (2, 4, 8, 16)]
    moves = (1 - FAST) * moves + FAST * np.average(leaps, 0, [8, 4, 2, 1])
    arrays = (mean, variance, best / best.sum(), when_best, moves)
    return PowerMap(*(array.astype(np.float32) for array in arrays))
