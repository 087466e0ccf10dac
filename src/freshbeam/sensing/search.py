"""Searches: which beams to measure in a slot."""

import math

import numpy as np

from freshbeam.conventions import FloatArray
from freshbeam.core.estimator import Prediction
from freshbeam.registry import Registry
from freshbeam.sensing.spec import Spec

SEARCHES = Registry("search")

PRICE_DB = (0.006, 0.6)  # what a probe must save, with full credit and with none
WEIGHED = 64  # of a larger codebook, only so many likely beams are weighed as the strongest


@SEARCHES.add("top")
class Search:
    """Measures the `probes` best-ranked beams."""

    link = False  # the top-ranked beam is heard anyway, and costs nothing
    corrects = False  # whether the model's belief takes its powers; a baseline's does not
    prediction: Prediction  # of the slot in which `wanted` is asked

    def __init__(self, spec: Spec, probes: float) -> None:
        self.beams = spec.beams
        self.probes = probes
        self.credit: float = spec.beams if probes >= 1 else 0

    def new_pass(self) -> None:
        pass

    def wanted(self, ranking: list[int], probabilities: FloatArray) -> list[int]:
        return ranking[: math.ceil(self.probes) + self.link]

    def pick(self, prediction: Prediction, most: int) -> list[int]:
        """The wanted beams that the credit covers: in T slots, `probes` T and one sweep."""
        self.credit = min(self.credit, self.beams) + self.probes
        self.prediction = prediction
        beams = self.wanted(prediction.ranking, prediction.probabilities)
        if self.link:
            beams = [beam for beam in beams if beam != prediction.ranking[0]]
        beams = beams[: min(int(self.credit + 1e-9), most)]
        self.credit -= len(beams)
        return beams

    def learn(self, beams: list[int], power_db: FloatArray) -> None:
        pass


@SEARCHES.add("feedback")
class Feedback(Search):
    """Adds the beam that saves most expected loss, while that is worth the price of a probe.

    saving(b) = Σ_s P(s is the strongest) max(L[b, s] − max over those chosen of L[·, s], 0), where
    L[b, s] is b's usual dB when s is the strongest. The price falls as credit builds up.
    """

    corrects = True

    def wanted(self, ranking: list[int], probabilities: FloatArray) -> list[int]:
        levels, curiosity = self.prediction.when_best, self.prediction.curiosity
        assert levels is not None
        if self.beams > WEIGHED:
            levels, probabilities = levels[:, ranking[:WEIGHED]], probabilities[ranking[:WEIGHED]]
        cheap, dear = PRICE_DB
        price = dear * (cheap / dear) ** (self.credit / (self.beams + self.probes))
        beams, reached = ranking[:1], levels[ranking[0]]
        while len(beams) + 1 <= self.credit + self.link:
            savings = (np.maximum(levels, reached) @ probabilities) - reached @ probabilities
            if curiosity is not None:
                savings += curiosity
                savings[beams] = 0
            beam = int(savings.argmax())
            if savings[beam] < price:
                break
            beams.append(beam)
            reached = np.maximum(reached, levels[beam])
        # One probe offers no choice. At one a slot, only going without can save up for two.
        return beams if len(beams) > 1 or self.probes > 1 or self.credit > self.beams else []


@SEARCHES.add("sweep")
class Sweep(Search):
    """Measures every beam in every slot, whatever `probes` says."""

    def __init__(self, spec: Spec, probes: float) -> None:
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
        return sorted(ranking, key=lambda beam: abs(beam - centre))[: math.ceil(self.probes)]

    def learn(self, beams: list[int], power_db: FloatArray) -> None:
        self.strongest = beams[int(power_db.argmax())]
