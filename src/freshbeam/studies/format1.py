"""Finding and reporting the results of version 0.1.0, which knew its fits by other settings."""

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
TAUGHT = {"kd_weight": 0.5}
PLAYED = ("policy", "probes", "search", "seed", "noise")
ADDED_COLUMNS = ("within_1db", "ahead", "recording", "fold", "id", "chosen")


def variant(version: str, keys: dict[str, Any]) -> dict[str, Any]:
    """It chose nothing, also where a shipped study now does."""
    if version != VERSION:
        return keys
    return (TAUGHT if "teacher" in keys else {}) | keys | {"choose": {}}


def fit_settings(version: str, settings: Settings) -> dict[str, Any]:
    old = version == VERSION and settings.recipe == "anytime"
    return ANYTIME | settings.given() if old else settings.given()


def conditions(version: str, how: Conditions) -> dict[str, Any]:
    return {name: vars(how)[name] for name in PLAYED} if version == VERSION else vars(how)
