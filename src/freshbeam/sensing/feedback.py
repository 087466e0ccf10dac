"""The search that feeds measured powers into the next prediction."""

import logging
import math

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.errors import UserError
from freshbeam.sensing.search import SEARCHES, Search
from freshbeam.sensing.spec import Spec

log = logging.getLogger(__name__)

NO_FEEDBACK = "This model cannot take feedback: that needs an anytime model trained on powers."

SENSOR_WEIGHT = 0.4  # below 1, since the sensors' errors repeat from slot to slot
RESTART = 0.01  # chance per slot that the user is where the sensors alone say
JUMP = 0.002  # chance per slot that the user is anywhere
ODD_START = 0.1  # the same in a pass's first slot
PEAK_VARIANCE = 5.0  # dB², of the strongest beam's power from one slot to the next
TAILS = 5.0  # Student's degrees of freedom
DROP_DB = 4.5  # a fall of the measured power that means the beam is lost
PRICE_DB = (0.02, 0.25)  # what a probe must save, with full credit and with none


@SEARCHES.add("feedback")
class Feedback(Search):
    """A Bayes filter over the power map's states, fed by the sensors and by the probes."""

    def __init__(self, spec: Spec, probes: int) -> None:
        super().__init__(spec, probes)
        if spec.power_map is None:
            raise UserError(f"{NO_FEEDBACK} Use the search 'top'.")
        self.map = spec.power_map
        self.new_pass()

    def new_pass(self) -> None:
        self.state = None
        self.peak: float | None = None  # dB, on the receiver's own scale
        self.blind = 0  # slots since the last measurement
        self.lost = False

    def correct(self, probabilities: FloatArray) -> FloatArray:
        share = self.map.share
        sensors = probabilities @ self.map.state_given_best
        if self.state is None or self.peak is None:
            self.state = (1 - ODD_START) * sensors + ODD_START * share
        else:
            self.blind += 1
            moved = (self.state @ self.map.moves) * (sensors / share + 1e-3) ** SENSOR_WEIGHT
            restart = 0.5 if self.lost else min(RESTART * self.blind**2, 1.0)
            jump = 0.25 if self.lost else JUMP
            moved *= (1 - restart) / moved.sum()
            self.state = (moved + restart * sensors) * (1 - jump) + jump * share
        return self.state @ self.map.best_given_state

    def wanted(self, ranking: list[int], probabilities: FloatArray) -> list[int]:
        """Add the beam that saves most expected loss, while that is worth the price of a probe."""
        cheap, dear = PRICE_DB
        price = dear * math.pow(cheap / dear, self.credit / (self.beams + self.probes))
        levels = self.map.when_best
        beams = ranking[:1]
        reached = levels[beams[0]]
        while len(beams) < self.credit:
            savings = np.maximum(levels - reached, 0) @ probabilities
            beam = int(savings.argmax())
            if savings[beam] < price:
                break
            beams.append(beam)
            reached = np.maximum(reached, levels[beam])
        # One probe offers no choice. At one a slot, only going without can save up for two.
        return beams if len(beams) > 1 or self.probes > 1 or self.credit > self.beams else []

    def learn(self, beams: list[int], power_db: FloatArray) -> None:
        assert self.state is not None
        strongest = float(power_db.max())
        peak, trust = (strongest, 1e-2) if self.peak is None else (self.peak, 1 / PEAK_VARIANCE)
        # Each state explains the powers up to a change of the peak, which is integrated out.
        level, weight, log_variance = self.map.by_beam.take(beams, 1)
        miss = np.maximum(np.minimum(power_db - peak, 99), -99).astype(np.float32)[:, None] - level
        weighted = weight * miss
        precision, pull = weight.sum(0) + trust, weighted.sum(0)
        change = pull / precision
        misfit = np.maximum((weighted * miss).sum(0) - pull * change, 0)
        surprise = (TAILS + len(beams)) * np.log1p(misfit / TAILS) + log_variance.sum(0)
        surprise += np.log(precision)
        state = self.state * np.exp((surprise.min() - surprise) / 2) + 1e-30
        self.state = state / state.sum()
        self.lost = strongest < peak - DROP_DB and len(beams) < self.beams
        self.peak = max(peak + float(self.state @ change), strongest)
        self.blind = 0


def make_search(name: str | None, spec: Spec, probes: int) -> Search | None:
    """The named search; by default, feedback where the model can take it."""
    if not 0 <= probes <= spec.beams:
        raise UserError(f"--probes {probes} is out of range. Give 0 to {spec.beams}.")
    if not probes and name != "sweep":
        if name is not None:
            raise UserError(f"The search {name!r} needs probes. Add --probes, such as 3.")
        return None
    return SEARCHES[name or ("feedback" if spec.power_map else "top")](spec, probes)


def warn_without_feedback(name: str | None, spec: Spec, probes: int) -> None:
    if probes and name is None and spec.power_map is None:
        log.warning("%s It serves the strongest of its top %d beams.", NO_FEEDBACK, probes)
