"""Sensing a recording slot by slot, when it is not known beforehand which slots are sensed."""

from freshbeam.conventions import NONE
from freshbeam.data.recording import Recording


class Untaken:
    """Hands out each report once, as `Recording.taken_reports` does for a whole schedule."""

    def __init__(self, recording: Recording) -> None:
        self._newest = {name: recording.newest_reports(name).tolist() for name in recording.sensors}
        self._taken = dict.fromkeys(recording.sensors, NONE)

    def take(self, sensor: str, row: int) -> int:
        """The row of the sensor's newest report by this slot; `NONE` if there is nothing new."""
        if sensor not in self._newest or self._newest[sensor][row] <= self._taken[sensor]:
            return NONE
        self._taken[sensor] = self._newest[sensor][row]
        return self._taken[sensor]
