"""What a training can be told: the same names in Python, in a study and on the command line.

Settings are plain dataclasses, so that serving a model needs no pydantic.
"""

import inspect
import json
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

from freshbeam.core.split import parse_split
from freshbeam.errors import UserError, option, unknown
from freshbeam.registry import REGISTRIES
from freshbeam.sensing.budget import Budget

Kind = TypeVar("Kind", bound="Settings")


def setting(default: Any, description: str, **limits: float) -> Any:
    """A setting with a line for --help, and limits as pydantic names them: ge, gt, le and lt."""
    return field(default=default, metadata={"description": description, **limits})


def joined(names: Any) -> str:
    """A list of names, or their text, as "camera,gps"."""
    words = names if isinstance(names, list | tuple) else str(names).split(",")
    return ",".join(dict.fromkeys(str(word).strip() for word in words))


@dataclass(frozen=True)
class Settings:
    """Those of every recipe. A subclass adds its own as annotated attributes with defaults."""

    recipe: str = setting("anytime", "anytime (one model for every budget), paper, or your own.")
    sensor: str | None = setting(
        None,
        "camera, box, gps, position, lidar or radar; anytime takes several, as camera,gps. "
        "Default: the first present.",
    )
    beams: int | None = setting(None, "Keep this many of the beams, at even steps.", ge=2)
    split: str | None = setting(
        None, "Training and validation: 3000,1000, 0.7,0.15 or passes:0.7,0.15. Default: 0.5,0.15."
    )
    seed: int = setting(
        0, "Fixes the weights, the order of minibatches and the random policy.", ge=0, le=2**32
    )
    encoder: str | None = setting(None, "resnet18, mlp, compact, spot, or any timm backbone.")
    frame_size: int | None = setting(
        None, "Width in pixels of the frames. Default: 224, or 120 for anytime.", ge=48, le=1024
    )
    train_passes: int | None = setting(
        None, "Learn from only the last so many passes of the training slots.", ge=1
    )

    def __init_subclass__(cls) -> None:
        annotations = inspect.get_annotations(cls)
        for inherited in fields(cls):  # a new default keeps the type, the limits and the help
            default = vars(cls).get(inherited.name, inherited)
            if not isinstance(default, Field):
                annotations.setdefault(inherited.name, inherited.type)
                setattr(cls, inherited.name, field(default=default, metadata=inherited.metadata))
        cls.__annotations__ = annotations
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        # One spelling of each value, so that equal settings compare equal.
        if self.split is not None:
            object.__setattr__(self, "split", str(parse_split(self.split)))
        if self.sensor is not None:
            object.__setattr__(self, "sensor", joined(self.sensor))

    @classmethod
    def names(cls) -> list[str]:
        return [each.name for each in fields(cls)]

    @classmethod
    def of(cls: type[Kind], given: Mapping[str, Any]) -> Kind:
        """Checked settings from a user's values. None stands for the default."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given:
            if name not in cls.names():
                raise _foreign(name, given.get("recipe", cls.recipe))
        spelt = cls(**given)
        return replace(spelt, **{name: _checked(cls, name, getattr(spelt, name)) for name in given})

    @property
    def sensors(self) -> list[str]:
        return self.sensor.split(",") if self.sensor else []

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


class AnytimeSettings(Settings):
    independent_passes: bool | None = setting(
        None, "Do not learn which way a pass goes from the way that the last one went."
    )
    epochs: int | None = setting(None, "Of the detector. Default: 24.", ge=1)
    batch_size: int | None = setting(None, "Of the detector. Default: 24.", ge=1)
    learning_rate: float | None = setting(None, "Of the detector. Default: 0.02.", gt=0, le=10)
    weight_decay: float | None = setting(None, "Of the detector. Default: 0.05.", ge=0, le=10)


class PaperSettings(Settings):
    """The defaults are the paper's Table II."""

    budget: float | str = setting(0.1, "The share of slots that may be sensed.")
    policy: str = setting("accumulated", "accumulated, uniform, random or bursty.")
    window: int = setting(1, "Observations in the history.", ge=1, le=64)
    horizon: int | None = setting(
        None, "Also learn to name the beams up to so many slots ahead.", ge=1, le=64
    )
    fusion: str | None = setting(
        None, "How age joins in: gate (default), add, concat, multiply or none."
    )
    full_sampling: bool = setting(
        False, "Train on fresh observations, without age; validate under the budget."
    )
    epochs: int = setting(100, "The most epochs.", ge=1)
    patience: int = setting(10, "Epochs without improvement before stopping.", ge=1)
    batch_size: int = setting(64, "Consecutive slots in a minibatch.", ge=1)
    learning_rate: float = setting(1e-3, "Adam's, at its peak.", gt=0, le=10)
    weight_decay: float = setting(1e-4, "Adam's.", ge=0, le=10)
    kd_loss: str | None = setting(None, "With a teacher: mse (default) or kl.")
    kd_weight: float | None = setting(
        None, "With a teacher: its share of the loss. Default: 0.1.", ge=0, le=1
    )
    kd_temperature: float | None = setting(
        None, "With a teacher: softens kl. Default: 4.", ge=1e-3, le=1e3
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "budget", str(Budget.parse(self.budget)))


def declared() -> dict[str, type[Settings]]:
    """Each recipe's settings, by its name. Loads no recipe, as that would take torch."""
    loaded = {name: recipe.Settings for name, recipe in REGISTRIES.get("recipe", {}).items()}
    return {"anytime": AnytimeSettings, "paper": PaperSettings, **loaded}


def all_names() -> list[str]:
    return list(dict.fromkeys(name for kind in declared().values() for name in kind.names()))


def restore(stored: Mapping[str, Any]) -> Settings:
    """Saved settings, exactly as they were: an export is served without its recipe's plugin."""
    settings = object.__new__(declared().get(stored["recipe"], Settings))
    vars(settings).update(stored)
    return settings


def _foreign(name: str, recipe: str) -> UserError:
    owners = [other for other, kind in declared().items() if name in kind.names()]
    if not owners:
        return unknown("setting", name, all_names())
    return UserError(
        f"{option(name)} is not a setting of the {recipe} recipe. Leave it out, or give "
        f"the recipe (--recipe) that has it, such as {owners[0]}."
    )


@cache
def _checker(kind: Any, name: str) -> Any:
    import pydantic

    hint = get_type_hints(kind, include_extras=True)[name]
    limits = pydantic.Field(**kind.__dataclass_fields__[name].metadata)
    limited: Any = Annotated[hint, limits]
    return pydantic.TypeAdapter(limited)


def _checked(kind: Any, name: str, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        value = _checker(kind, name).validate_python(value)
        json.dumps(value, allow_nan=False)
    except ValidationError as error:
        why = error.errors()[0]["msg"]
    except (TypeError, ValueError):
        why = "A model's file holds only finite numbers, strings, and lists of those"
    else:
        return value
    raise UserError(f"{option(name)} is {value!r}. {why}.")
