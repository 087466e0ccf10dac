"""Sensing a recording slot by slot, when it is not known beforehand which slots are sensed."""

from freshbeam.conventions import NONE
from freshbeam.data.recording import Recording


class Untaken:
    """Hands out each report once, as `Recording.taken_reports` does for a whole schedule."""

    def __init__(self, recording: Recording) -> None:
        self._newest = {name: recording.newest_reports(name).tolist() for name in recording.sensors}
        self._taken: set[tuple[str, int]] = set()

    def take(self, sensor: str, row: int) -> int:
        """The row of the sensor's newest report by this slot; `NONE` if there is nothing new."""
        report = self._newest[sensor][row] if sensor in self._newest else NONE
        if (sensor, report) in self._taken:
            return NONE
        self._taken.add((sensor, report))
        return report
