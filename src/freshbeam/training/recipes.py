"""The recipes by name. Those that are networks are loaded, with torch, only when one is named."""

from freshbeam.models.recipe import RECIPES, Recipe
from freshbeam.training.anytime import Anytime


def get_recipe(name: str) -> Recipe:
    if RECIPES.get(name) is not Anytime:
        import freshbeam.training.paper  # noqa: F401
    return RECIPES[name]()
