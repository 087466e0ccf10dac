"""A recording from the cache is the one that its files would give now."""

import os
import shutil
import time

import numpy as np
import pytest

import freshbeam
from freshbeam.data import cache, layout, recording_cache


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Also tells whether the files were parsed."""
    monkeypatch.setenv("FRESHBEAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(recording_cache, "LEAST_SLOTS", 1)
    parsed, read_index = [], layout.read_index
    monkeypatch.setattr(layout, "read_index", lambda *a: parsed.append(a) or read_index(*a))

    def run(data, **options):
        time.sleep(0.03)  # younger files are not trusted
        parsed.clear()
        return freshbeam.load(data, **options), bool(parsed)

    return run


def assert_same(first, second):
    np.testing.assert_equal(vars(first), vars(second))
    assert first.problems.summary() == second.problems.summary()
    assert first.passes.dtype == second.passes.dtype


def test_a_damaged_download_comes_back_whole(load, scenario):
    (scenario / "unit1/camera_data/image_7.jpg").unlink()
    (scenario / "unit2/GPS_data/gps_location_9.txt").write_text("no fix")
    (first, parsed), (second, parsed_again) = load(scenario), load(scenario)
    assert parsed and not parsed_again and first.observations["camera"][7] is None
    assert_same(first, second)
    assert [entry["holds"] for entry in cache.entries()] == ["130 slots"]


def test_a_log_with_names_and_own_ids_comes_back_whole(load, drive, tmp_path):
    table = drive.table(ids=range(0, 32, 2)).assign(user=np.where(drive.passes % 2, "ue a", "ue b"))
    table.to_csv(tmp_path / "log.csv", index=False)
    (first, _), (second, parsed) = load(tmp_path / "log.csv"), load(tmp_path / "log.csv")
    assert not parsed and second.codebook.ids[-1] == 30
    assert_same(first, second)
    assert load(tmp_path / "log.csv", columns="user=")[0].users is None
    assert load(tmp_path / "log.csv", slot_seconds=0.2)[0].slot_seconds == 0.2


def rewrite(path, old, new):
    """With the size and the date that it had."""
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "a file": lambda d: rewrite(d / "unit2/GPS_data/gps_location_5.txt", b"45.0", b"45.1"),
    "the index": lambda d: rewrite(d / "simulated.csv", b"location_5.txt", b"location_6.txt"),
    "a frame goes": lambda d: (d / "unit1/camera_data/image_5.jpg").unlink(),
    "a frame comes": lambda d: (d / "late.jpg").rename(d / "unit1/camera_data/image_3.jpg"),
    "a folder goes": lambda d: shutil.rmtree(d / "resources"),
}


@pytest.mark.skipif(os.name == "nt", reason="Windows does not note a change that keeps the date")
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_noticed(load, scenario, change):
    (scenario / "unit1/camera_data/image_3.jpg").rename(scenario / "late.jpg")
    before, _ = load(scenario)
    CHANGES[change](scenario)
    after, _ = load(scenario)
    cache.clear()
    assert_same(after, load(scenario)[0])
    with pytest.raises(AssertionError):
        assert_same(before, after)


def test_a_file_that_is_still_being_written_is_read_again(load, scenario):
    soon = time.time_ns() + 10**10 + 1
    os.utime(scenario / "unit2/GPS_data/gps_location_5.txt", ns=(soon, soon))
    assert load(scenario)[1] and load(scenario)[1]


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_cut_off_entry_is_made_again(load, scenario, kept):
    first, _ = load(scenario)
    (entry,) = cache.root().glob("*/recording.npz")
    os.truncate(entry, int(kept * entry.stat().st_size))
    assert_same(first, load(scenario)[0])
    assert not load(scenario)[1]


def test_loading_needs_no_cache(load, scenario, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert len(load(scenario)[0]) == 130


@pytest.mark.skipif(os.name == "nt", reason="has no such modes")
def test_others_cannot_read_the_cache(load, scenario):
    load(scenario)
    assert cache.root().stat().st_mode & 0o077 == 0
