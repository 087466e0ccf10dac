"""Fitting what the radio measures at each place, from sweeps, a few beams a slot, or labels."""

from collections.abc import Sequence

import numpy as np

from freshbeam.conventions import NONE, FloatArray, IntArray
from freshbeam.tracking.site import BeamMap, PowerMap
from freshbeam.tracking.smoothing import blur, regress, sum_by_cell
from freshbeam.tracking.steps import Steps

NEAR_TIE_DB = 0.05  # a beam that came so close to the best will be the best some other time
LEAST_NOISE = 0.1  # dB²
SUDDEN = 0.8  # a change of the fade between two slots that counts as a jump
GUESS = 0.2  # the weight of a guessed power, against a measured one
DEPTH_DB = 40.0  # below the usual strongest beam, where the floor is put if none shows


def over_floor(levels: FloatArray) -> FloatArray:
    """Signal over noise floor, linear, from dB. The floor is just under the weakest readings."""
    heard = levels[~np.isnan(levels)]
    weakest, strong = np.percentile(heard[:: len(heard) // 20_000 + 1], [2, 98])
    floor = max(weakest - 0.13, strong - DEPTH_DB)
    return np.maximum(10 ** ((levels - floor).clip(max=100) / 10) - 1, 1e-3).astype(np.float32)


def against_strongest(snr: FloatArray) -> FloatArray:
    """Each beam's dB against its row's strongest, 10 log10((1 + snr) / (1 + max snr))."""
    return 10 * np.log10((1 + snr) / (1 + snr.max(1, keepdims=True)))


def expected_sweeps(
    cells: IntArray, snr: FloatArray, shape: IntArray, bandwidths: Sequence[float]
) -> Steps[FloatArray]:
    """The slots with each unmeasured beam at its expectation, for the fit's own use.

    snr[slot, beam] ≈ gain[slot] × map[cell, beam] is solved on the measured beams alone, by
    alternating least squares. Where a beam was seldom measured, the map leans on a guess: the
    usual power of a beam so many ids from the strongest that was heard.
    """
    heard = ~np.isnan(snr)
    if heard.all():
        return snr
    known, beams = np.where(heard, snr, 0), snr.shape[1]
    peaks, apart = known.max(1, keepdims=True), abs(np.arange(beams) - known.argmax(1)[:, None])
    yield
    offsets, shares = apart[heard], (known / peaks)[heard]
    lobe = (np.bincount(offsets, shares, beams) + 0.05) / (np.bincount(offsets, None, beams) + 1)
    yield
    guessed, weights = np.where(heard, snr, peaks * lobe[apart]), np.where(heard, 1, GUESS)
    gains = np.ones((len(snr), 1), np.float32)
    for _ in range(3):
        yield
        sums, counts = (
            blur(sum_by_cell(cells, each, shape), shape, bandwidths)
            for each in (weights * gains * guessed, weights * gains**2)
        )
        yield
        usual = sums[cells] / counts[cells]
        squares = (usual**2 * heard).sum(1, keepdims=True)
        prior = 0.05 * np.square(usual.max(1, keepdims=True))
        gains = ((usual * known).sum(1, keepdims=True) + prior) / (squares + prior)
    yield
    return np.where(heard, snr, gains * usual)


def fit_beam_map(
    cells: IntArray,
    losses: FloatArray,
    heard: FloatArray,
    shape: IntArray,
    bandwidths: Sequence[float],
) -> Steps[BeamMap]:
    """From each slot's dB against its strongest beam; for labels, 0 there and −1 elsewhere."""
    best = np.exp((losses / NEAR_TIE_DB).clip(-30))
    tables = []
    for values in (losses, best / best.sum(1, keepdims=True)):
        yield
        tables.append(np.vstack([regress(cells, values, shape, bandwidths), values.mean(0)]))
    yield
    tables[1] /= tables[1].sum(1, keepdims=True)
    yield
    counts = blur(sum_by_cell(cells, heard, shape), shape, [2 * each for each in bandwidths])
    ignorance = 1 / (1 + np.vstack([counts, counts.mean(0)]))
    yield
    # A beam that was never the best is taken to lead the others as the usual best does.
    beams, labels = losses.shape[1], losses.argmax(1)
    sums = sum_by_cell(labels, losses, np.array([beams])).T + 0.1 * losses.mean() * (
        1 - np.eye(beams)
    )
    when_best = sums / (np.bincount(labels, minlength=beams) + 0.1)
    return BeamMap(*(each.astype(np.float32) for each in (np.hstack(tables), ignorance, when_best)))


def label_losses(labels: IntArray, beams: int) -> FloatArray:
    assert (labels != NONE).all()
    return (labels[:, None] == np.arange(beams)).astype(np.float32) - 1


def fit_power_map(
    cells: IntArray,
    snr: FloatArray,
    heard: FloatArray,
    times: FloatArray,
    shape: IntArray,
    bandwidths: Sequence[float],
) -> Steps[PowerMap]:
    """snr[slot, beam] = exp(fade[slot]) × map[cell, beam], and how the fade and the rest vary."""
    peaks = snr.max(1, keepdims=True)
    wide = [2 * each for each in bandwidths]
    clear = np.minimum(peaks / np.median(peaks), 1) ** 2  # a blocked slot shows little of the shape
    pattern = regress(cells, snr / peaks, shape, bandwidths, clear)
    yield
    usual = pattern * np.exp(regress(cells, np.log(peaks), shape, [wide[0], *bandwidths[1:]]))
    expected = usual[cells]
    gains = (snr * expected).sum(1) / np.square(expected).sum(1) + 1e-3
    misses = 10 * np.log10((1 + snr) / (1 + gains[:, None] * expected))
    yield
    # Where a beam was not measured, it may be off by some decibels.
    squares = np.where(heard, np.minimum(misses**2, 9), 4)
    noise = regress(cells, squares, shape, wide, np.where(heard, 1, 0.02), shrink=3) + LEAST_NOISE
    yield
    fades, apart = np.log(gains), np.diff(times)
    near = apart < 3 * np.median(apart) if len(apart) else apart > 0
    steps, seconds = np.diff(fades)[near], apart[near].sum() + 0.1
    return PowerMap(
        np.ascontiguousarray(np.stack([np.log(usual + 1e-3).T, noise.T], -1), np.float32),
        float(np.minimum(fades**2, 4).mean() + 0.01),
        float((np.minimum(steps**2, 0.25).sum() / 2 + 0.01) / seconds),
        float(((abs(steps) > SUDDEN).sum() + 2) / (seconds + 10)),
    )
