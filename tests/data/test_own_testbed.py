import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import freshbeam
from freshbeam import Recording, UserError
from freshbeam.data.passes import infer_passes
from freshbeam.data.stamps import time_of_day


def read(tmp_path, text):
    (tmp_path / "own.csv").write_text(text, "utf-8")
    return freshbeam.load(tmp_path / "own.csv")


@pytest.mark.parametrize(
    "times",
    [
        "10 10,5 11 13",
        "1800000000.0 1800000000.5 1800000001.0 1800000003.0",
        "1800000000000 1800000000500 1800000001000 1800000003000",
        "23:59:59 23:59:59.5 00:00:00 00:00:02",
        "2027-01-31T23:59:59 2027-01-31T23:59:59.500 2027-02-01T00:00:00 2027-02-01T00:00:02",
        "01/02/2027_23:59:59 01/02/2027_23:59:59.5 02/02/2027_00:00:00 02/02/2027_00:00:02",
        "01/02/2027_23:59:59 01/02/2027_23:59:59.5 01/03/2027_00:00:00 01/03/2027_00:00:02",
        "2027-03-28T01:59:59+01:00 2027-03-28T01:59:59.5+01:00 2027-03-28T03:00:00+02:00 "
        "2027-03-28T01:00:02Z",
    ],
)
def test_gaps_in_time_count_whatever_the_spelling(tmp_path, times):
    rows = [f"{time.replace('_', ' ')};{beam}" for beam, time in enumerate(times.split(), 1)]
    found = read(tmp_path, "\n".join(["Time;Beam", *reversed(rows)]))
    assert (found.ticks.tolist(), found.slot_seconds) == ([0, 1, 2, 6], 0.5)
    assert found.labels.tolist() == [0, 1, 2, 3]


@given(st.integers(0, 23), st.integers(0, 59), st.integers(0, 59), st.integers(0, 999))
def test_deepsense_stamps(hours, minutes, seconds, milli):
    expected = pytest.approx(hours * 3600 + minutes * 60 + seconds + milli / 1000, abs=1e-9)
    clock = f"{hours:02}-{minutes:02}-{seconds:02}"
    assert time_of_day(f"['{clock}-{milli}']") == expected
    assert time_of_day(f"['{clock}-{milli:03}']") == expected
    assert time_of_day(f"{clock.replace('-', ':')}-{milli * 1000}") == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("power_2,power_1,power_3", "10,1,0.1"),
        ("Power dB 1,Power dB 2,Power dB 3", "0,10,-10"),
        ("powers", "1 10 0.1"),
    ],
)
def test_powers_in_columns_in_db_or_in_one_cell(tmp_path, header, cells):
    found = read(tmp_path, f"time,lat,lon,{header}\n0,45,7,{cells}\n1,45,7,{cells}\n")
    np.testing.assert_allclose(found.power, [[1, 10, 0.1]] * 2)
    assert (found.labels.tolist(), found.sensors) == ([1, 1], ["gps"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,beam\n0,1\n1,1.5", "line 3.*not a beam's id"),
        ("time,beam\n0,1\n0,2", "line 3.*also the time of line 2"),
        ("time,beam\n0,1\n1,two", "line 3, column 'beam'"),
        ("time,beam\n0,1\n,2", "Every row needs a time"),
        ("time,beam\n0,1\n1,5,2", "line 3: more cells"),
        ("time,power_1,power_2\n0,-60,-70\n1,-60,-70", "in dB"),
        ("time,power_1,power_01,power_2\n0,1,2,3", "two different columns for beam 1"),
        ("time,beam\n01/02/2027 10:00,1\n05/03/2027 10:00,2", "day-first or month-first"),
        ("time,beam\n46389.5,1\n46389.500012,2", "count of days"),
        ("time,beam\n", "no rows"),
        ("a,b\n1,2", "no header"),
    ],
)
def test_a_message_names_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)


def test_typed_names_and_signs(tmp_path):
    found = read(
        tmp_path, "time,lat,lon,beam,pass\n0,45,−7,1,North\n1,45,-7,1,north.\n2,45,-7,1,\n"
    )
    assert found.passes.tolist() == ["North"] * 3
    assert found.observations["gps"].tolist() == [[45, -7]] * 3


def test_every_column_is_kept(tmp_path):
    assert read(tmp_path, "time,beam,lidar\n1,1,b\n0,2,a").columns["lidar"] == ["a", "b"]


def test_a_gap_counts_toward_age_and_labels_alone_train(ramp, tmp_path):
    time = np.arange(200) * 0.25 + (np.arange(200) >= 152) * 1.0
    recording = ramp(power=None, beam=ramp().labels + 1, time=time)
    model = freshbeam.train(recording, epochs=8)
    (result,) = freshbeam.evaluate(model, recording, 0.1, slots=tmp_path / "slots.csv")
    ages = {r[1]: r[4] for r in (line.split(",") for line in (tmp_path / "slots.csv").open())}
    assert [ages[str(slot)] for slot in (150, 152, 153)] == ["0", "2", "7"]
    assert result["power_loss_db"] is None and result["top3"] > 0.8
    with pytest.raises(UserError, match="no powers"):
        freshbeam.evaluate(model, recording, probes=2)


def test_frames_as_arrays(recording):
    frames = np.random.default_rng(0).integers(256, size=(40, 30, 50, 3), dtype=np.uint8)
    own = Recording.from_arrays(camera=frames, beam=np.arange(40) // 8 + 1)
    model = freshbeam.train(own, recipe="paper", encoder="compact", frame_size=48, epochs=1)
    assert freshbeam.evaluate(model, own)[0]["slots"] == 14 and model.spec.beams == 5


def test_fewer_beams_keep_every_other_one():
    found = Recording.from_arrays(power=[[1, 9, 2, 3], [4, 1, 3, 9]]).with_beams(2)
    assert (found.power.tolist(), found.labels.tolist()) == ([[1, 2], [4, 3]], [1, 0])


@pytest.mark.parametrize(("slots", "sizes"), [(5964, [2982, 895, 2087]), (915, [458, 137, 320])])
def test_the_split(ramp, slots, sizes):
    parts = [ramp(slots).rows(part) for part in ("train", "validation", "test")]
    assert [len(rows) for rows in parts] == sizes
    assert np.concatenate(parts).tolist() == list(range(slots))


def test_a_recording_too_short_to_split(ramp):
    with pytest.raises(UserError, match="too short"):
        freshbeam.train(ramp(12))


def test_a_jump_starts_a_pass_and_one_bad_fix_does_not(ramp):
    gps = ramp(60).observations["gps"].copy()
    gps[7] += 3e-4
    assert infer_passes(60, None, {"gps": gps})[0].tolist() == [1] * 20 + [2] * 20 + [3] * 20
