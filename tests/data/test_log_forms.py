"""One drive, logged in many ways, is one recording."""

import numpy as np
import pandas as pd
import pytest

import freshbeam
from freshbeam import Recording, UserError

COMMON = ["time", "lat", "lon", "pass"]


def restarting(drive):
    return (drive.seconds - drive.seconds[drive.start]).round(3)


def per_beam(table):
    rows = table.melt(COMMON, var_name="beam", value_name="power_db")
    return rows.assign(beam=rows.beam.str.removeprefix("power_db_").astype(int))


def stamped_one_by_one(drive):
    rows = per_beam(drive.table())
    return rows.assign(time=(rows.time + 2e-4 * rows.beam).round(5)).sort_values("time")


def over_two_days(drive):
    later = np.where(drive.passes > 7, 86_400 - drive.seconds[drive.passes > 7][0] + 15.05, 0)
    moments = pd.Timestamp("2027-03-01 09:00") + pd.to_timedelta(drive.seconds + later, "s")
    return drive.table(date=moments.strftime("%Y-%m-%d"), time=moments.strftime("%H:%M:%S.%f"))


FORMS = {
    "rsrp": lambda d: d.table(name="rsrp_{}"),
    "unit in brackets": lambda d: d.table(name="Beam {} RSSI (dBm)"),
    "two quantities": lambda d: d.table().assign(snr_1=3, snr_2=4, rssi=-60),
    "milliseconds": lambda d: d.table(timestamp_ms=(1e3 * d.seconds).round().astype(int)),
    "microseconds": lambda d: d.table(**{"Time [µs]": (1e6 * d.seconds).round()}),
    "clock restarts": lambda d: d.table(time=restarting(d)),
    "restarts, no passes": lambda d: d.table(time=restarting(d)).drop(columns="pass"),
    "restarts, shuffled": lambda d: d.table(time=restarting(d)).sample(frac=1, random_state=0),
    "restarts, names reused": lambda d: d.table(time=restarting(d)).assign(
        **{"pass": np.where(d.passes % 2, "north", "south")}
    ),
    "names reused": lambda d: d.table().assign(**{"pass": np.where(d.passes % 2, "up", "down")}),
    "halves exchanged": lambda d: d.table().drop(columns="pass").iloc[np.r_[300:600, :300]],
    "sorted by power": lambda d: d.table().drop(columns="pass").sort_values("power_db_3"),
    "date and time": over_two_days,
    "row per beam": lambda d: per_beam(d.table()).sort_values(["time", "beam"]),
    "beam after beam": lambda d: per_beam(d.table()),
    "row per beam, restarts": lambda d: per_beam(d.table(time=restarting(d))),
    "row per beam, typeset": lambda d: (
        per_beam(d.table()).astype(str).replace("-", "−", regex=True)
    ),
    "row per beam, own stamps": stamped_one_by_one,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_log(drive, clean, log, form):
    found = log(FORMS[form](drive))
    assert (found.codebook, found.slot_seconds) == (clean.codebook, 0.1)
    np.testing.assert_array_equal(found.power, clean.power)
    np.testing.assert_array_equal(found.observations["gps"], clean.observations["gps"])
    np.testing.assert_array_equal(found.new_pass, clean.new_pass)
    np.testing.assert_array_equal(found.captured["gps"], found.ticks)
    steps = np.diff(found.ticks)
    assert steps[~found.new_pass[1:]] == pytest.approx(1) and (steps > 0).all()


def test_a_jittering_clock_that_restarts_is_not_shuffled(drive, clean, log):
    jitter = np.random.default_rng(0).uniform(0, 0.004, len(clean))
    found = log(drive.table(time=(restarting(drive) + jitter).round(5)))
    assert (found.labels == clean.labels).all() and (found.passes == clean.passes).all()


def test_users_are_told_apart_and_keep_their_common_clock(drive, clean, log):
    late = drive.passes > 7
    seconds = np.where(late, drive.seconds - drive.seconds[late][0] + 15.0, drive.seconds).round(3)
    users = np.where(late, "b", "a")
    table = drive.table(time=seconds).assign(user=users).sort_values("time", kind="stable")
    arrays = {"time": table.time, "users": table.user, "power_db": table.filter(like="power")}
    for found in (log(table), log(table.drop(columns="pass")), Recording.from_arrays(**arrays)):
        assert found.new_pass.sum() == clean.new_pass.sum() and (np.diff(found.ticks) > 0).all()
        assert (np.diff(found.seconds[found.new_pass]) >= 0).all()
        for user in "ab":
            assert (found.labels[found.users == user] == clean.labels[users == user]).all()
            assert found.seconds[found.users == user] == pytest.approx(seconds[users == user])
        assert freshbeam.inspect(found)["users"] == 2


def test_a_frame_that_names_no_user_reaches_all(tmp_path):
    rows = ["0,a,1,", "0,b,2,", "0.08,,,0.5 0.5 0.1 0.1", "0.1,a,1,", "0.1,b,2,"]
    (tmp_path / "log.csv").write_text("\n".join(["time,user,beam,box", *rows]))
    found = freshbeam.load(tmp_path / "log.csv")
    assert found.present("box").tolist() == [False, True, False, True]


def test_columns_give_other_names_their_meanings(drive, clean, log, cli, tmp_path):
    table = drive.table(name="gain[{}]", t=1000 * drive.seconds)
    table = table.rename(columns={"lat": "north", "pass": "run"}).assign(lat=1.0, note="x")
    names = "time_ms=t,lat=north,pass=run,power_db=gain[*]"
    found = log(table, columns=names)
    np.testing.assert_array_equal(found.power, clean.power)
    np.testing.assert_array_equal(found.observations["gps"], clean.observations["gps"])
    assert found.ticks == pytest.approx(clean.ticks) and found.ignored == ["lat", "note"]
    out = cli("inspect", tmp_path / "log.csv", "--columns", names)[1]
    assert "t: time, in ms" in out and "gain[1] to gain[16]: power of each beam, in dB" in out
    assert "Ignored: lat, note" in out and "No problems found" not in out


@pytest.mark.parametrize(
    "command", ["inspect", "train", "evaluate", "score", "cheapest", "animate", "predict", "study"]
)
def test_every_command_that_reads_data_takes_columns(cli, command):
    assert "--columns" in cli(command, "--help")[1]


@pytest.mark.parametrize(
    ("change", "columns", "cause"),
    [
        (lambda t: t.assign(time=(1000 * t.time).round()), None, "slots of 100 s.*time_ms=time"),
        (
            lambda t: t.assign(time=[f"{100 * n:,}" for n in range(len(t))]),
            "time_ms=time",
            "thousands separator",
        ),
        (lambda t: t.assign(lat=t.lon, lon=t.lat), None, "swapped"),
        (lambda t: t.assign(time=t.time.round()), None, "line 3.*also the time of line 2"),
        (lambda t: per_beam(t).rename(columns={"beam": "tx"}), None, "of which beam"),
        (lambda t: per_beam(t).sort_values("time").drop(columns="time"), None, "row per beam"),
        (lambda t: t, "beem=lat", "Did you mean 'beam'"),
        (lambda t: t, "time=clock", "Unknown column of .*'clock'"),
        (lambda t: t, "time", "beam=best_sector"),
    ],
)
def test_a_refusal_names_the_cause(drive, log, change, columns, cause):
    with pytest.raises(UserError, match=cause):
        log(change(drive.table()), columns=columns)


def test_the_remedies_that_messages_give_work(drive, clean, log):
    table = drive.table(time=(1000 * drive.seconds).round(), fixes=drive.fixes[:, ::-1])
    found = log(table, columns={"time_ms": "time", "lat": "lon", "lon": "lat"})
    assert (found.observations["gps"] == drive.fixes).all() and found.slot_seconds == 0.1


def test_a_swap_that_looks_possible_is_found_by_the_model(ramp, fit):
    swapped = ramp(gps=ramp().observations["gps"][:, ::-1])
    with pytest.raises(UserError, match="swapped"):
        freshbeam.evaluate(fit(ramp(), epochs=1), swapped)


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b'{"time": 0}\n', b"notes"])
def test_a_file_that_is_not_a_csv(tmp_path, content):
    (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(UserError, match="is not a CSV"):
        freshbeam.load(tmp_path / "log.csv")


def test_an_index_too_large_for_memory(clean, monkeypatch):
    monkeypatch.setattr("freshbeam.data.table._read_rows", lambda *_: bytearray(2**62))
    with pytest.raises(UserError, match="too large for the memory"):
        freshbeam.load(clean.sources[0])


def test_a_cyrillic_name_on_a_western_console(drive, python, tmp_path, monkeypatch):
    drive.table().to_csv(tmp_path / "проезд.csv", index=False)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = python("-m", "freshbeam", "inspect", tmp_path / "проезд.csv")
    assert done.returncode == 0 and "600 slots" in done.stdout


def test_reading_imports_neither_pandas_nor_torch(clean, python):
    code = f"import freshbeam, sys; freshbeam.load({str(clean.sources[0])!r}); print(*sys.modules)"
    assert {"numpy", "pandas", "torch"} & set(python("-c", code).stdout.split()) == {"numpy"}
