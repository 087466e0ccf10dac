"""A trained model: what predicts, what serving needs, and what repeating the training needs."""

import base64
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from freshbeam.conventions import Array, PathLike
from freshbeam.core import store
from freshbeam.core.estimator import Estimator
from freshbeam.core.split import Split, parse_split
from freshbeam.errors import UserError, naming_missing_library
from freshbeam.models.exported import Exported, is_sealed, read_header
from freshbeam.models.learnt import Learnt
from freshbeam.sensing.spec import Spec
from freshbeam.settings import PaperSettings, Settings, restore

STATE = "state/"  # begins the names of a saved predictor's own arrays


class Body(Protocol):
    """A tracker's sites, a network in torch, or a network's export."""

    @property
    def kind(self) -> str: ...

    @property
    def parameters(self) -> dict[str, int]: ...

    def estimator(self, spec: Spec, learn: bool, device: str | None, threads: int) -> Estimator: ...

    def pack(self) -> tuple[dict[str, Array], dict[str, Any]]: ...


@dataclass
class Model:
    """What `train` returns. `settings` are its training's, and `parameters` counts its numbers."""

    body: Body = field(repr=False)
    spec: Spec = field(repr=False)
    settings: Settings
    # "data": each recording's name, fingerprint and slots seen; "teacher" and "init": checksums;
    # "beam_counts": of the training slots; "learnt": see `data.leaks`. Empty in a network's export.
    record: dict[str, Any] = field(repr=False)
    sources: list[PathLike] = field(default_factory=list, repr=False)  # the file it was read from
    # If that was a saved predictor: the rest of it, for `runtime.state`.
    state: tuple[dict[str, Array], Any] | None = field(default=None, repr=False)

    @classmethod
    def load(cls, model: "PathLike | Model") -> "Model":
        """From the file of a model, an export or a saved predictor."""
        if isinstance(model, Model):
            return model
        if not Path(model).is_file():
            raise UserError(f"There is no model at {model}. Give a file that freshbeam wrote.")
        content = Path(model).read_bytes()
        if is_sealed(content):
            arrays, description = _read_export(content, model)
        else:
            arrays, description = store.loads(content, model)
        try:
            loaded = cls._restore(arrays, _upgraded(description))
        except UserError as error:
            raise UserError(f"{model}: {error}") from None
        loaded.sources = [model]
        return loaded

    @classmethod
    @naming_missing_library()
    def _restore(cls, arrays: dict[str, Array], description: dict[str, Any]) -> "Model":
        spec, settings = Spec.restore(description["spec"]), restore(description["settings"])
        saved = {n.removeprefix(STATE): arrays.pop(n) for n in [*arrays] if n.startswith(STATE)}
        body: Body
        match description["body"]:
            case ["tracker", details]:
                body = Learnt.restore(arrays, details)
            case ["export", details]:
                body = Exported(bytes(arrays["onnx"]), **details)
            case [_, details]:
                from freshbeam.models.weights import Weights

                body = Weights.restore(arrays, details, settings, spec)
        state = (saved, description["state"]) if "state" in description else None
        return cls(body, spec, settings, description["record"], state=state)

    def pack(self) -> tuple[dict[str, Array], dict[str, Any]]:
        arrays, details = self.body.pack()
        parts = {"spec": self.spec.describe(), "settings": self.settings.given()}
        return arrays, parts | {"record": self.record, "body": [self.body.kind, details]}

    def save(self, path: PathLike) -> None:
        """Write the model as one file, which appears whole or not at all."""
        store.write(path, *self.pack())

    @property
    def checksum(self) -> str:
        return store.checksum(*self.pack())

    @property
    def parameters(self) -> dict[str, int]:
        return self.body.parameters

    @property
    def network(self) -> Any:
        """The torch module of a model that is one."""
        if not hasattr(self.body, "network"):
            raise UserError("This model is not a network in torch. The paper recipe's models are.")
        return self.body.network

    @property
    def is_blank(self) -> bool:
        """Whether it has yet to learn its site."""
        return isinstance(self.body, Learnt) and not self.body.sites[0].sensors

    def trained_under(self, name: str) -> Any:
        """The training's "budget" or "policy"; the paper's for a recipe that has none."""
        return getattr(self.settings, name, getattr(PaperSettings, name))

    def usual_options(self, given: dict[str, Any]) -> dict[str, Any]:
        """The slot loop's options, with the training's policy and seed for those that are None."""
        usual = {"policy": self.trained_under("policy"), "seed": self.settings.seed}
        return usual | {"learn": self.is_blank} | {k: v for k, v in given.items() if v is not None}

    def estimator(
        self, learn: bool = False, device: str | None = "cpu", threads: int = 1
    ) -> Estimator:
        return self.body.estimator(self.spec, learn, device, threads)

    def as_learnt_by(self, estimator: Estimator) -> "Model":
        """The model with the sites that its estimator now has."""
        if not isinstance(self.body, Learnt):
            return self
        return replace(self, body=replace(self.body, sites=estimator.snapshot()["sites"]))

    def split_of(self, recording: Any) -> Split | None:
        """The split that was given for training, on a recording that is long enough for it."""
        split = parse_split(self.settings.split)
        if split and split.counts_slots and split.train + split.validation >= len(recording):
            return None
        return split


def _read_export(content: bytes, path: PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    header = read_header(content, path)
    if "model" in header:
        return store.loads(base64.b64decode(header["model"]), path)
    # Format 1 had the power map in the spec.
    power_map = header.get("power_map", header["spec"].get("power_map"))
    body = ["export", {"widths": header["widths"], "power_map": power_map}]
    return {"onnx": content}, header | {"record": {}, "body": body}


def _upgraded(description: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had only networks. An anytime one kept two details in its spec and its settings."""
    settings = dict(description["settings"])
    without = settings.pop("without", None)
    details = {"without": without, "power_map": description["spec"].get("power_map")}
    body = ["network", details if settings["recipe"] == "anytime" else {}]
    return {"body": body} | description | {"settings": settings}
