"""All that serving needs besides the network. A model and its export carry the same one."""

import base64
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.core.codebook import Codebook
from freshbeam.sensing.history import History
from freshbeam.sensing.sensors import Sensor, restore


@dataclass
class PowerMap:
    """A site as a Markov chain. A state is a typical power pattern and direction of travel."""

    level: FloatArray  # (states, beams): mean power in dB against the strongest beam
    variance: FloatArray  # (states, beams): of that power
    best: FloatArray  # (states, beams): share of training slots in the state with this best beam
    when_best: FloatArray  # (beams, beams): the row's level when the column's beam is the best
    moves: FloatArray  # (states, states): chance of going from the row's to the column's

    @cached_property
    def share(self) -> FloatArray:
        return self.best.sum(1)

    @cached_property
    def best_given_state(self) -> FloatArray:
        return self.best / self.share[:, None]

    @cached_property
    def state_given_best(self) -> FloatArray:
        return np.ascontiguousarray((self.best / self.best.sum(0)).T)

    @cached_property
    def by_beam(self) -> FloatArray:
        """Level, 1 / variance and log variance, as (3, beams, states): a probe reads one row."""
        return np.array([self.level.T, 1 / self.variance.T, np.log(self.variance.T)])

    def describe(self) -> dict[str, Any]:
        arrays = {field.name: getattr(self, field.name).astype("<f4") for field in fields(self)}
        return {
            name: {
                "shape": list(array.shape),
                "float32": base64.b64encode(array.tobytes()).decode(),
            }
            for name, array in arrays.items()
        }

    @classmethod
    def restore(cls, description: dict[str, Any]) -> "PowerMap":
        return cls(
            **{
                name: np.frombuffer(base64.b64decode(array["float32"]), "<f4").reshape(
                    array["shape"]
                )
                for name, array in description.items()
            }
        )


@dataclass
class Spec:
    sensors: dict[str, Sensor]
    codebook: Codebook
    slot_seconds: float | None
    window: int = 1
    within_pass: bool = False
    power_map: PowerMap | None = None

    @property
    def beams(self) -> int:
        return len(self.codebook)

    def history(self) -> History:
        return History(self.window, self.within_pass)

    def describe(self) -> dict[str, Any]:
        return {
            **vars(self),
            **self.codebook.describe(),
            "sensors": [[name, sensor.describe()] for name, sensor in self.sensors.items()],
            "power_map": self.power_map.describe() if self.power_map else None,
        }

    @classmethod
    def restore(cls, description: dict[str, Any]) -> "Spec":
        given = {field.name: description[field.name] for field in fields(cls)}
        given["codebook"] = Codebook.restore(description)
        spec = cls(**given)
        spec.sensors = {name: restore(sensor, name) for name, sensor in description["sensors"]}
        if description["power_map"]:
            spec.power_map = PowerMap.restore(description["power_map"])
        return spec
