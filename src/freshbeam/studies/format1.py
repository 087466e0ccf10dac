"""Finding and reporting the results of version 0.1.0, which knew its fits by other settings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from freshbeam.core import store
from freshbeam.evaluation.replay import Conditions
from freshbeam.models.model import Model
from freshbeam.models.recipe import Recipe
from freshbeam.settings import all_names, joined
from freshbeam.studies import shipped
from freshbeam.training.anytime import Anytime
from freshbeam.training.recipes import get_recipe

VERSION = "0.1.0"
TAUGHT = {"kd_weight": 0.5}
PLAYED = ("policy", "probes", "search", "seed", "noise")
ADDED_COLUMNS = ("within_1db", "ahead", "recording", "fold", "id", "chosen")


def variant(version: str, keys: dict[str, Any]) -> dict[str, Any]:
    """It chose nothing, also where a shipped study now does."""
    if version != VERSION:
        return keys
    return (TAUGHT if "teacher" in keys else {}) | keys | {"choose": {}}


class AnytimeNetwork(Anytime):
    """What the recipe took while it was a network."""

    class Settings(Recipe.Settings):  # type: ignore[misc,valid-type]
        window: int = 3
        epochs: int = 32
        batch_size: int = 256
        learning_rate: float = 1e-2
        weight_decay: float = 0.05
        kd_weight: float | None = None
        without: str | list[str] | None = None

    def complete(self, settings: Any, taught: bool) -> Any:
        ideas = settings.without and joined(settings.without)
        return super().complete(replace(settings, without=ideas), False)


def recipe(version: str, name: str) -> Recipe:
    return AnytimeNetwork() if (version, name) == (VERSION, "anytime") else get_recipe(name)


def setting_names(version: str) -> list[str]:
    return all_names() + ["without"] * (version == VERSION)


def shipped_path(version: str, name: str) -> Path:
    """Some shipped studies had other variants."""
    path = shipped.path(name)
    former = path.with_name("format1") / path.name
    return former if version == VERSION and former.exists() else path


def checksum(version: str, model: Model) -> str:
    """A model was known by its file's content, before that is upgraded."""
    old = version == VERSION and model.sources
    return store.checksum(*store.read(model.sources[0])) if old else model.checksum


def conditions(version: str, how: Conditions) -> dict[str, Any]:
    return {name: vars(how)[name] for name in PLAYED} if version == VERSION else vars(how)
