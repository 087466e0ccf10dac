"""The studies that come with freshbeam."""

from pathlib import Path

import tomli

from freshbeam.errors import unknown

FILES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def path(name: str) -> Path:
    if name not in FILES:
        raise unknown("study", name, FILES, "Or give the path of a TOML file.")
    return FILES[name]


def titles() -> list[dict[str, str]]:
    files = {name: tomli.loads(file.read_text("utf-8")) for name, file in FILES.items()}
    return [{"study": name, "title": content["title"]} for name, content in files.items()]
