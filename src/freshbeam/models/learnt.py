"""The body of a default model: its sites, and a detector for each sensor that gives pictures."""

from dataclasses import dataclass, field
from typing import Any

from freshbeam.conventions import Array, FloatArray, IntArray
from freshbeam.core.estimator import Estimator
from freshbeam.core.packing import Packer, Unpacker
from freshbeam.errors import Rejected
from freshbeam.models.exported import open_session
from freshbeam.sensing.spec import Spec
from freshbeam.tracking import site
from freshbeam.tracking.site import Site
from freshbeam.tracking.survey import Sightings, Survey

TYPES = (*site.TYPES, Survey, Sightings)


class Detecting:
    """From sensors' pictures to candidates, by their detectors' ONNX graphs."""

    def __init__(self, graphs: dict[str, bytes], threads: int = 1) -> None:
        self.sessions = {name: open_session(graph, threads) for name, graph in graphs.items()}

    def __call__(self, sensor: str, pictures: Array, rows: IntArray) -> list[FloatArray]:
        """For each of these pictures, a row of score, x and y per vehicle."""
        if sensor not in self.sessions:
            raise Rejected("only logged, since the model has no detector for it yet")
        run = self.sessions[sensor].run
        found = (run(None, {"frames": pictures[row]})[0][0] for row in rows[:, None])
        return [each[each[:, 3] > 0][:, [3, 0, 1]].astype(float) for each in found]


@dataclass
class Learnt:
    sites: list[Site]
    memories: list[Survey | None]  # the last slots that each was fitted to, for learning on
    detectors: dict[str, bytes] = field(default_factory=dict)
    detector_parameters: int = 0

    kind = "tracker"

    @property
    def parameters(self) -> dict[str, int]:
        """The detectors' weights, and those with the numbers in the sites' maps."""
        maps = [(s.beams.table, s.motion.flow, *(s.powers or ())[:1]) for s in self.sites]
        values = sum(each.size for its in maps for each in its)
        return {"encoder": self.detector_parameters, "total": self.detector_parameters + values}

    def estimator(self, spec: Spec, learn: bool, device: str | None, threads: int) -> Estimator:
        from freshbeam.tracking.tracker import Tracker  # Numba, which training need not wait for

        detect = Detecting(self.detectors, threads)
        return Tracker(spec, self.sites, detect, self.memories if learn else None)

    def pack(self) -> tuple[dict[str, Array], dict[str, Any]]:
        pack = Packer()
        return pack.arrays, {name: pack(value) for name, value in sorted(vars(self).items())}

    @classmethod
    def restore(cls, arrays: dict[str, Array], details: dict[str, Any]) -> "Learnt":
        unpack = Unpacker(arrays, TYPES)
        return cls(**{name: unpack(value) for name, value in sorted(details.items())})
