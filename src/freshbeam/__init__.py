"""Beam prediction from a camera or GPS that cannot report in every slot."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from freshbeam.errors import naming_missing_library

__version__ = "0.2.0"

if TYPE_CHECKING:
    from freshbeam.data.reader import load as load
    from freshbeam.data.recording import Recording as Recording
    from freshbeam.data.summary import inspect as inspect
    from freshbeam.errors import UserError as UserError
    from freshbeam.evaluation.animation import animate as animate
    from freshbeam.evaluation.cheapest import cheapest as cheapest
    from freshbeam.evaluation.evaluate import evaluate as evaluate
    from freshbeam.evaluation.score import score as score
    from freshbeam.interop.dataset import WindowDataset as WindowDataset
    from freshbeam.interop.environment import SensingEnv as SensingEnv
    from freshbeam.models.blank import blank as blank
    from freshbeam.models.export import export as export
    from freshbeam.models.model import Model as Model
    from freshbeam.registry import load_plugin as load_plugin
    from freshbeam.simulation.scenario import simulate as simulate
    from freshbeam.studies.study import study as study
    from freshbeam.training.train import train as train

# Imported on first use, so that the runtime and --help never load torch.
_HOMES = {
    "Model": "models.model",
    "Recording": "data.recording",
    "SensingEnv": "interop.environment",
    "UserError": "errors",
    "WindowDataset": "interop.dataset",
    "animate": "evaluation.animation",
    "blank": "models.blank",
    "cheapest": "evaluation.cheapest",
    "evaluate": "evaluation.evaluate",
    "export": "models.export",
    "inspect": "data.summary",
    "load": "data.reader",
    "load_plugin": "registry",
    "score": "evaluation.score",
    "simulate": "simulation.scenario",
    "study": "studies.study",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'freshbeam' has no attribute {name!r}")
    with naming_missing_library():
        return getattr(import_module(f"freshbeam.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    # help() fetches every name that is listed.
    return [name for name in _HOMES if name != "SensingEnv" or find_spec("gymnasium")]
