"""What a fit and a score are known by. Version 0.1.0 counted other settings among that."""

from typing import Any

from freshbeam.evaluation.replay import Conditions
from freshbeam.settings import Settings

VERSION = "0.1.0"
ANYTIME = {
    "window": 3,
    "epochs": 32,
    "batch_size": 256,
    "learning_rate": 1e-2,
    "weight_decay": 0.05,
}
PLAYED = ("policy", "probes", "search", "seed", "noise")


def fit_settings(version: str, settings: Settings) -> dict[str, Any]:
    old = version == VERSION and settings.recipe == "anytime"
    return ANYTIME | settings.given() if old else settings.given()


def conditions(version: str, how: Conditions) -> dict[str, Any]:
    return {name: vars(how)[name] for name in PLAYED} if version == VERSION else vars(how)
