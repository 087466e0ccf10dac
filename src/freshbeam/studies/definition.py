"""What a study compares, from a TOML file or a dictionary of the same form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tomli
from pydantic import TypeAdapter, ValidationError

from freshbeam import __version__
from freshbeam.conventions import PathLike
from freshbeam.data.table import encoding_of
from freshbeam.errors import UserError, unknown
from freshbeam.registry import load_plugin
from freshbeam.studies import format1

PLAYING = {  # these change the scoring alone
    **{"probes": float, "search": str, "link": bool, "max_probes": int, "learn": bool},
    **{"noise": float, "report_step": float, "report_delay": int, "ahead": int},
}
VARIANT = {"id": str, "teacher": dict, "init": bool, "needs": str, "choose": dict[str, list]}
FILE = {
    "title": str,
    "include": list[str],
    "plugins": list[Path],
    "budgets": list[float | str],
    "runs": int,
    "against": str,
    "choose_by": Literal["top1", "top3", "top5", "dba", "power_loss_db", "within_1db"],
    "defaults": dict,
    "sweep": dict[str, list[int | float]],
    "variants": dict[str, dict],
}
TASK = ("budget", "split", "beams", "seed", "ahead", "noise")  # to choose these is to pick the test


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
    against: str | None = None  # the id that all others are compared with; by default every pair
    choose_by: str = "top1"

    @property
    def axis(self) -> str:
        return next(iter(self.sweep), "budget")


@dataclass
class Study:
    title: str
    figures: list[Figure]


def read_study(
    source: PathLike | Mapping[str, Any], version: str = __version__, within: tuple[Path, ...] = ()
) -> Study:
    """A shipped study, a TOML file or a dictionary; loads its plugins.

    It is read as that `version` read it. `within` are the files that include it.
    """
    if isinstance(source, Mapping):
        return _study(source, Path.cwd() / "study", version, within)
    path = within[-1].parent / source if within else Path(source)
    path = path.resolve() if path.is_file() else format1.shipped_path(version, str(source))
    if path in within:
        raise UserError(f"{path} includes itself. Remove it from include.")
    try:
        text = path.read_text(encoding_of(path.read_bytes()), "replace")
        return _study(tomli.loads(text), path, version, within)
    except (tomli.TOMLDecodeError, UserError) as error:
        raise UserError(f"{path}: {error}") from None


def _study(written: Mapping[str, Any], path: Path, version: str, within: tuple[Path, ...]) -> Study:
    content = _checked(written, FILE, "")
    for plugin in content.pop("plugins", []):
        load_plugin(path.parent / plugin)
    _check_variants(content, format1.setting_names(version))
    included = [read_study(other, version, (*within, path)) for other in content.pop("include", [])]
    figures = [figure for study in included for figure in study.figures]
    title = content.pop("title", path.stem)
    if content.get("variants"):
        figures.append(Figure(path.stem, title, **content))
    elif figures:  # what it says, it says for the files that it includes
        for figure in figures:
            defaults = figure.defaults | content.get("defaults", {})
            vars(figure).update({k: v for k, v in content.items() if v}, defaults=defaults)
    else:
        raise UserError("The study has no variants. `freshbeam studies fig3` prints an example.")
    if len({figure.name for figure in figures}) < len(figures):
        raise UserError("The study has two figures of the same name. Rename one of their files.")
    for figure in figures:
        _check_ids(figure)
    return Study(title, figures)


def _check_variants(content: dict[str, Any], names: list[str]) -> None:
    """The names of all keys, and the values of those that are not a recipe's to check."""
    settings = dict.fromkeys(names, Any)
    plain = settings | PLAYING
    tables = {f"variants.{name}": keys for name, keys in content.get("variants", {}).items()}
    for where, keys in {"defaults": content.get("defaults", {}), **tables}.items():
        keys |= _checked(keys, plain | VARIANT, f" in [{where}]")
        _checked(keys.get("teacher", {}), settings, f" in the teacher of [{where}]")
        for key, values in keys.get("choose", {}).items():
            if key in TASK or not values:
                raise UserError(
                    f"choose in [{where}] has {key} = {values}. It takes lists of values, of any "
                    f"key but {', '.join(TASK)}."
                )
            values[:] = [_checked({key: v}, plain, f" to choose in [{where}]")[key] for v in values]
    sweep = content.get("sweep", {})
    if len(sweep) > 1 or "budget" in sweep or not all(sweep.values()):
        raise UserError("[sweep] takes one key, not budget, with a list of values for the x axis.")
    for key, values in sweep.items():
        values[:] = [_checked({key: value}, plain, " in [sweep]")[key] for value in values]


def _check_ids(figure: Figure) -> None:
    ids = [keys.get("id", name) for name, keys in figure.variants.items()]
    if "id" in figure.defaults or len(set(ids)) < len(ids):
        raise UserError(f"Variants of {figure.name} share an id. Give each its own.")
    if figure.against not in (None, *ids):
        raise unknown("id to compare against:", str(figure.against), ids)


def _checked(table: Mapping[str, Any], types: Mapping[str, Any], where: str) -> dict[str, Any]:
    """A copy of the table, with each value as its type."""
    checked = {}
    for key, value in table.items():
        if key not in types:
            raise unknown(f"key{where}:", key, types)
        try:
            checked[key] = TypeAdapter(types[key]).validate_python(value)
        except ValidationError as error:
            raise UserError(f"{key}{where} is {value!r}. {error.errors()[0]['msg']}.") from None
    return checked
