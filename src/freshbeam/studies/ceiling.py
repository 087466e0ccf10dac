"""The most that any model without age can score under a schedule."""

import numpy as np

from freshbeam.conventions import NONE, IntArray
from freshbeam.data.recording import Recording
from freshbeam.evaluation.metrics import power_loss_db


def ceiling_without_age(
    recording: Recording, rows: IntArray, sensed: IntArray, ahead: int = 0
) -> dict[str, float]:
    """Bounds on the metrics in `rows`, from their labels; `sensed` are the sensed rows.

    Between two observations such a model has one input, so it gives one ranking. The best is
    that of the stretch's own labels: top-k ≤ Σ over stretches of their k largest counts / slots.
    """
    rows = rows[recording.labels[rows] != NONE]
    if not len(rows):
        return {}
    _, stretch = np.unique(np.searchsorted(sensed, rows - ahead, "right"), return_inverse=True)
    counts = np.zeros((stretch.max() + 1, recording.beams))
    np.add.at(counts, (stretch, recording.labels[rows]), 1)
    bounds = {f"top{k}": np.sort(counts)[:, -k:].sum() for k in (1, 3)}
    if recording.power is not None:
        losses = power_loss_db(recording.power[rows], np.arange(recording.beams)[:, None])
        totals = np.array([np.bincount(stretch, loss) for loss in losses])
        bounds["power_loss_db"] = totals.min(0).sum()
    return {name: float(total / len(rows)) for name, total in bounds.items()}
