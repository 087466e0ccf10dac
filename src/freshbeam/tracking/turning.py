"""A site as it is once its beams have other ids: after the array has turned, or been mirrored."""

import numpy as np

from freshbeam.conventions import NONE, IntArray
from freshbeam.tracking.site import BeamMap, Site
from freshbeam.tracking.survey import Survey


def renumberings(beams: int, turn: int) -> list[IntArray]:
    """Likely changes, each as the former beam that every beam now is.

    A turn of about so many beams may bring those of one edge back at the other, as a Fourier
    codebook does, or not.
    """
    now = np.arange(beams)
    turned = [now - each for each in (turn - 1, turn, turn + 1) if each]
    return [now[::-1], *(t % beams for t in turned), *(t.clip(0, beams - 1) for t in turned)]


def renumbered_site(site: Site, former: IntArray) -> Site:
    assert site.powers is not None
    levels, best = (each[:, former] for each in np.hsplit(site.beams.table, 2))
    best = (best + 1e-4) / (best + 1e-4).sum(1, keepdims=True)
    tables = (
        np.hstack([levels - levels.max(1, keepdims=True), best]),
        site.beams.ignorance[:, former],
        site.beams.when_best[np.ix_(former, former)],
    )
    beams = BeamMap(*map(np.ascontiguousarray, tables))
    return site._replace(
        beams=beams, powers=site.powers._replace(levels=site.powers.levels[former])
    )


def renumbered_survey(survey: Survey, former: IntArray) -> Survey:
    """Beams that point where none did before count as never measured."""
    known = np.bincount(former)[former] == 1
    levels = np.where(known, survey.levels[:, former], np.float32(np.nan))
    return survey._replace(levels=levels, labels=np.full_like(survey.labels, NONE))
