"""On real recordings. These skip unless the environment says where they are."""

import csv
import io
import zipfile

import numpy as np
import pytest

import freshbeam
from freshbeam.data.passes import infer_passes


@pytest.fixture(scope="module")
def scenario9(deepsense):
    return freshbeam.load(deepsense / "scenario9")


@pytest.mark.parametrize("number", [5, 6])
@pytest.mark.parametrize("beams", [32, 64])
def test_labels_equal_the_published_ones(deepsense, extras, number, beams):
    with (extras / f"published_labels/scenario{number}.csv").open() as file:
        published = [int(row[f"unit1_beam_{beams}"]) for row in csv.DictReader(file)]
    recording = freshbeam.load(deepsense / f"scenario{number}").with_beams(beams)
    assert (recording.labels + 1).tolist() == published


def test_scenario_9_as_downloaded(scenario9):
    found = freshbeam.inspect(scenario9)
    assert [found[key] for key in ("slots", "passes", "beams", "sensors")] == [
        5964,
        136,
        64,
        ["gps"],
    ]
    inferred = infer_passes(5964, None, scenario9.observations)[0]
    assert (np.diff(inferred) > 0).tolist() == scenario9.new_pass[1:].tolist()


@pytest.mark.parametrize(
    ("settings", "low", "high"),
    [({}, 0.31, 0.42), ({"fusion": "none"}, 0.17, 0.23), ({"full_sampling": True}, 0.08, 0.14)],
)
def test_the_papers_effect_on_gps(scenario9, settings, low, high):
    models = [
        freshbeam.train(scenario9, recipe="paper", beams=32, seed=s, **settings) for s in range(3)
    ]
    assert low <= np.mean([freshbeam.evaluate(m, scenario9)[0]["top1"] for m in models]) <= high


def test_anytime_and_probing_on_64_beams(scenario9):
    model = freshbeam.train(scenario9)
    (alone,), (probed,) = (freshbeam.evaluate(model, scenario9, probes=k) for k in (0, 3))
    assert alone["power_loss_db"] < 1.7
    assert probed["power_loss_db"] <= 0.11 and probed["probes"] <= 3 + 64 / 1964


@pytest.mark.parametrize("number", [5, 6, 9])
def test_each_further_measurement_helps_and_the_likely_set_is_honest(deepsense, number):
    recording = freshbeam.load(deepsense / f"scenario{number}")
    model = freshbeam.train(recording, sensor="gps", beams=32)
    ways = ({"budget": "off"}, {}, {"link": True}, {"link": True, "probes": 1})
    results = [freshbeam.evaluate(model, recording, on="all", **way)[0] for way in ways]
    losses = [result["power_loss_db"] for result in results]
    assert losses == sorted(losses, reverse=True) and losses[-1] < 0.08
    assert min(result["set90_held"] for result in results) > 0.85


def test_the_task_release_trains_and_predicts_its_challenge_set(deepsense, extras, tmp_path, cli):
    zipfile.ZipFile(extras / "scenario5_position_task.zip").extractall(tmp_path)
    task, whole = freshbeam.load(tmp_path / "Scenario5"), freshbeam.load(deepsense / "scenario5")
    assert (task.labels == whole.labels).all() and (task.new_pass == whole.new_pass).all()
    assert cli("train", tmp_path / "Scenario5", "--out", tmp_path / "model", "--epochs", 6)[0] == 0
    assert cli("export", tmp_path / "model", "--out", tmp_path / "model.onnx")[0] == 0
    _, out, _ = cli("predict", tmp_path / "model.onnx", tmp_path / "Scenario5/challenge_dataset")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert len(rows) == 151 and {row["best"] for row in rows} == {""}
    assert len({row["served"] for row in rows}) > 25  # the two drives cross the street
