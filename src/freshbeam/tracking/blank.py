"""The site that a predictor starts from when it knows nothing but its beams.

It has no sensor. Its place is a position among the beams, in the order of their ids, and its map
is a lobe of a usual width around that. So the filter climbs toward the strongest beam and follows
its drift, which serves the first passes.
"""

import numpy as np

from freshbeam.tracking.grid import Grid
from freshbeam.tracking.site import BeamMap, Motion, PowerMap, Site, Starts, Tuning

LENGTH = 40.0  # of the codebook, in units of place
CELLS = 128
WIDTH = 0.055  # of the codebook: the lobe's standard deviation
PEAK = 3.5  # over the noise floor
SIDE_LOBES = 0.12  # of the peak
SPEED = 10.0  # per second
DIFFUSION = 1.0
NOISE = 0.8  # dB²


def blank_site(beams: int) -> Site:
    def snr(positions: np.ndarray, spread: float = 1) -> np.ndarray:
        apart = (np.arange(beams) - positions[:, None]) / max(WIDTH * beams, 0.5) / spread
        return PEAK * (np.exp(-(apart**2) / 2) + SIDE_LOBES)

    def decibels(powers: np.ndarray) -> np.ndarray:
        return 10 * np.log10((1 + powers) / (1 + powers.max(1, keepdims=True)))

    positions = (np.arange(CELLS) + 0.5) / CELLS * beams - 0.5
    best = np.exp(-np.square((np.arange(beams) - positions[:, None]) / max(beams / 50, 0.6)) / 2)
    table = np.hstack([decibels(snr(positions)), best / best.sum(1, keepdims=True)])
    tables = np.vstack([table, table.mean(0)]), np.ones((CELLS + 1, beams))
    # Where the lobe is steep, a wrong guess of its width costs decibels.
    wider, narrower = (decibels(snr(positions, spread)) for spread in (1.3, 0.7))
    levels = np.stack([np.log(snr(positions)).T, (NOISE + np.square(wider - narrower) / 4).T], -1)
    far = 1e3  # from so high, the bearing is in proportion to the place
    grid = Grid(
        np.zeros(2),
        np.eye(2),
        far,
        np.zeros(2),
        np.array([CELLS * far / LENGTH, 0]),
        np.array([CELLS, 1]),
    )
    visits = np.zeros((CELLS, 5), np.float32)
    visits[:, 1] = np.linspace(0, LENGTH, CELLS)
    every = np.arange(CELLS)
    return Site(
        grid,
        Motion(np.zeros((1, CELLS, 3), np.float32), visits, every[None]),
        Starts(every, np.full(2, 0.1), np.ones((2, 1)), 10.0, True),
        BeamMap(*(a.astype(np.float32) for a in (*tables, decibels(snr(np.arange(beams)))))),
        PowerMap(np.ascontiguousarray(levels, np.float32), 1.0, 0.5, 0.3),
        sensors={},
        lifetimes=np.full(4, 4.0),
        variances=np.array([DIFFUSION, 1e-3, SPEED**2, 1e-3]),
        extent=np.full(2, LENGTH),
        tuning=Tuning(anywhere_rate=0.1, start_speed=1.0, leap_rate=0.5),
    )
