"""Recipes' settings as options of a command, those of users' recipes too."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, make_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from cyclopts import Parameter

from freshbeam.cli.options import load_plugins
from freshbeam.settings import Settings, declared


def with_settings(command: Callable[..., None], arguments: Sequence[str]) -> Callable[..., None]:
    """The command with an option per setting. Its `settings` get a dictionary of those given."""
    words = [part for word in arguments for part in word.split("=", word.startswith("--plugin="))]
    load_plugins([Path(path) for option, path in pairwise(words) if option == "--plugin"])
    signature = inspect.signature(command)
    options = make_dataclass(
        "Options", [each for each in _options() if each[0] not in signature.parameters]
    )
    options.__module__ = __name__  # or cyclopts takes it for a type of the standard library
    hint: Any = Annotated[options | None, Parameter(name="*")]

    def run(*positional: Any, settings: Any = None, **named: Any) -> None:
        given = vars(settings or options())
        command(*positional, settings={k: v for k, v in given.items() if v is not None}, **named)

    parameters = signature.parameters.values()
    typed = [
        each.replace(annotation=hint) if each.name == "settings" else each for each in parameters
    ]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = command.__annotations__ | {"settings": hint}
    vars(run)["__signature__"] = signature.replace(parameters=typed)
    return run


def _options() -> list[tuple[str, Any, None]]:
    """Each setting's name, its type with what each recipe says of it, and None for not given."""
    types: dict[str, set[Any]] = {}
    helps: dict[str, dict[str, str]] = {}
    for recipe, kind in declared().items():
        hints = get_type_hints(kind)
        for each in fields(kind):
            text = each.metadata.get("description", "")
            text += f" Default: {each.default}." if each.default else ""
            whose = "" if each.name in Settings.names() else f"{recipe.capitalize()}: "
            helps.setdefault(each.name, {}).setdefault(text, whose + text.strip())
            types.setdefault(each.name, set()).add(hints[each.name] | None)
    options = []
    for name, its in types.items():
        hint = its.pop() if len(its) == 1 else str | None  # its recipe then converts it
        options.append(
            (name, Annotated[hint, Parameter(help=" ".join(helps[name].values()))], None)
        )
    return options
