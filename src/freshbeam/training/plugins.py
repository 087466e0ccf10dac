"""Which of the parts that settings name are users' own, and what each is made of."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from freshbeam.errors import UserError
from freshbeam.files import digest
from freshbeam.registry import REGISTRIES, source_digest


def user_parts(named: Mapping[str, Any]) -> dict[tuple[str, str], Path | None]:
    """By kind and name, the file of each; None for one that was defined in a notebook's cell."""
    found: dict[tuple[str, str], Path | None] = {}
    for setting, value in named.items():
        if isinstance(value, str) and (registry := REGISTRIES.get(setting.removeprefix("kd_"))):
            for name in (word.partition(":")[0] for word in value.split(",")):
                if name in registry.sources:
                    found[registry.kind, name] = registry.sources[name]
    return found


def pickled(kind: str, name: str) -> bytes:
    """A part from a cell, with the classes and values of other cells that it uses, as they are."""
    try:
        return cloudpickle.dumps(REGISTRIES[kind][name])
    except Exception as error:
        raise UserError(
            f"The {kind} {name} uses something that cannot be sent to a worker ({error}). Make "
            "that inside the class, or define the class in a .py file."
        ) from None


def user_sources(named: Mapping[str, Any]) -> list[str]:
    """Digests that change when any of those parts is edited."""
    digests = []
    for part, file in user_parts(named).items():
        try:
            digests.append(source_digest(file) if file else digest(pickled(*part)))
        except UserError:
            digests.append(uuid.uuid4().hex)  # an edit could not be told
    return digests
