"""Measured powers: which readings are real, and which slots are sweeps."""

from typing import Any

import numpy as np

from freshbeam.conventions import NONE, BoolArray, FloatArray, IntArray
from freshbeam.data.problems import Problems
from freshbeam.errors import UserError

SWEPT = 0.75  # of the beams; a slot with fewer readings is not a sweep
FEW_BEAMS = 8
GAP_DB = 20.0  # real readings are never so far from all others in a log
REACH_DB = 60.0  # nor so far beyond most
LARGEST_DB = 200.0
SAMPLE = 200_000

NO_SWEEPS = (
    "no slot has powers on most of the beams, and single readings do not tell the strongest. If "
    "each is the strongest beam's, put that beam's id in a `beam` column"
)


def linear_powers(given: Any, in_db: bool, problems: Problems) -> FloatArray | None:
    """Linear powers, NaN where nothing possible was measured; None if that leaves none."""
    try:
        power = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise UserError("Powers must be numbers, shaped (slots, beams).") from None
    if power.ndim != 2 or power.shape[1] < 2:
        raise UserError(f"Powers must be shaped (slots, beams), but are {power.shape}.")
    written = ~np.isnan(power)
    if in_db:
        _drop_placeholders(power)
        np.power(10, np.divide(power, 10, out=power), out=power)
    elif (power < 0).sum() > 0.05 * (written & (power != 0)).sum():
        raise UserError(
            "Many powers are negative, so they seem to be in dB. Name the columns power_db_1, "
            "power_db_2 and so on, or say so with columns (--columns 'power_db=power_*'). "
            "Arrays in dB go in power_db."
        )
    power[(power <= 0) | np.isinf(power)] = np.nan
    # Linear powers may come from a simulation, whose nulls are as deep as they like.
    for sign in (1, -1) if in_db else (1,):
        power[_strays(power, sign)] = np.nan
    missing = np.isnan(power)
    problems.at_each("power: impossible reading, so unmeasured", np.nonzero(written & missing)[0])
    return None if missing.all() else power


def _sample(cells: FloatArray) -> FloatArray:
    rows = np.random.default_rng(0).permutation(len(cells))[: SAMPLE // cells.shape[1] + 1]
    sample = cells[rows]
    return sample[~np.isnan(sample)]


def _drop_placeholders(level: FloatArray) -> None:
    """Remove what firmware writes in dB for an unmeasured beam, such as 0, −128 or −999."""
    level[(level > LARGEST_DB) | (level < -LARGEST_DB)] = np.nan
    sample = _sample(level)
    values, counts = np.unique(sample, return_counts=True)
    if len(values) < FEW_BEAMS:
        return
    suspects = {0.0, values[counts.argmax()]}
    low, high = np.percentile(sample[~np.isin(sample, [*suspects])], [1, 99])
    for value in suspects:
        if not (low - GAP_DB < value < high + GAP_DB or _peaks(level == value, level)):
            level[level == value] = np.nan


def _strays(power: FloatArray, sign: int) -> BoolArray:
    """Readings far above all others; with a `sign` of −1, far below."""
    sample = _sample(power)
    if not len(sample):
        return np.zeros(power.shape, bool)
    beyond = np.greater_equal if sign > 0 else np.less_equal
    most = np.percentile(sample, 50 + 25 * sign, method="nearest")
    parts = np.array_split(power, power.size // SAMPLE + 1)  # a long log fills the memory
    levels = np.unique(
        np.concatenate(
            [np.unique((sign * 10 * np.log10(p[beyond(p, most)] / most)).round()) for p in parts]
        )
    )
    far = levels[1:][(np.diff(levels) > GAP_DB) | (levels[1:] > REACH_DB)]
    if not len(far):
        return np.zeros(power.shape, bool)
    strays = beyond(power, most * 10 ** (sign * (far[0] - 0.5) / 10))
    if _peaks(strays, power):
        return np.zeros(power.shape, bool)
    counts, measured = strays.sum(1), (~np.isnan(power)).sum(1)
    # A whole pattern of them is a user who is very near, or blocked.
    varied = np.fmax.reduce(power, 1) > np.fmin.reduce(power, 1)
    strays[varied & (counts > measured / 4) & (counts > 2)] = False
    return strays


def _peaks(odd: BoolArray, cells: FloatArray) -> bool:
    """Whether nearly every sweep has just one of these readings: a narrow beam's peak, then."""
    several = (~np.isnan(cells)).sum(1) > 1
    return bool((odd.sum(1)[several] == 1).sum() > 0.9 * several.sum())


def sweeps(power: FloatArray) -> BoolArray:
    """The slots that measured nearly every beam. Ids that the radio never uses do not count."""
    measured = ~np.isnan(power)
    beams = max(int(measured.any(0).sum()), min(power.shape[1], FEW_BEAMS))
    return measured.sum(1) >= SWEPT * beams


def strongest(power: FloatArray, swept: BoolArray) -> IntArray:
    """The index of each sweep's strongest reading; `NONE` in other slots."""
    peaks = power == np.fmax.reduce(power, 1)[:, None]
    return np.where(swept & peaks.any(1), peaks.argmax(1), NONE)


def note_gaps(power: FloatArray, swept: BoolArray, problems: Problems) -> None:
    missing = np.isnan(power)
    empty = missing.all(1)
    problems.at_each("power: none usable, so not scored", np.flatnonzero(empty))
    problems.at_each("power: not a sweep, so not scored", np.flatnonzero(~empty & ~swept))
    lost = np.flatnonzero(swept & missing.any(1))
    problems.at_each("power: sweep with lost cells, labelled by the rest", lost)
