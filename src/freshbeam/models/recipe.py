"""A recipe is a whole predictor: its settings, its network and how that is trained."""

from typing import TYPE_CHECKING, Any, ClassVar

from freshbeam.errors import UserError
from freshbeam.registry import Registry
from freshbeam.sensing.sensors import Camera
from freshbeam.sensing.spec import Spec
from freshbeam.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from freshbeam.models.network import Network

RECIPES = Registry("recipe")


class Recipe:
    Settings: ClassVar[type[Settings]] = Settings  # a subclass of it declares the recipe's own
    within_pass: ClassVar[bool] = False  # whether a new pass empties the history

    def __init_subclass__(cls) -> None:
        if vars(cls).get("defaults"):  # or they would be passed over in silence
            raise UserError(
                f"{cls.__name__} has defaults. Declare them in a class of its own, as "
                "`class Settings(Recipe.Settings): epochs: int = 10`."
            )

    def complete(self, settings: Any, taught: bool) -> Any:
        """The settings with the defaults that depend on others; refuses those that conflict."""
        return settings

    def camera(self, kind: type[Camera], settings: Any) -> Camera:
        """How a sensor's pictures are prepared."""
        return kind(size=(settings.frame_size or 224,) * 2)

    def build(self, settings: Any, spec: Spec, pretrained: bool) -> "Network":
        """The untrained network. `pretrained` is false when saved weights will replace its own."""
        raise NotImplementedError

    def fit(self, task: Any) -> list[dict[str, "Tensor"]]:
        """Train `task.network`, and return its weights for each of `task.targets`.

        `task` is a `training.networks.NetworkTask`.
        """
        raise NotImplementedError
