"""Parts by name, and users' files that add to them."""

import importlib.machinery
import importlib.util
import inspect
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from freshbeam.conventions import PathLike
from freshbeam.errors import UserError, unknown
from freshbeam.files import digest, plugins

Part = TypeVar("Part", bound=Callable[..., Any])

OWN = "If it is your own, load it with freshbeam.load_plugin (--plugin FILE.py)."
_loaded: dict[Path, str] = {}  # plugin -> digest of the source that was run
_helpers: dict[Path, list[Path]] = {}  # plugin -> the user's other modules that it imports
REGISTRIES: dict[str, "Registry"] = {}  # by kind, each once its module is loaded


class Registry(dict[str, Any]):
    """The parts of one kind. `@REGISTRY.add("name")` on a class adds one."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.sources: dict[str, Path | None] = {}  # of users' parts; None for a notebook's
        REGISTRIES[kind] = self

    def add(self, name: str) -> Callable[[Part], Part]:
        def register(part: Part) -> Part:
            if name in self and name not in self.sources:
                raise UserError(f"The {self.kind} {name!r} is built in. Give yours another name.")
            if not part.__module__.startswith("freshbeam."):
                file = Path(inspect.stack(0)[1].frame.f_globals.get("__file__") or "")
                self.sources[name] = file.resolve() if file.is_file() else None
            self[name] = part
            return part

        return register

    def __missing__(self, name: str) -> Any:
        raise unknown(self.kind, name, self, OWN)


def load_plugin(path: PathLike) -> None:
    """Run a user's file, which registers its parts. An unchanged file runs once."""
    path = Path(path).resolve()
    if not path.is_file():
        raise UserError(f"The plugin {path} does not exist. Give the path of a Python file.")
    source = path.read_bytes()
    if _loaded.get(path) == digest(source):
        return
    name = f"_freshbeam_plugin_{digest(str(path))}"
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = str(path)
    sys.modules[name] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    before = set(sys.modules)
    try:
        # Not through the import system: its bytecode cache can miss a quick edit.
        exec(compile(source, path, "exec"), module.__dict__)
    except Exception as error:
        raise UserError(f"The plugin {path} failed: {type(error).__name__}: {error}") from error
    _loaded[path] = digest(source)
    plugins.add(path)
    _helpers[path] = sorted({*_helpers.get(path, []), *_own_files(set(sys.modules) - before)})


def _own_files(modules: set[str]) -> list[Path]:
    """The files of those modules that belong neither to freshbeam nor to an installed library."""
    libraries = [Path(__file__).parent, *map(Path, sysconfig.get_paths().values())]
    files = [Path(vars(sys.modules[name]).get("__file__") or "") for name in modules]
    return [
        file
        for file in files
        if file.is_file()
        and "site-packages" not in file.parts
        and not any(file.is_relative_to(library) for library in libraries)
    ]


def source_digest(plugin: Path) -> str:
    """Changes when the plugin, or a module of the user's that it imports, is edited."""
    return digest(*(file.read_bytes() for file in (plugin, *_helpers.get(plugin, []))))
