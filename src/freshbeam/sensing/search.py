"""Searches: which beams to measure in a slot, and what to learn from their powers."""

from freshbeam.conventions import FloatArray
from freshbeam.registry import Registry
from freshbeam.sensing.spec import Spec

SEARCHES = Registry("search")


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
