"""The cells of a site: narrow across the beams, and long in the directions that keep the beam."""

from typing import NamedTuple

import numpy as np

from freshbeam.conventions import FloatArray, IntArray


class Grid(NamedTuple):
    """Its first coordinate is the bearing u = a · r / √(|r|² + height²), with r = z − centre.

    That is the cosine to the axis a of an array at `centre`, on which a linear array's beam alone
    depends. The other coordinates are those of r at right angles to a.
    """

    centre: FloatArray
    axes: FloatArray  # its rows are a, and those at right angles to it
    height: float
    low: FloatArray  # (axes,) where the cells begin
    scale: FloatArray  # cells per unit
    shape: IntArray


def coordinates(grid: Grid, places: FloatArray) -> FloatArray:
    """Places (axes, n) in the grid's coordinates, counted in cells. Numba compiles this too."""
    offsets = np.zeros(places.shape, np.float32)
    squares = np.full(places.shape[1], grid.height**2, np.float32)
    for i in range(len(places)):
        for j in range(len(places)):
            offsets[i] += np.float32(grid.axes[i, j]) * (places[j] - np.float32(grid.centre[j]))
        squares += offsets[i] * offsets[i]
    offsets[0] /= np.sqrt(squares)
    for i in range(len(places)):
        offsets[i] -= np.float32(grid.low[i])
        offsets[i] *= np.float32(grid.scale[i])
    return offsets


def cells_at(shape: IntArray, position: FloatArray) -> FloatArray:
    """The number of the cell at each of these coordinates, or of the nearest."""
    cells = np.zeros(position.shape[1], np.float32)
    for i in range(len(shape)):
        cells *= np.float32(shape[i])
        cells += np.floor(
            np.minimum(np.maximum(position[i], np.float32(0)), np.float32(shape[i] - 1))
        )
    return cells


def cells_of(grid: Grid, places: FloatArray) -> IntArray:
    """The cell of each place (n, axes)."""
    return cells_at(grid.shape, coordinates(grid, places.T)).astype(np.intp)
