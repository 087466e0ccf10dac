"""A recipe is a whole predictor: its settings, its network and how that is trained."""

from typing import TYPE_CHECKING, Any, ClassVar

from freshbeam.errors import UserError
from freshbeam.registry import Registry
from freshbeam.sensing.sensors import Camera
from freshbeam.sensing.spec import Spec
from freshbeam.settings import Settings, option

if TYPE_CHECKING:
    from torch import Tensor

    from freshbeam.models.network import Network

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
                raise UserError(
                    f"{option(name)} is not a setting of the {settings.recipe} recipe. "
                    "Leave it out, or give the --recipe that has it, such as paper."
                )
            if name.startswith("kd_") and not taught:
                raise UserError(f"{option(name)} needs a teacher. Add --teacher MODEL.")
        defaults = {k: v for k, v in self.defaults.items() if taught or not k.startswith("kd_")}
        return Settings(**(defaults | given))

    def camera(self, kind: type[Camera], settings: Settings) -> Camera:
        """How a sensor's pictures are prepared."""
        return kind(size=(settings.frame_size or 224,) * 2)

    def build(self, settings: Settings, spec: Spec, pretrained: bool) -> "Network":
        """The untrained network. `pretrained` is false when saved weights will replace its own."""
        raise NotImplementedError

    def fit(self, lesson: Any) -> list[dict[str, "Tensor"]]:
        """Train `lesson.network`, and return its weights for each of `lesson.targets`.

        `lesson` is a `training.lesson.Lesson`.
        """
        raise NotImplementedError
