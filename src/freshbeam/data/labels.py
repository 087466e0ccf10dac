"""A recording's codebook and labels, from its powers or from the beams that it names."""

from typing import Any, NamedTuple

import numpy as np

from freshbeam.conventions import NONE, FloatArray, IntArray
from freshbeam.core.codebook import Codebook
from freshbeam.data import powers
from freshbeam.data.problems import Problems
from freshbeam.errors import UserError


class Labelled(NamedTuple):
    labels: IntArray
    power: FloatArray | None
    codebook: Codebook
    codebook_known: bool


def label(
    slots: int,
    power: FloatArray | None,
    beam: Any,
    beams: int | None,
    beam_ids: Any,
    problems: Problems,
) -> Labelled:
    """Sweeps decide the labels. `beam` counts only in a recording that has no sweep."""
    named = np.full(slots, np.nan) if beam is None else checked_ids(beam)
    seen = np.unique(named[~np.isnan(named)]).astype(int).tolist()
    ids = None if beam_ids is None else [int(each) for each in checked_ids(beam_ids)]
    if power is None:
        codebook = Codebook.spanning(seen) if ids is None else Codebook(tuple(sorted(ids)))
        if beams and ids is None:
            codebook = Codebook.counted(beams, 0 if 0 in seen else 1)
        return Labelled(_named(named, codebook, problems), None, codebook, bool(ids or beams))
    if ids is not None and len(ids) != power.shape[1]:
        raise UserError(f"There are {len(ids)} beam_ids for {power.shape[1]} columns of powers.")
    if ids is not None and ids != sorted(ids):
        power = power[:, np.argsort(ids)]
    swept = powers.sweeps(power)
    labels = powers.strongest(power, swept)
    if ids is None:  # the labels tell whether the radio counts from 0
        from_0 = (named == labels).sum() > (named == labels + 1)[swept].sum()
        codebook = Codebook.counted(power.shape[1], 0 if from_0 else 1)
    else:
        codebook = Codebook(tuple(sorted(ids)))
    if swept.any():
        powers.note_gaps(power, swept, problems)
        _note_disagreements(named, labels, codebook, problems)
    elif seen:
        problems.add("power: no sweeps", "the labels are those of `beam`, and there is no loss")
        return Labelled(_named(named, codebook, problems), None, codebook, True)
    else:
        problems.add("power: no sweeps", powers.NO_SWEEPS)
    return Labelled(labels, power, codebook, True)


def checked_ids(beam: Any) -> FloatArray:
    """A column of beam ids, with NaN where it is empty."""
    try:
        ids = np.asarray(beam, dtype=float).reshape(len(beam))
    except (TypeError, ValueError):
        raise UserError("beam must have one beam's id for each slot.") from None
    wrong = ~np.isnan(ids) & ((ids < 0) | (ids > 2**31) | (ids != ids.round()))
    if wrong.any():
        raise UserError(
            f"A beam is given as {ids[wrong][0]:g}. Beam ids are whole numbers from 0; leave the "
            "cell empty where the beam is unknown."
        )
    return ids


def _named(ids: FloatArray, codebook: Codebook, problems: Problems) -> IntArray:
    """The labels of a log that names its strongest beams."""
    known = ~np.isnan(ids)
    if known.any():
        problems.at_each("label: none, so not scored", np.flatnonzero(~known))
    labels = np.full(len(ids), NONE)
    labels[known] = [codebook.index_of_id(beam) for beam in ids[known].astype(int).tolist()]
    return labels


def _note_disagreements(
    ids: FloatArray, labels: IntArray, codebook: Codebook, problems: Problems
) -> None:
    best = codebook.ids[labels]
    for row in np.flatnonzero(~np.isnan(ids) & (labels != NONE) & (best != ids)).tolist():
        detail = f"label {ids[row]:g}, strongest {best[row]}"
        problems.at("label: disagrees with the powers, which are used", row, detail)
