"""Which of the parts that settings name come from users' files."""

from pathlib import Path

from freshbeam.registry import REGISTRIES, source_digest
from freshbeam.settings import Settings


def user_files(settings: Settings, **others: str | None) -> dict[str, Path | None]:
    """The file of each user's part that is named; None for one that no file defines."""
    found: dict[str, Path | None] = {}
    for setting, value in (settings.given() | others).items():
        if value and (registry := REGISTRIES.get(setting.removeprefix("kd_"))):
            names = (name.partition(":")[0] for name in value.split(","))
            found |= {f"{setting} {n}": registry.sources[n] for n in names if n in registry.sources}
    return found


def user_sources(settings: Settings, **others: str | None) -> list[str]:
    """Digests that change when any of those files is edited."""
    return [source_digest(file) for file in user_files(settings, **others).values() if file]
