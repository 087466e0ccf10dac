"""Searches: which beams to measure in a slot, and what to learn from their powers."""

import logging

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.errors import UserError
from freshbeam.registry import Registry
from freshbeam.sensing.spec import Spec

SEARCHES = Registry("search")

log = logging.getLogger(__name__)


@SEARCHES.add("top")
class Search:
    """Measures the `probes` best-ranked beams, and learns nothing from them."""

    state: FloatArray | None = None  # belief over the power map's states, if the search keeps one
    lost = False

    def __init__(self, spec: Spec, probes: int) -> None:
        self.beams = spec.beams
        self.probes = probes
        self.credit = spec.beams

    def new_pass(self) -> None:
        pass

    def correct(self, probabilities: FloatArray) -> FloatArray:
        """The sensors' prediction for a new slot, corrected by what earlier probes showed."""
        return probabilities

    def wanted(self, ranking: list[int], probabilities: FloatArray) -> list[int]:
        return ranking[: self.probes]

    def pick(self, ranking: list[int], probabilities: FloatArray) -> list[int]:
        """The wanted beams that the credit covers: in T slots, `probes` T and one sweep."""
        self.credit = min(self.credit, self.beams) + self.probes
        beams = self.wanted(ranking, probabilities)[: self.credit]
        self.credit -= len(beams)
        return beams

    def learn(self, beams: list[int], power_db: FloatArray) -> None:
        pass


@SEARCHES.add("sweep")
class Sweep(Search):
    """Measures every beam in every slot, whatever `probes` says."""

    def __init__(self, spec: Spec, probes: int) -> None:
        super().__init__(spec, spec.beams)


@SEARCHES.add("climb")
class Climb(Search):
    """Sweeps when a pass begins, then measures the last strongest beam and its neighbours."""

    strongest: int | None = None

    def new_pass(self) -> None:
        self.strongest = None
        self.credit = self.beams  # the baseline gets each pass's sweep on top, and is counted so

    def wanted(self, ranking: list[int], probabilities: FloatArray) -> list[int]:
        centre = self.strongest
        if centre is None:
            return ranking
        return sorted(ranking, key=lambda beam: abs(beam - centre))[: self.probes]

    def learn(self, beams: list[int], power_db: FloatArray) -> None:
        self.strongest = beams[int(power_db.argmax())]


@SEARCHES.add("feedback")
class Feedback(Search):
    """A Bayes filter over the power map's states, fed by the sensors and by the probes."""

    SENSOR_WEIGHT = 0.3  # below 1: the sensors' errors repeat from slot to slot
    RESTART = 0.01  # chance per slot that the user is where the sensors alone say
    JUMP = 0.002  # chance per slot that the user is anywhere
    PEAK_VARIANCE = 0.5  # dB², of the strongest beam's power from one slot to the next
    TAILS = 5.0  # Student's degrees of freedom
    DROP_DB = 3.0
    PRICE = 0.002
    STEEP = 4.0

    def __init__(self, spec: Spec, probes: int) -> None:
        super().__init__(spec, probes)
        if spec.power_map is None:
            raise UserError(f"{NO_FEEDBACK} Use the search 'top'.")
        self.map = spec.power_map
        self.share = self.map.best.sum(1)
        # By beam, so that a few probes read a few contiguous rows.
        self.level = np.ascontiguousarray(self.map.level.T)
        self.weight = np.ascontiguousarray(1 / self.map.variance.T)
        self.log_variance = -np.log(self.weight)
        self.new_pass()

    def new_pass(self) -> None:
        self.state = None
        self.peak: float | None = None  # dB, on the receiver's own scale
        self.blind = 0  # slots since the last measurement
        self.lost = False

    def correct(self, probabilities: FloatArray) -> FloatArray:
        sensors = probabilities @ self.map.state_given_best
        if self.state is None or self.peak is None:
            self.state = sensors
            return probabilities
        self.blind += 1
        moved = (self.state @ self.map.moves) * (sensors / self.share + 1e-3) ** self.SENSOR_WEIGHT
        restart = 0.5 if self.lost else min(self.RESTART * self.blind**2, 1.0)
        jump = 0.25 if self.lost else self.JUMP
        moved *= (1 - restart) / moved.sum()
        self.state = (moved + restart * sensors) * (1 - jump) + jump * self.share
        return self.state @ self.map.best_given_state

    def wanted(self, ranking: list[int], probabilities: FloatArray) -> list[int]:
        """Every beam likely enough to be the best; the less credit, the likelier it must be."""
        spent = 1 - self.credit / (self.beams + self.probes)
        count = np.count_nonzero(probabilities > self.PRICE * np.exp(self.STEEP * spent))
        return ranking[: max(int(count), 1)]

    def learn(self, beams: list[int], power_db: FloatArray) -> None:
        assert self.state is not None
        strongest = float(power_db.max())
        peak, trust = (strongest, 1e-2) if self.peak is None else (self.peak, 1 / self.PEAK_VARIANCE)
        # Each state explains the powers up to a change of the peak, which is integrated out.
        weight = self.weight[beams]
        miss = (power_db - peak).clip(-99, 99).astype(np.float32)[:, None] - self.level[beams]
        weighted = weight * miss
        precision = weight.sum(0) + trust
        change = weighted.sum(0) / precision
        misfit = np.maximum((weighted * miss).sum(0) - precision * change**2, 0)
        log_likelihood = -0.5 * (
            (self.TAILS + len(beams)) * np.log1p(misfit / self.TAILS)
            + self.log_variance[beams].sum(0)
            + np.log(precision)
        )
        state = self.state * np.exp(log_likelihood - log_likelihood.max()) + 1e-30
        self.state = state / state.sum()
        self.lost = strongest < peak - self.DROP_DB and len(beams) < self.beams
        self.peak = max(peak + float(self.state @ change), strongest)
        self.blind = 0


NO_FEEDBACK = "This model cannot take feedback: that needs an anytime model trained on powers."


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
