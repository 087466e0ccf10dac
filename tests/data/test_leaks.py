"""Slots that a model has learnt from are never scored as test slots."""

from dataclasses import replace

import numpy as np
import pytest

import freshbeam
from freshbeam import Recording, UserError

LEAK = "were learnt from"


@pytest.mark.parametrize("rows", [slice(597), slice(500), slice(50, 450), slice(0, 500, 3)])
def test_a_shorter_copy_is_refused(drive, model, log, rows):
    shorter = log(drive.table().iloc[rows])
    with pytest.raises(UserError, match=LEAK):
        freshbeam.evaluate(model, shorter)
    with pytest.raises(UserError, match=LEAK):
        freshbeam.cheapest(model, shorter, 1)
    assert all(freshbeam.evaluate(model, shorter, on=on) for on in ("all", "validation"))


def test_a_copy_in_another_form_is_recognised(drive, clean, model, log):
    linear = drive.table(10 ** (drive.dbm / 10 + 7), drive.fixes + 1e-5, "power_{}").round(7)
    labelled = drive.table().iloc[:, :4].assign(beam=clean.labels + 1)
    for table in (linear, labelled):
        with pytest.raises(UserError, match=LEAK):
            freshbeam.evaluate(model, log(table[:500]))


@pytest.mark.parametrize("role", ["teacher", "init"])
def test_what_a_teacher_or_init_learnt_counts(
    drive, another_drive, model, log, fit, tmp_path, role
):
    fit(log(another_drive.table()), tmp_path / "heir", epochs=1, **{role: model})
    shorter = log(drive.table()[:500])
    with pytest.raises(UserError, match=LEAK):
        freshbeam.evaluate(tmp_path / "heir", shorter)
    with pytest.raises(UserError, match="keeps for testing"):
        fit(shorter, **{role: model})


@pytest.mark.parametrize("decimals", [8, 5])  # a fine receiver, and one on a grid of a metre
def test_labels_alone(drive, another_drive, fit, decimals):
    def labelled(drive, slots=600):
        beam, gps = drive.dbm.argmax(1) + 1, drive.fixes.round(decimals)
        return Recording.from_arrays(beam=beam[:slots], beams=16, gps=gps[:slots])

    model = fit(labelled(drive), epochs=1)
    assert freshbeam.evaluate(model, labelled(drive))
    assert freshbeam.evaluate(model, labelled(another_drive))
    with pytest.raises(UserError, match=LEAK):
        freshbeam.evaluate(model, labelled(drive, 450))


def test_honest_data_is_scored(drive, another_drive, model, log, fit, ramp):
    assert freshbeam.evaluate(model, log(another_drive.table()))
    assert freshbeam.evaluate(model, log(drive.table()[100:]))  # its test slots are all later
    assert freshbeam.evaluate(fit(ramp(), epochs=1), ramp(160))  # every pass is the same


def test_a_format_1_model_knows_a_copy_that_was_cut_short(drive, clean, model, log):
    old = replace(model, record={k: v for k, v in model.record.items() if k != "learnt"})
    assert freshbeam.evaluate(old, clean)
    with pytest.raises(UserError, match=LEAK):
        freshbeam.evaluate(old, log(drive.table()[:500]))


def test_the_record_is_small(model):
    assert len(str(model.record["learnt"])) < 12 * np.sum(model.record["data"][0]["seen"]) + 200
