"""Everything that one training works with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from freshbeam.conventions import IntArray
from freshbeam.data.inputs import Inputs
from freshbeam.models.model import Model
from freshbeam.models.network import Network
from freshbeam.sensing.spec import Spec
from freshbeam.training.checkpoint import Checkpoint


@dataclass
class Part:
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
class Lesson:
    network: Network
    spec: Spec
    settings: Any  # a completed `Settings`, where what the recipe takes is never None
    # The settings of each model to return. They differ only in what does not steer training.
    targets: list[Any]
    parts: list[Part]
    teacher: Model | None
    device: torch.device
    checkpoint: Checkpoint

    @property
    def beam_counts(self) -> IntArray:
        labels = np.concatenate([part.labels[part.train] for part in self.parts])
        return np.bincount(labels, minlength=self.spec.beams)
