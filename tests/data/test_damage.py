import csv
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.data import cache
from freshbeam.data.frame_cache import FrameCache
from freshbeam.sensing.sensors import Camera


def frame(folder, row):
    return folder / f"unit1/camera_data/image_{row}.jpg"


def power(folder, row):
    return folder / f"unit1/mmWave_data/mmWave_power_{row}.txt"


@pytest.fixture
def damaged(scenario):
    for row in range(95, 105):
        frame(scenario, row).unlink()
    frame(scenario, 109).write_bytes(frame(scenario, 109).read_bytes()[:9000])
    shutil.rmtree(scenario / "resources")
    power(scenario, 110).write_text("nan\n" * 64)
    power(scenario, 111).write_text("0\n" * 64)
    power(scenario, 112).write_text("0.1\n" * 20)
    power(scenario, 113).unlink()
    power(scenario, 114).write_text("nan\n" + "0.1\n" * 61 + "0.5\n0.1\n")
    return scenario


def test_inspect_counts_each_kind(damaged):
    found = freshbeam.inspect(damaged, plot=damaged.parent / "picture.png")
    counts = {problem["kind"].split(",")[0]: problem["count"] for problem in found["problems"]}
    assert counts == {
        "camera: file absent": 10,
        "camera: truncated or not an image": 1,
        "box: all files absent": 1,
        "power: file absent": 1,
        "power: not 64 values": 1,
        "power: no value": 1,
        "power: none usable": 4,
        "power: impossible reading": 64,
        "power: sweep with lost cells": 1,
        "label: disagrees with the powers": 1,
    }
    absent = next(p for p in found["problems"] if p["kind"] == "camera: file absent")
    assert absent["examples"][0].startswith("slot 96 (")
    assert (found["slots"], found["sensors"]) == (130, ["camera", "gps"])
    assert (damaged.parent / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_damage_is_counted_and_shifts_no_age(damaged, trained, tmp_path):
    (result,) = freshbeam.evaluate(trained("paper camera"), damaged, slots=tmp_path / "slots.csv")
    assert (result["slots"], result["unscored"], result["missed"]) == (46 - 4, 4, 2)
    rows = {row["slot"]: row for row in csv.DictReader((tmp_path / "slots.csv").open())}
    assert [rows[slot]["age"] for slot in ("90", "100", "110", "119", "120")] == [
        *("0", "10", "20", "29", "0")
    ]
    assert (rows["111"]["best"], rows["115"]["best"]) == ("", "32")


def test_without_powers_fewer_beams_cannot_be_labelled(scenario):
    shutil.rmtree(scenario / "unit1/mmWave_data")
    assert freshbeam.load(scenario).beams == 64
    with pytest.raises(UserError, match="no powers"):
        freshbeam.load(scenario).with_beams(32)


def test_inspect_points_out_what_training_never_covers(ramp):
    whole = ramp(20)
    assert freshbeam.inspect(whole)["uncovered"] == {
        "beams": [6, 7, 8],
        "beam_slots": 7,
        "position_slots": 7,
    }


@pytest.fixture
def frames(scenario, tmp_path, monkeypatch):
    monkeypatch.setenv("FRESHBEAM_CACHE", str(tmp_path / "cache"))

    def filled(rows):
        paths = [frame(scenario, row) for row in range(130)]
        store = FrameCache(paths, Camera(size=(48, 32)))
        store.fill(np.array(rows))
        return store

    return filled


def test_only_needed_frames_are_decoded_and_only_once(frames, monkeypatch):
    first = frames([3, 9]).pixels[9].copy()
    monkeypatch.setattr(Camera, "prepare", None)
    assert (frames([9]).pixels[9] == first).all()
    assert [entry["holds"] for entry in cache.entries()] == ["2 frames at 48×32"]


def test_the_cache_notices_a_change_that_keeps_the_date(frames, scenario):
    before, other = np.array(frames([3, 60]).pixels[[3, 60]])
    status = frame(scenario, 3).stat()
    frame(scenario, 3).write_bytes(frame(scenario, 60).read_bytes())
    os.utime(frame(scenario, 3), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (frames([3]).pixels[3] == other).all() and (other != before).any()


def test_a_cut_off_cache_is_made_again(frames):
    store = frames([100])
    wanted, pixels = store.pixels[100].copy(), store.folder / "pixels"
    del store
    os.truncate(pixels, 1000)
    assert (frames([100]).pixels[100] == wanted).all()


def test_an_interrupted_fill_vouches_for_nothing(frames, scenario, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(os, "fsync", lambda _: 1 / 0 if any(cache.root().glob("*/pixels")) else None)
        frames([1, 2])
    assert (frames([2]).pixels[2] == Camera(size=(48, 32)).prepare(frame(scenario, 2))).all()


def test_concurrent_fills_all_count(frames):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(frames, np.arange(40).reshape(4, 10)))
    assert [entry["bytes"] for entry in cache.entries()] == [40 * 48 * 32 * 3]


def test_clearing_leaves_other_files(frames, tmp_path):
    frames([1])
    (tmp_path / "cache" / "mine.txt").write_text("mine")
    cache.clear()
    assert cache.entries() == [] and (tmp_path / "cache" / "mine.txt").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
@pytest.mark.parametrize(
    ("head", "piece", "times"),
    [("time,beam\n", "1,1\n", 30_000_000), ("time,power\n0,", "1 ", 5000)],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(python, tmp_path, head, piece, times):
    (tmp_path / "big.csv").write_text(head + piece * times)
    cap = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)"
    code = f"{cap}; from freshbeam.cli import main; main()"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = python("-c", code, "inspect", tmp_path / "big.csv", env=environment)
    assert done.returncode == 2 and "limit" in done.stderr
