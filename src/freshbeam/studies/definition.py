"""A study's TOML file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_type_hints

import tomli
from pydantic import TypeAdapter, ValidationError

from freshbeam.conventions import PathLike
from freshbeam.data.table import encoding_of
from freshbeam.errors import UserError, unknown
from freshbeam.registry import load_plugin
from freshbeam.settings import Settings
from freshbeam.studies import shipped

SETTINGS = get_type_hints(Settings) | {
    "sensor": str | list[str],
    "split": str | list[int],
}
PLAYING = {  # these change the scoring alone
    **{"probes": float, "search": str, "link": bool, "max_probes": int, "learn": bool},
    **{"noise": float, "report_step": float, "report_delay": int},
}
VARIANT = SETTINGS | PLAYING | {"teacher": dict, "init": bool, "needs": str}
FILE = {
    "title": str,
    "include": list[str],
    "plugins": list[str],
    "budgets": list[float | str],
    "runs": int,
    "defaults": dict,
    "sweep": dict[str, list[float | int]],
    "variants": dict[str, dict],
}


@dataclass
class Figure:
    """One file's variants, drawn together."""

    name: str
    title: str
    variants: dict[str, dict[str, Any]]
    defaults: dict[str, Any] = field(default_factory=dict)
    budgets: list[Any] = field(default_factory=lambda: [0.1])
    runs: int = 3
    sweep: dict[str, list[Any]] = field(default_factory=dict)  # at most one: the x axis

    @property
    def axis(self) -> str:
        return next(iter(self.sweep), "budget")


@dataclass
class Study:
    title: str
    figures: list[Figure]


def read_study(name: PathLike, within: tuple[Path, ...] = ()) -> Study:
    """A shipped study, or a TOML file; loads its plugins. `within` are files that include it."""
    path = within[-1].parent / name if within else Path(name)
    path = path.resolve() if path.is_file() else shipped.path(str(name))
    if path in within:
        raise UserError(f"{path} includes itself. Remove it from include.")
    try:
        content = _checked(
            tomli.loads(path.read_text(encoding_of(path.read_bytes()), "replace")), FILE, ""
        )
        _check_variants(content)
    except (tomli.TOMLDecodeError, UserError) as error:
        raise UserError(f"{path}: {error}") from None
    for plugin in content.pop("plugins", []):
        load_plugin(path.parent / plugin)
    included = [read_study(other, (*within, path)) for other in content.pop("include", [])]
    figures = [figure for study in included for figure in study.figures]
    title = content.pop("title", path.stem)
    if content.get("variants"):
        figures.append(Figure(path.stem, title, **content))
    elif figures:  # what it says, it says for the files that it includes
        for figure in figures:
            defaults = figure.defaults | content.get("defaults", {})
            vars(figure).update({k: v for k, v in content.items() if v}, defaults=defaults)
    else:
        raise UserError(f"{path} has no variants. `freshbeam studies fig3` prints an example.")
    if len({figure.name for figure in figures}) < len(figures):
        raise UserError(f"{path} has two figures of the same name. Rename one of their files.")
    return Study(title, figures)


def _check_variants(content: dict[str, Any]) -> None:
    tables = {f"variants.{name}": keys for name, keys in content.get("variants", {}).items()}
    for where, keys in {"defaults": content.get("defaults", {}), **tables}.items():
        _checked(keys, VARIANT, f" in [{where}]")
        _checked(keys.get("teacher", {}), SETTINGS, f" in the teacher of [{where}]")
    sweep = content.get("sweep", {})
    if len(sweep) > 1 or "budget" in sweep or not all(sweep.values()):
        raise UserError("[sweep] takes one key, not budget, with a list of values for the x axis.")
    for key, values in sweep.items():
        for value in values:
            _checked({key: value}, SETTINGS | PLAYING, " in [sweep]")


def _checked(table: dict[str, Any], types: dict[str, Any], where: str) -> dict[str, Any]:
    for key, value in table.items():
        if key not in types:
            raise unknown(f"key{where}:", key, types)
        try:
            TypeAdapter(types[key]).validate_python(value, strict=True)
        except ValidationError as error:
            raise UserError(f"{key}{where} is {value!r}. {error.errors()[0]['msg']}.") from None
    return table
