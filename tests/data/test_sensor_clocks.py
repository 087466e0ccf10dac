"""Sensing takes a sensor's newest report that was not taken before, with its true age."""

import io

import numpy as np
import pandas as pd
import pytest

import freshbeam
from freshbeam.conventions import NONE
from freshbeam.sensing.sensors import Gps, north_east_up, restore


def once_a_second(drive):
    return np.where(np.arange(len(drive.fixes))[:, None] % 10 == 3, drive.fixes, np.nan)


def own_rows(drive, **blank):
    fixes = drive.table(fixes=once_a_second(drive)).dropna().iloc[:, :4]
    fixes = fixes.assign(time=(fixes.time - 0.02).round(3), **blank)
    return pd.concat([drive.table(fixes=drive.fixes * np.nan), fixes])


def with_capture_times(drive):
    table = drive.table(fixes=once_a_second(drive))
    table["gps_time"] = (table.time - 0.02).where(table.lat.notna()).round(3)
    return table.groupby("pass").ffill().assign(**{"pass": drive.passes})


SLOW = {  # each form, and the slots by which its fixes are older than their rows
    "empty cells": (lambda d: d.table(fixes=once_a_second(d)), 0),
    "held": (lambda d: d.table(fixes=once_a_second(d)).ffill(), 0),
    "own rows": (lambda d: own_rows(d).sort_values("time"), 0.2),
    "own rows at the end": (lambda d: own_rows(d, **{"pass": np.nan}), 0.2),
    "capture times": (with_capture_times, 0.2),
}


@pytest.mark.parametrize("form", SLOW)
def test_a_slow_receiver_gives_true_ages_on_every_path(drive, model, log, tmp_path, form):
    write, older = SLOW[form]
    found, rows = log(write(drive)), np.arange(600)
    assert (found.present("gps") == (rows % 10 == 3)).all()
    newest = rows - (rows - 3) % 10
    assert (found.newest_reports("gps") == np.where(newest < drive.start, NONE, newest)).all()
    for probes in (0, 1):  # all slots at once, and slot by slot
        (result,) = freshbeam.evaluate(model, found, probes=probes, slots=tmp_path / "slots.csv")
        slots = pd.read_csv(tmp_path / "slots.csv").query("sensed == 1")
        has_fix = (newest >= drive.start)[slots.slot - 1]
        assert slots.age[has_fix].tolist() == pytest.approx([6 + older] * has_fix.sum())
        assert result["missed"] == (~has_fix).sum()


def test_an_export_streams_a_slow_receiver_as_evaluate_does(drive, model, log, cli, tmp_path):
    found = log(own_rows(drive))
    freshbeam.evaluate(model, found, 0.3, on="all", slots=tmp_path / "slots.csv")
    export = freshbeam.export(model, tmp_path / "model.onnx")
    streamed = pd.read_csv(
        io.StringIO(cli("predict", export, found.sources[0], "--budget", 0.3)[1])
    )
    evaluated = pd.read_csv(tmp_path / "slots.csv")
    pd.testing.assert_frame_equal(streamed[["age", "served"]], evaluated[["age", "served"]])


@pytest.mark.parametrize("settings", [{}, {"full_sampling": True}, {"recipe": "anytime"}])
def test_sweeps_and_fixes_that_never_share_a_row_train(drive, log, settings):
    dbm = np.where(np.arange(600)[:, None] % 5 == 0, drive.dbm, np.nan)
    found = log(drive.table(dbm, once_a_second(drive)))
    assert len(found) == 600
    model = freshbeam.train(found, **{"recipe": "paper", "epochs": 2} | settings)
    assert np.isfinite(freshbeam.evaluate(model, found, probes=2)[0]["power_loss_db"])


def test_a_report_is_taken_once_and_a_bad_one_is_a_miss(ramp):
    gps = np.full((20, 2), np.nan)
    gps[[1, 4, 6, 12]] = [45, 7.1], [45, 7.2], [0, 0], [45, 7.3]
    found = ramp(20, gps=gps)
    taken = found.taken_reports("gps", np.isin(np.arange(20), [0, 2, 3, 7, 15]))
    assert taken[[0, 2, 3, 7, 15]].tolist() == [NONE, 1, NONE, 6, 12]
    assert not found.present("gps")[6]


def test_a_user_who_stands_still_is_still_seen(ramp):
    gps = ramp(20).observations["gps"].copy()
    gps[8:] = gps[8]
    found = ramp(20, gps=gps, time=0.1 * np.arange(20))
    assert np.flatnonzero(~found.present("gps")).tolist() == [9]
    assert ramp(20, gps=gps).present("gps").all()  # where ages count rows, as in the paper


def test_a_frame_named_again_is_no_news(ramp):
    found = ramp(20, camera=[f"{row // 5}.jpg" for row in range(20)])
    assert found.newest_reports("camera").tolist() == [row // 5 * 5 for row in range(20)]


def test_jitter_does_not_move_slots_to_another_age(drive, clean, model, log):
    jitter = np.random.default_rng(0).uniform(-0.001, 0.001, 600)
    jittered = log(drive.table(time=(drive.seconds + jitter).round(5)))
    ages = [freshbeam.evaluate(model, each)[0]["by_age"] for each in (clean, jittered)]
    assert len({tuple((group["age"], group["slots"]) for group in each) for each in ages}) == 1


def test_a_height_is_a_third_number_in_metres(drive, model, log, fit):
    feet = np.where(np.arange(600) % 7, np.arange(600.0), np.nan)
    high = log(drive.table().assign(alt_ft=feet))
    np.testing.assert_allclose(high.observations["gps"][:, 2], 0.3048 * feet)
    assert high.present("gps").all()
    flat, fix = model.spec.sensors["gps"], [*drive.fixes[0], 20.0]
    assert (flat.prepare(fix) == flat.prepare(fix[:2])).all()
    gps = restore(Gps.fit([high.observations["gps"]]).describe())
    assert gps.prepare(fix)[2] < -1 and gps.prepare(fix[:2])[2] == 0
    assert freshbeam.evaluate(fit(high, epochs=1), log(drive.table()))[0]["missed"] == 0


def test_fixes_as_metres_north_east_and_up():
    metres = north_east_up(np.array([[60.001, 10.002, 30]]), [60, 10, 10])
    assert metres[0] == pytest.approx([111.195, 111.195, 20])
    assert np.isnan(north_east_up(np.array([[60, 10]]), [60, 10])[0, 2])
