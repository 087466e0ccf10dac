"""The site that a predictor starts from when it knows nothing but its beams.

It has no sensor. Its place is a position among the beams, in the order of their ids, and its map
is a lobe around that. So the filter climbs toward the strongest beam and follows its drift, which
serves the first passes. The second coordinate is the lobe's width: some beams, as along a linear
array, or one, as in a codebook whose neighbouring ids point elsewhere.
"""

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.tracking.grid import Grid
from freshbeam.tracking.radio import against_strongest
from freshbeam.tracking.site import BeamMap, Motion, PowerMap, Site, Starts, Tuning

LENGTH = 40.0  # of the codebook, in units of place
CELLS = 128  # along it
WIDTH = 0.055  # of the codebook: the wide lobe's standard deviation
NARROW = 0.5  # beams
NARROW_SHARE = 16  # one start in so many has the narrow lobe
PEAK = 3.5  # over the noise floor
SIDE_LOBES = 0.12  # of the peak
SPEED = 10.0  # per second
DIFFUSION = 1.0
NOISE = 0.8  # dB²
FAR = 1e3  # from so high, the bearing is in proportion to the place


def blank_site(beams: int) -> Site:
    def bell(centres: FloatArray, widths: FloatArray | float) -> FloatArray:
        return np.exp(-np.square((np.arange(beams)[:, None] - centres) / widths).T / 2)

    def snr(centres: FloatArray, widths: FloatArray | float) -> FloatArray:
        return PEAK * (bell(centres, widths) + SIDE_LOBES)

    wide = max(WIDTH * beams, NARROW)
    centres = np.repeat((np.arange(CELLS) + 0.5) / CELLS * beams - 0.5, 2)
    widths = np.tile([wide, max(NARROW, beams / CELLS)], CELLS)
    best = bell(centres, np.minimum(widths, max(beams / 50, 0.6)))
    table = np.hstack([against_strongest(snr(centres, widths)), best / best.sum(1, keepdims=True)])
    when_best = against_strongest(snr(np.arange(beams, dtype=float), wide))
    tables = np.vstack([table, table.mean(0)]), np.ones((len(table) + 1, beams)), when_best
    # Where the lobe is steep, a wrong guess of its width costs decibels.
    wider, narrower = (against_strongest(snr(centres, widths * each)) for each in (1.3, 0.7))
    noise = NOISE + np.square(wider - narrower) / 4
    levels = np.stack([np.log(snr(centres, widths)).T, noise.T], -1)
    scale = np.array([CELLS * FAR / LENGTH, 0.1])
    grid = Grid(np.zeros(2), np.eye(2), FAR, np.array([0.0, -10.0]), scale, np.array([CELLS, 2]))
    every, visits = np.arange(CELLS), np.zeros((CELLS, 5), np.float32)
    visits[:, 1], visits[:, 2] = (
        np.linspace(0, LENGTH, CELLS),
        np.where(every % NARROW_SHARE, -5, 5),
    )
    return Site(
        grid,
        Motion(np.zeros((1, len(table), 3), np.float32), visits, every[None]),
        Starts(every, np.full(2, 0.1), np.ones((2, 1)), 10.0, True),
        BeamMap(*(np.ascontiguousarray(each, np.float32) for each in tables)),
        PowerMap(np.ascontiguousarray(levels, np.float32), 1.0, 0.5, 0.3),
        sensors={},
        lifetimes=np.full(4, 4.0),
        variances=np.array([DIFFUSION, 1e-3, SPEED**2, 1e-3]),
        extent=np.full(2, LENGTH),
        tuning=Tuning(anywhere_rate=0.1, start_speed=1.0, leap_rate=0.5),
    )
