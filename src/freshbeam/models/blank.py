"""A model that knows nothing of its site yet."""

import operator
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from freshbeam.core.codebook import Codebook
from freshbeam.errors import UserError
from freshbeam.models.learnt import Learnt
from freshbeam.models.model import Model
from freshbeam.sensing.sensors import SENSORS
from freshbeam.sensing.spec import NOMINAL_SLOT, Spec
from freshbeam.settings import Settings
from freshbeam.tracking.blank import blank_site

LEARNABLE = ("box", "gps", "position")


def blank(
    beams: int | Sequence[int] | Codebook, sensor: Any = "gps", slot_seconds: float = NOMINAL_SLOT
) -> Model:
    """A model to start a new site with. A predictor on it learns from what it measures.

    `beams` are the radio's ids, or their count if they run from 1. `sensor` is gps, position or
    box, or several. A camera, lidar or radar may be named too: it is only logged.
    """
    codebook = _codebook(beams)
    if len(codebook) < 2 or not 0 < slot_seconds < 60:
        raise UserError("A blank model needs two beams or more, and slot_seconds from 0 to 60.")
    settings = Settings(sensor=sensor, beams=len(codebook))
    for name in settings.sensors:
        if name not in LEARNABLE and not SENSORS[name].sees_street:
            raise UserError(f"A blank model cannot learn {name}. Give {', '.join(LEARNABLE)}.")
    sensors = {name: SENSORS[name]() for name in SENSORS if name in settings.sensors}
    spec = Spec(sensors, codebook, slot_seconds, within_pass=True)
    record = {"data": [], "learnt": [], "beam_counts": [0] * len(codebook)}
    return Model(Learnt([blank_site(len(codebook))], [None]), spec, settings, record)


def _codebook(beams: Any) -> Codebook:
    if isinstance(beams, Codebook):
        return beams
    if isinstance(beams, Integral):
        return Codebook.counted(int(beams))
    try:
        return Codebook(tuple(sorted(map(operator.index, beams))))
    except TypeError:
        raise UserError(
            f"beams is {beams!r}. Give a count, or a list of the radio's ids."
        ) from None
