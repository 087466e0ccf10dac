"""How the slot loop is run, in a replay and in service alike."""

import logging
from dataclasses import dataclass
from numbers import Integral, Real

from freshbeam.core.estimator import Estimator
from freshbeam.errors import UserError
from freshbeam.sensing.search import SEARCHES, Search
from freshbeam.sensing.spec import Spec

log = logging.getLogger(__name__)

NO_FEEDBACK = (
    "This model cannot take feedback: that needs an anytime model trained on powers by "
    "freshbeam 0.2 or later."
)


@dataclass(frozen=True)
class Options:
    policy: str = "accumulated"
    probes: float = 0  # beams to measure per slot, on average
    search: str | None = None
    seed: int = 0
    link: bool = False  # the top-ranked beam's power is reported in every slot
    max_probes: int | None = None  # in one slot
    learn: bool = False

    def check(self, spec: Spec, estimator: Estimator) -> None:
        probes, most = self.probes, self.max_probes
        if not isinstance(probes, Real) or not 0 <= probes <= spec.beams:
            raise UserError(f"probes (--probes) is {probes!r}. Give 0 to {spec.beams}.")
        if most is not None and (not isinstance(most, Integral) or most < 1):
            raise UserError(f"max_probes (--max-probes) is {most!r}. Give a whole number from 1.")
        if self.search not in (None, "sweep") and not probes:
            raise UserError(f"The search {self.search!r} needs probes (--probes), such as 3.")
        if self.search == "feedback" and not estimator.hears:
            raise UserError(f"{NO_FEEDBACK} Use the search 'top'.")
        if self.learn and not estimator.hears:
            raise UserError(f"{NO_FEEDBACK} So it cannot learn: leave out learn (--learn).")

    def warn(self, estimator: Estimator) -> None:
        if (self.link or (self.probes and self.search is None)) and not estimator.hears:
            log.warning("%s It serves the strongest of the top beams measured.", NO_FEEDBACK)

    def make_search(self, spec: Spec, estimator: Estimator) -> Search | None:
        """The named search; by default, feedback where the model can take it."""
        if not self.probes and self.search is None:
            return None
        probes = int(self.probes) if self.probes % 1 == 0 else self.probes
        search = SEARCHES[self.search or ("feedback" if estimator.hears else "top")](spec, probes)
        search.link = self.link
        return search
