"""What lidar and radar share: their files, and the picture that their echoes are drawn into."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from freshbeam import limits
from freshbeam.conventions import Array, FloatArray
from freshbeam.errors import Rejected

MOST_NUMBERS = 2**23  # in a scan or a cube; 64 times what DeepSense's radar gives


def read_numbers(observation: Any) -> Array:
    """An array of real or complex numbers, from itself or from a .mat or .npy file."""
    if isinstance(observation, str | os.PathLike):
        observation = _load(Path(observation))
    try:
        values = np.asarray(observation)
    except ValueError:
        raise Rejected("not an array of numbers") from None
    if values.dtype.kind not in "iufc":
        raise Rejected("not an array of numbers")
    _check_size(values.shape)
    return values


def _check_size(shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > MOST_NUMBERS:
        raise Rejected(f"over {MOST_NUMBERS:,} numbers")


def _load(path: Path) -> Array:
    suffix = path.suffix.lower()
    if suffix in (".ply", ".pcd"):
        raise Rejected("a 3-D point cloud; only flat scans are read")
    if suffix not in (".mat", ".npy"):
        raise Rejected("not a .mat or .npy file")
    try:
        # A pipe or a device would never finish.
        if path.stat().st_size > limits.IMAGE_BYTES or not path.is_file():
            raise Rejected(f"not a file of at most {limits.IMAGE_BYTES:,} bytes")
        if suffix == ".mat":
            return _load_matlab(path)
        # Mapped, so that a header cannot claim more memory than the file has bytes.
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False))
    except Rejected:
        raise
    except FileNotFoundError:
        raise Rejected("file not found") from None
    except ModuleNotFoundError:
        raise Rejected("a .mat file, which needs SciPy: pip install scipy") from None
    except NotImplementedError:
        raise Rejected("in MATLAB's format 7.3; save it with -v7") from None
    except Exception as error:  # both readers raise errors of many kinds on damaged files
        raise Rejected(f"truncated or not a {suffix} file of numbers") from error


def _load_matlab(path: Path) -> Array:
    from scipy.io import loadmat, whosmat  # slow to import, and serving frames does without

    shapes = {name: shape for name, shape, _ in whosmat(path)}
    name = next(iter(shapes)) if len(shapes) == 1 else "data"
    if name not in shapes:
        raise Rejected("no variable named data")
    _check_size(shapes[name])  # before a small file unpacks into a huge array
    return loadmat(path, variable_names=[name])[name]


def draw(
    angles: FloatArray, ranges: FloatArray, colours: FloatArray, size: tuple[int, int]
) -> Array:
    """A picture (height, width, 3) of echoes: angle to the right, and range upward.

    `angles` and `ranges` run from 0 to 1 across it, and `colours` is (echoes, 3). Each echo is
    shared among the four nearest pixels, which keeps its place more finely than a pixel:

        pixel = 255 (1 − exp(−Σ share × colour))
    """
    width, height = size
    x, y = angles * width - 0.5, (1 - ranges) * height - 0.5
    total = np.zeros((height, width, 3))
    for column in (np.floor(x), np.floor(x) + 1):
        for row in (np.floor(y), np.floor(y) + 1):
            share = (1 - np.abs(x - column)) * (1 - np.abs(y - row))
            pixel = row.clip(0, height - 1).astype(int), column.clip(0, width - 1).astype(int)
            np.add.at(total, pixel, share[:, None] * colours)
    return np.rint(-255 * np.expm1(-total)).astype(np.uint8)
