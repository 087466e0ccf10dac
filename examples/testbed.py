"""A simulated testbed for the tutorials: a GPS receiver, and a radio with the beams 0 to 31.

python testbed.py        # writes drive.csv, as a testbed might log it
"""

import csv
import tempfile
from pathlib import Path

import numpy as np

import freshbeam

BEAMS = range(32)


class Testbed:
    """Iterating gives each slot's time in seconds. Meanwhile the methods answer for that slot."""

    def __init__(self, slots=2000, seed=1):
        with tempfile.TemporaryDirectory() as folder:
            street = freshbeam.load(
                freshbeam.simulate(Path(folder, "s"), slots, seed, sensors="gps")
            )
        self.fixes, self.passes = street.observations["gps"], street.passes
        self.dbm = 10 * np.log10(street.power[:, ::2]) - 70
        self.slot = 0

    def __iter__(self):
        for slot, number in enumerate(self.passes):
            self.slot = slot
            yield slot / 10 + 30 * number

    def user_attached(self):
        return self.slot == 0 or self.passes[self.slot] != self.passes[self.slot - 1]

    def read_gps(self):
        return tuple(self.fixes[self.slot])

    def measure_dbm(self, beam):
        return self.dbm[self.slot, beam]

    def loss_db(self, beam):
        """What only a simulation knows."""
        return self.dbm[self.slot].max() - self.dbm[self.slot, beam]


def write_log(path):
    """A sweep in every fifth slot, the beam in use between, and a fix that is held for 0.5 s."""
    testbed = Testbed(3000, seed=0)
    with Path(path).open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["t", "attach", "north", "east", "temperature", *(f"rsrp_{b}" for b in BEAMS)])
        for slot, now in enumerate(testbed):
            if swept := slot % 5 == 0 or testbed.user_attached():
                fix, in_use = testbed.read_gps(), max(BEAMS, key=testbed.measure_dbm)
            powers = [
                round(testbed.measure_dbm(b), 1) if swept or b == in_use else "" for b in BEAMS
            ]
            log.writerow([round(1000 * now), testbed.passes[slot], *fix, 21.5, *powers])


if __name__ == "__main__":
    write_log("drive.csv")
