"""What users keep opens in every later version, and what is damaged is refused."""

import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.core import store
from freshbeam.models import graphs
from freshbeam.runtime import Predictor
from freshbeam.studies import folder, study

STORED = Path(__file__).parents[1] / "stored"


def served(text):
    return [row["served"] for row in csv.DictReader(io.StringIO(text))]


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("paper", "paper", "--budget 0.2 --probes 2"),
        ("anytime", "anytime-alone", "--budget 0.2"),
        ("anytime", "anytime-adaptive", "--budget 0.2 --policy adaptive"),
        ("anytime", "anytime-top", "--budget 0.2 --probes 2"),
        ("format2", "format2", "--budget 0.2 --probes 1 --link"),
    ],
)
def test_stored_models_and_exports_give_the_beams_that_they_gave(
    name, rows, options, tmp_path, cli
):
    expected = served((STORED / f"{rows}.slots").read_text())
    data, model = STORED / "street" / "street.csv", STORED / f"{name}.model"
    _, _, notice = cli(
        "evaluate", model, data, *options.split(), "--on", "all", "--slots", tmp_path / "s"
    )
    assert ("cannot take feedback" in notice) == (name != "format2" and "probes" in options)
    streamed = cli("predict", STORED / f"{name}.onnx", data, *options.split())[1]
    for found in map(served, ((tmp_path / "s").read_text(), streamed)):
        # Another processor rounds differently, and a filter then draws other particles.
        assert np.mean(np.array(found) == expected) >= (0.95 if name == "format2" else 1)


def test_a_format_1_anytime_model_is_saved_and_exported_whole(tmp_path):
    freshbeam.Model.load(STORED / "anytime.model").save(tmp_path / "model")
    files = STORED / "anytime.onnx", freshbeam.export(tmp_path / "model", tmp_path / "new.onnx")
    old, new = (Predictor(file).step(gps=(45.00015, 7.0)) for file in files)
    assert new.expected_power_db == pytest.approx(old.expected_power_db, abs=1e-3)
    assert new.state.sum() == pytest.approx(1, abs=1e-4)


def test_a_stored_state_goes_on():
    choice = Predictor(STORED / "format2.state").step()
    assert (choice.beams[0], choice.age) == (
        json.loads((STORED / "format2.next").read_text())[0],
        3,
    )


def test_a_format_1_study_of_an_anytime_variant_is_found(tmp_path):
    out = Path(shutil.copytree(STORED / "study-anytime", tmp_path / "study"))
    results = freshbeam.study(STORED / "study-anytime.toml", STORED / "street", out, only="report")
    assert (out / "results.csv").read_text() == (STORED / "study-anytime/results.csv").read_text()
    assert not results.missing
    min((out / "scores").iterdir()).unlink()
    with pytest.raises(UserError, match="left as they are"):
        freshbeam.study(STORED / "study-anytime.toml", STORED / "street", out, only="report")
    assert (out / "results.csv").read_text() == (STORED / "study-anytime/results.csv").read_text()


@pytest.mark.parametrize(
    ("name", "options"),
    [("ablation", {"budget": 0.2}), ("new-site", {"init": STORED / "anytime.model"})],
)
def test_a_format_1_study_of_options_that_are_gone_is_reported_whole(tmp_path, name, options):
    out = Path(shutil.copytree(STORED / f"study-{name}", tmp_path / "study"))
    original = (out / "results.csv").read_text()
    (out / "results.csv").unlink()
    small = {"runs": 1, "epochs": 1, "beams": 8}
    freshbeam.study(name, STORED / "street", out, only="report", **small, **options)
    assert (out / "results.csv").read_text() == original


def test_a_later_version_reports_a_format_1_study_and_keeps_it(tmp_path, monkeypatch):
    out = Path(shutil.copytree(STORED / "study", tmp_path / "study"))
    original = (out / "results.csv").read_text()
    for module in (folder, study):
        monkeypatch.setattr(module, "__version__", "99.0")
    (out / "results.csv").unlink()
    freshbeam.study(STORED / "study.toml", STORED / "street", out, only="report")
    assert (out / "results.csv").read_text() == original
    folder.Folder(out).claim()
    assert next(out.glob("version-0.1.0-*/results.csv")).read_text() == original


@pytest.mark.parametrize(
    ("name", "load"), [("anytime.model", freshbeam.Model.load), ("anytime.onnx", Predictor)]
)
@pytest.mark.parametrize("place", [0.0, 0.01, 0.3, 0.7, 0.999])
def test_a_flipped_bit_or_a_cut_is_refused(name, load, place, tmp_path):
    content = bytearray((STORED / name).read_bytes())
    position = int(place * len(content))
    content[position] ^= 1
    for damaged in (content, content[:position]):
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(UserError, match="damaged"):
            load(tmp_path / name)


def test_newer_formats_are_refused(tmp_path, monkeypatch):
    model = freshbeam.Model.load(STORED / "paper.model")
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT", store.FORMAT + 1)
        model.save(tmp_path / "model")
    with pytest.raises(UserError, match="Upgrade"):
        freshbeam.Model.load(tmp_path / "model")
    monkeypatch.setattr("freshbeam.models.exported.FORMAT", 0)
    with pytest.raises(UserError, match="Upgrade"):
        Predictor(STORED / "paper.onnx")


def test_a_pickle_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model").write_bytes(pickle.dumps(Touch()))
    for load in (freshbeam.Model.load, Predictor, freshbeam.load):
        with pytest.raises(UserError):
            load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["anytime fused", "paper camera"])
def test_an_export_is_valid_onnx_without_paths(exported, trained, name):
    onnx.checker.check_model(exported(name))
    assert freshbeam.Model.load(exported(name)).spec.slot_seconds == 0.1
    assert b"freshbeam/models" not in exported(name).read_bytes() + trained(name).read_bytes()


def test_an_export_that_disagrees_is_not_written(tmp_path, monkeypatch):
    model = freshbeam.Model.load(STORED / "paper.model")
    monkeypatch.setattr(graphs, "network_graph", lambda *_: onnx.load(STORED / "paper.onnx").graph)
    model.network.classifier.bias.data[0] += 1
    with pytest.raises(UserError, match="not written"):
        freshbeam.export(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
