"""What any training is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from freshbeam.conventions import NONE, IntArray
from freshbeam.data.inputs import Inputs
from freshbeam.models.model import Model
from freshbeam.sensing.spec import Spec
from freshbeam.training.checkpoint import Checkpoint


@dataclass
class TrainingSet:
    """One recording, with its labelled training and validation slots. Test slots are not here."""

    inputs: Inputs
    train: IntArray
    validation: IntArray

    @property
    def end(self) -> int:
        return int(self.validation[-1]) + 1

    @property
    def labels(self) -> IntArray:
        return self.inputs.recording.labels[: self.end]


@dataclass
class Task:
    spec: Spec
    # The completed `Settings` of each model to return. They differ only in what does not steer
    # training.
    targets: list[Any]
    sets: list[TrainingSet]
    teacher: Model | None
    checkpoint: Checkpoint

    @property
    def settings(self) -> Any:
        return self.targets[0]

    @property
    def beam_counts(self) -> IntArray:
        labels = np.concatenate([data.labels[data.train] for data in self.sets])
        return np.bincount(labels[labels != NONE], minlength=self.spec.beams)
