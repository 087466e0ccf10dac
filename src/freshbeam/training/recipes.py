"""The recipes by name. Those that are networks are loaded, with torch, only when one is named."""

from collections.abc import Mapping
from typing import Any

from freshbeam.models.recipe import RECIPES, Recipe
from freshbeam.settings import Settings
from freshbeam.training.anytime import Anytime


def get_recipe(name: str) -> Recipe:
    if RECIPES.get(name) is not Anytime:
        import freshbeam.training.paper  # noqa: F401
    return RECIPES[name]()


def settings_of(given: Mapping[str, Any]) -> Settings:
    """A user's values as the checked settings of the recipe that they name."""
    return get_recipe(str(given.get("recipe") or Settings.recipe)).Settings.of(given)
