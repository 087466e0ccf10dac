"""A recipe is a whole predictor: its settings, its network and how that is trained."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from freshbeam.errors import UserError
from freshbeam.models.network import Network
from freshbeam.registry import Registry
from freshbeam.sensing.sensors import Camera
from freshbeam.sensing.spec import Spec
from freshbeam.settings import Settings, option

if TYPE_CHECKING:
    from torch import Tensor

    from freshbeam.training.lesson import Lesson

RECIPES = Registry("recipe")

SHARED = ("recipe", "sensor", "beams", "split", "seed", "encoder", "frame_size", "train_passes")


class Recipe:
    defaults: ClassVar[dict[str, Any]]  # of the settings that it takes, besides the shared ones
    within_pass: ClassVar[bool] = False  # whether a new pass empties the history

    def complete(self, settings: Settings, taught: bool) -> Settings:
        """The settings with every default filled in; refuses those that do not apply."""
        given = settings.given()
        for name in given:
            if name not in (*SHARED, *self.defaults):
                owners = [other for other in RECIPES if name in RECIPES[other].defaults]
                raise UserError(
                    f"{option(name)} is not a setting of the {settings.recipe} recipe. "
                    f"Leave it out, or add --recipe {owners[0]}."
                )
            if name.startswith("kd_") and not taught:
                raise UserError(f"{option(name)} needs a teacher. Add --teacher MODEL.")
        defaults = {k: v for k, v in self.defaults.items() if taught or not k.startswith("kd_")}
        return Settings(**(defaults | given))

    def camera(self, settings: Settings) -> Camera:
        """How frames are prepared."""
        return Camera(size=(settings.frame_size or 224,) * 2)

    def build(self, settings: Settings, spec: Spec, pretrained: bool) -> Network:
        """The untrained network. `pretrained` is false when saved weights will replace its own."""
        raise NotImplementedError

    def fit(self, lesson: "Lesson") -> list[dict[str, "Tensor"]]:
        """Train `lesson.network`, and return its weights for each of `lesson.targets`."""
        raise NotImplementedError


def get_recipe(name: str) -> Recipe:
    # The built-in recipes train, so they live a layer above the models that name them.
    import_module("freshbeam.training.paper")
    import_module("freshbeam.training.anytime")
    return RECIPES[name]()
