"""A beam for every slot of a recording, which needs no labels."""

from typing import Any, TextIO

import numpy as np

from freshbeam.data.recording import Recording
from freshbeam.evaluation.outcome import write_slots
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.models.model import Model
from freshbeam.sensing.budget import Budget


def predict(
    model: Model,
    recording: Recording,
    budgets: list[Budget],
    options: dict[str, Any],
    threads: int,
    file: TextIO,
) -> None:
    """Write the rows that `evaluate` would. `options` are a predictor's; None is the default."""
    recording = recording.matched(model.spec)
    how = Conditions(**model.usual_options(options))
    rows = np.arange(len(recording))
    write_slots(file, recording, replay(model, recording, budgets, how, rows, threads=threads))
