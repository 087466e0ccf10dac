"""What was not measured stays missing, and beams keep their ids."""

import numpy as np
import pandas as pd
import pytest

import freshbeam
from freshbeam import Recording, UserError
from freshbeam.conventions import NONE
from freshbeam.evaluation.metrics import power_loss_db

SECTORS = [*range(1, 14), 61, 62, 63]


def sweeps_every_5(drive, between=np.nan):
    return np.where(np.arange(len(drive.dbm))[:, None] % 5 == 0, drive.dbm, between)


def test_single_readings_are_kept_but_only_sweeps_are_scored(drive, clean, model, log, tmp_path):
    dbm, rows = sweeps_every_5(drive), np.arange(len(clean))
    serving = clean.labels[rows // 5 * 5]
    dbm[rows, serving] = drive.dbm[rows, serving]
    found = log(drive.table(dbm))
    np.testing.assert_allclose(10 * np.log10(found.power), dbm)
    assert (found.labels == np.where(rows % 5, NONE, clean.labels)).all()
    freshbeam.evaluate(model, clean, slots=tmp_path / "slots.csv")
    slots = pd.read_csv(tmp_path / "slots.csv").query("slot % 5 == 1")
    swept = drive.dbm[slots.slot - 1]
    loss = (swept.max(1) - swept[np.arange(len(swept)), slots.served - 1]).mean()
    (result,) = freshbeam.evaluate(model, found)
    assert (result["slots"], result["power_loss_db"]) == (len(slots), pytest.approx(loss))
    scored = slots.slot.to_numpy() - 1
    last_sweep = scored // 10 * 10 - 5  # before the last sensed slot
    held = (clean.labels[scored] == clean.labels[last_sweep]).mean()
    assert result["baselines"]["last_best"]["top1"] == pytest.approx(held)
    freshbeam.inspect(found, plot=tmp_path / "log.png")


def test_the_best_beam_alone_gives_no_loss(drive, clean, model, log):
    table = drive.table(np.where(drive.dbm == drive.dbm.max(1, keepdims=True), drive.dbm, np.nan))
    with pytest.raises(UserError, match="`beam` column"):
        freshbeam.evaluate(model, log(table))
    (result,) = freshbeam.evaluate(model, log(table.assign(beam=clean.labels + 1)))
    assert result["power_loss_db"] is None
    assert result["top1"] == freshbeam.evaluate(model, clean)[0]["top1"]


@pytest.mark.parametrize("garbage", [0, 113.25, 255, -128, -999, np.inf])
@pytest.mark.parametrize("share", [0.002, 0.04])
def test_impossible_readings_are_lost_cells(drive, log, garbage, share):
    lost = np.random.default_rng(0).random(drive.dbm.shape) < share
    found = log(drive.table(np.where(lost, garbage, drive.dbm)))
    assert (np.isnan(found.power) == lost).all()
    assert (found.labels == np.where(lost, -np.inf, drive.dbm).argmax(1)).all()
    assert found.problems.summary()[0]["count"] == lost.sum()


@pytest.mark.parametrize("placeholder", [0, -140, -999])
def test_a_placeholder_may_fill_most_of_a_log(drive, log, placeholder):
    found = log(drive.table(sweeps_every_5(drive, placeholder)))
    assert (np.isnan(found.power) == np.isnan(sweeps_every_5(drive))).all()


@pytest.mark.parametrize(
    "real",
    [
        lambda d: (d.dbm + 85).round(),  # an SNR, often 0
        lambda d: d.dbm - d.dbm.max(1, keepdims=True),  # against the strongest
        lambda d: d.dbm + 40 * (d.passes == 3)[:, None],  # a pass with another gain
        lambda d: np.where(d.dbm == d.dbm.max(1, keepdims=True), -40, d.dbm),  # pencil beams
    ],
)
def test_odd_but_real_readings_stay(drive, real):
    assert not np.isnan(Recording.from_arrays(power_db=real(drive)).power).any()


def test_a_lost_cell_that_is_served_counts_as_the_weakest():
    power = np.array([[1, 0.5, np.nan, 0.1]] * 2)
    assert power_loss_db(power, np.array([1, 2])) == pytest.approx([3.0103, 10], abs=1e-4)


def test_ids_that_the_radio_never_uses_leave_a_sweep(drive, clean):
    found = Recording.from_arrays(power_db=np.hstack([drive.dbm, drive.dbm * np.nan]))
    assert (found.labels == clean.labels).all()


@pytest.mark.parametrize("ids", [range(16), SECTORS])
def test_a_logs_ids_are_shown_scored_and_saved(drive, clean, model, log, fit, tmp_path, ids):
    found, ids = log(drive.table(ids=ids)), np.array(ids)
    fit(found, tmp_path / "model")
    (result,) = freshbeam.evaluate(tmp_path / "model", found, slots=tmp_path / "own.csv")
    freshbeam.evaluate(model, clean, slots=tmp_path / "clean.csv")
    own, usual = (pd.read_csv(tmp_path / name) for name in ("own.csv", "clean.csv"))
    assert (own.served == ids[usual.served - 1]).all() and (own.best == ids[usual.best - 1]).all()
    assert freshbeam.score(tmp_path / "own.csv", found)[0]["top3"] == result["top3"]
    assert freshbeam.inspect(found)["beam_ids"] == ids.tolist()
    assert found.with_beams(8).codebook.ids.tolist() == ids[::2].tolist()
    with pytest.raises(UserError, match=r"ids 1 to 16, but log has .* matched by id"):
        freshbeam.evaluate(model, found)
    with pytest.raises(UserError, match="matched by id"):
        fit([clean, found])


def test_labels_are_matched_to_a_model_by_id(drive, clean, log, fit):
    whole = log(drive.table(ids=SECTORS))
    labelled = log(drive.table().iloc[:, :4].assign(beam=np.array(SECTORS)[clean.labels]))
    model = fit(whole, epochs=1)
    assert (labelled.matched(model.spec).labels == whole.labels).all()


def test_a_beam_column_from_0_keeps_its_ids(clean):
    for power in (None, clean.power):
        found = Recording.from_arrays(beam=clean.labels, power=power)
        assert (found.codebook.ids[found.labels] == clean.labels).all()


def test_a_log_of_only_the_kept_beams_fits_a_reduced_model(clean, fit):
    half = Recording.from_arrays(
        power=clean.power[:, ::2], beam_ids=range(1, 17, 2), gps=clean.observations["gps"]
    )
    model = fit(clean, beams=8, epochs=1)
    assert (half.matched(model.spec).labels == clean.with_beams(8).labels).all()
