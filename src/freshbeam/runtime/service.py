"""What the stations and predictors on one loaded model share, and their saved form."""

import math
from collections.abc import Hashable
from dataclasses import fields
from typing import Any

from freshbeam import files
from freshbeam.conventions import PathLike
from freshbeam.core import store
from freshbeam.core.estimator import Measurement, Prediction
from freshbeam.core.packing import Packer, Unpacker
from freshbeam.errors import UserError
from freshbeam.models.learnt import TYPES as SITE_TYPES
from freshbeam.models.model import STATE, Model
from freshbeam.models.windowed import Window
from freshbeam.runtime.log import Log
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.history import History
from freshbeam.sensing.options import Options

MARK = rb'(?s)\A.{8}\{"__metadata__":\{"freshbeam":"\{[^{]*\{\\"saved_state\\"'  # see `save`
SCHEDULING = ("budget", "policy", "probes", "search", "link")


def check_state_file(path: PathLike, inputs: list[Any]) -> None:
    """Only an earlier state is ever replaced: never a trained model."""
    try:
        files.check_output(path, False, inputs, MARK)
    except UserError:
        raise UserError(f"{path} exists, and is not a saved state. Choose another name.") from None


class Service:
    """`given` are a predictor's arguments. One that is None is the saved one, or the default."""

    def __init__(
        self, model: PathLike | Model, given: dict[str, Any], threads: int, log: PathLike | None
    ) -> None:
        self.model = model = Model.load(model)
        self.spec = model.spec
        self.saved: dict[Hashable, Any] = {}  # each station's state, by the name of its track
        state = self._unpack(*model.state) if model.state else {}
        given = {name: value for name, value in given.items() if value is not None}
        if "budget" in given:
            given["budget"] = str(Budget.parse(given["budget"]))
        before = state.get("arguments", {})
        self.arguments = arguments = model.usual_options(before | given)
        # Other options make other policies and searches, which then start afresh.
        self.rescheduled = any(arguments.get(name) != before.get(name) for name in SCHEDULING)
        self.budget = Budget.parse(arguments.get("budget", 1))
        self.options = Options(
            **{f.name: arguments[f.name] for f in fields(Options) if f.name in arguments}
        )
        self.slot_seconds = arguments.get("slot_seconds", self.spec.slot_seconds)
        if self.slot_seconds is not None and not 0 < self.slot_seconds < math.inf:
            raise UserError(f"slot_seconds is {self.slot_seconds}. Give a positive length.")
        if arguments.get("slot_seconds") != before.get("slot_seconds") and state:
            raise UserError("A saved state goes on with its own slot_seconds. Leave that out.")
        # A model that was trained without times can only take the slots for its own.
        self.slot: float = (self.spec.slot_seconds and self.slot_seconds) or self.spec.slot
        self.estimator = model.estimator(self.options.learn, "cpu", threads)
        self.options.check(self.spec, self.estimator)
        self.options.warn(self.estimator)
        self.estimator.warm_up(self.options.learn)
        if state:
            self.estimator.resume(state["estimator"])
            self.saved = state["stations"]
        self.joined = state.get("joined", 0)  # users so far
        self.log = None if log is None else Log(log, self.spec, [model])

    def next_number(self) -> int:
        self.joined += 1
        return self.joined - 1

    def _unpack(self, arrays: dict[str, Any], packed: Any) -> dict[str, Any]:
        types: list[type] = [Measurement, Prediction, History, Window, *SITE_TYPES]
        if self.model.body.kind == "tracker":
            from freshbeam.tracking.tracker import TYPES

            types += TYPES
        return Unpacker(arrays, types)(packed)

    def save(self, path: PathLike, stations: dict[Hashable, Any]) -> None:
        """The model's own file and the rest. `saved_state` comes first, where `MARK` finds it."""
        check_state_file(path, [self.log and self.log.path])
        pack = Packer()
        state = {"arguments": self.arguments, "joined": self.joined, "stations": stations}
        packed = pack(state | {"estimator": self.estimator.snapshot()})
        arrays, description = self.model.as_learnt_by(self.estimator).pack()
        arrays = arrays | {STATE + name: array for name, array in pack.arrays.items()}
        store.write(path, arrays, {"saved_state": True, **description, "state": packed})
