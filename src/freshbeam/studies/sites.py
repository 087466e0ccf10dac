"""The recordings that a study runs on: one per site, or one per site and fold."""

from dataclasses import dataclass, replace

from freshbeam.core.split import Split
from freshbeam.data.folds import folds_of
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError

OVERALL = "all recordings"


@dataclass(frozen=True)
class Site:
    name: str  # its recording's, but no other site's
    recording: Recording
    fold: int | None = None
    split: Split | None = None  # the fold's


def sites_of(recordings: list[Recording], folds: int | None) -> list[Site]:
    sites: list[Site] = []
    for number, recording in enumerate(recordings, 1):
        recording.require_order()
        recording = replace(recording, columns={}, sources=[])  # workers need neither
        name = recording.name
        while name in (OVERALL, *(site.name for site in sites)):
            name += f" ({number})"
        if folds is None:
            sites.append(Site(name, recording))
        else:
            for fold, (turned, split) in enumerate(folds_of(recording, folds), 1):
                sites.append(Site(name, turned, fold, split))
    return sites


def common_sensor(recordings: list[Recording]) -> str:
    """The first default sensor that all have, so that a mean over them is of one sensor."""
    for sensor in [each.default_sensor for each in recordings] + recordings[0].sensors:
        if all(sensor in each.sensors for each in recordings):
            return sensor
    raise UserError("The recordings have no sensor in common. Study them apart.")
