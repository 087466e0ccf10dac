"""What serving needs to know of any model: its sensors, its beams and its slots."""

from dataclasses import dataclass, field
from typing import Any

from freshbeam.core.codebook import Codebook
from freshbeam.sensing.sensors import Sensor, restore

NOMINAL_SLOT = 0.1  # seconds, for a recording without times


@dataclass
class Spec:
    sensors: dict[str, Sensor]
    codebook: Codebook
    slot_seconds: float | None  # of the training; None if its recording had no times
    window: int = 1  # observations that a network is shown
    within_pass: bool = False  # whether a new pass drops them
    periods: dict[str, float] = field(default_factory=dict)  # seconds between a receiver's fixes

    @property
    def beams(self) -> int:
        return len(self.codebook)

    @property
    def slot(self) -> float:
        """The length of a training slot on the model's own clock."""
        return self.slot_seconds or NOMINAL_SLOT

    def describe(self) -> dict[str, Any]:
        sensors = [[name, sensor.describe()] for name, sensor in self.sensors.items()]
        return {**vars(self), **self.codebook.describe(), "sensors": sensors}

    @classmethod
    def restore(cls, description: dict[str, Any]) -> "Spec":
        return cls(
            {name: restore(sensor, name) for name, sensor in description["sensors"]},
            Codebook.restore(description),
            *(description[name] for name in ("slot_seconds", "window", "within_pass")),
            description.get("periods", {}),  # type: ignore[call-arg]
        )
