"""Which of the parts that settings name come from users' files."""

from pathlib import Path

from freshbeam.models.encoders import ENCODERS
from freshbeam.models.fusions import FUSIONS
from freshbeam.models.recipe import RECIPES
from freshbeam.registry import source_digest
from freshbeam.sensing.policies import POLICIES
from freshbeam.sensing.search import SEARCHES
from freshbeam.sensing.sensors import SENSORS
from freshbeam.settings import Settings
from freshbeam.training.losses import LOSSES

REGISTRIES = {
    "recipe": RECIPES,
    "sensor": SENSORS,
    "encoder": ENCODERS,
    "fusion": FUSIONS,
    "policy": POLICIES,
    "kd_loss": LOSSES,
    "search": SEARCHES,
}


def user_files(settings: Settings, **others: str | None) -> dict[str, Path | None]:
    """The file of each user's part that is named; None for one that no file defines."""
    found: dict[str, Path | None] = {}
    for setting, value in (settings.given() | others).items():
        if setting in REGISTRIES and value:
            sources = REGISTRIES[setting].sources
            names = (name.partition(":")[0] for name in value.split(","))
            found |= {f"{setting} {name}": sources[name] for name in names if name in sources}
    return found


def user_sources(settings: Settings, **others: str | None) -> list[str]:
    """Digests that change when any of those files is edited."""
    return [source_digest(file) for file in user_files(settings, **others).values() if file]
