"""Finding the array: the centre and axis from which the bearing best explains the beams."""

from functools import partial

import numpy as np

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.tracking.grid import Grid, coordinates
from freshbeam.tracking.solving import robust_step
from freshbeam.tracking.steps import Steps

SAMPLE = 500  # slots
RESOLUTION = 10  # cells across the stretch in which one beam is the strongest
MOST_CELLS = 4096
MOST_VALUES = 2**20  # cells times beams
RIDGE = 0.1  # toward the middle of the site, where the data leave the centre open
HOLD = np.array([1, 1, 10])  # on the axis; users who keep to a plane do not show its tilt


def _means(values: FloatArray, labels: IntArray) -> FloatArray:
    """For each row, the mean of the rows with its label."""
    counts = np.maximum(np.bincount(labels), 1)
    return np.column_stack([np.bincount(labels, each) / counts for each in values.T])[labels]


def _standard(values: FloatArray) -> FloatArray:
    return (values - values.mean()) / (values.std() + 1e-9)


def _ranks(values: FloatArray, labels: IntArray) -> FloatArray:
    """For each row, its label's rank by the mean of these values."""
    return _standard(np.unique(_means(values[:, None], labels)[:, 0], return_inverse=True)[1] * 1.0)


def find_array(
    places: FloatArray, velocities: FloatArray, labels: IntArray
) -> Steps[tuple[Grid, float]]:
    """A grid without cells yet, and the seconds by which the sensor leads the radio.

    The beams are ranked by where they are strongest, so their ids may be in any order. A beam's
    rank is then fitted, robustly, as a cubic of the bearing of place − lead × velocity.
    """
    every = -(-len(places) // SAMPLE)
    middle, spread = places.mean(0), np.sqrt(places.var(0).sum()) + 1e-9
    z, v, labels = (
        (places[::every] - middle) / spread,
        velocities[::every] / spread,
        labels[::every],
    )
    d, means = z.shape[1], _means(z, labels)
    means[:, 2:] = 0  # the search begins with a level array
    *others, along = np.linalg.eigh(means.T @ means)[1].T
    unseen = float(d < 3)  # only places without a height leave the array's to be guessed

    def bearings(guess: FloatArray) -> FloatArray:
        """Of a guess at the centre, the axis, the height and the lead."""
        r = z - guess[-1] * v - guess[:d]
        squares = (r * r).sum(1) + unseen * guess[2 * d] ** 2 + 1e-6
        return _standard(r @ guess[d : 2 * d] / np.sqrt(squares))

    def misses(guess: FloatArray, ranks: FloatArray) -> FloatArray:
        powers, axis = np.vander(bearings(guess), 4), guess[d : 2 * d]
        cubic = np.linalg.solve(powers.T @ powers + 1e-6 * np.eye(4), powers.T @ ranks)
        return np.concatenate([ranks - powers @ cubic, RIDGE * guess, HOLD[:d] * (axis - along)])

    def refine(guess: FloatArray, ranks: FloatArray, steps: int) -> Steps[tuple[float, FloatArray]]:
        for step in range(steps):
            if step % 3 == 0:
                yield
            cost, guess = robust_step(partial(misses, ranks=ranks), guess, 0.1)
        return cost, guess

    fits, ranks = [], _ranks(z @ along, labels)
    for centre in (side * other for other in others for side in (-2, -0.8, 0.8, 2)):
        fits.append((yield from refine(np.concatenate([centre, along, [0.3, 0]]), ranks, 6)))
    best = min(fits, key=lambda fit: fit[0])[1]
    for _ in range(2):
        _, best = yield from refine(best, _ranks(bearings(best), labels), 9)
    axes = np.linalg.svd(best[None, d:-2])[2].copy()
    height = float(np.hypot(unseen * best[-2], 1e-3) * spread)
    grid = Grid(best[:d] * spread + middle, axes, height, np.zeros(d), np.ones(d), np.ones(d, int))
    return grid, float(best[-1].clip(-1.5, 1.5))


def with_cells(grid: Grid, places: FloatArray, labels: IntArray, beams: int) -> Grid:
    """Cells that cover the places, and are finest along what tells the beams apart."""
    bare = grid._replace(low=0 * grid.low, scale=np.ones_like(grid.scale))
    position = coordinates(bare, places.T).T.astype(float)
    low, high = np.percentile(position, [0.3, 99.7], axis=0)
    margin = 0.03 * (high - low) + 1e-6
    within = np.median(abs(position - _means(position, labels)), 0) * 6 + margin / 10
    shape = (RESOLUTION * (high - low) / within).clip(4, 256)
    excess = shape.prod() / min(MOST_CELLS, MOST_VALUES / beams)
    # The coarse axes give way first.
    shares = 1 / np.log(shape) ** 2
    shape = np.maximum(shape / max(excess, 1) ** (shares / shares.sum()), 2).astype(int)
    return grid._replace(low=low - margin, scale=shape / (high - low + 2 * margin), shape=shape)
