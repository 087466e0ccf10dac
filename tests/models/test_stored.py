"""What users keep opens in every later version, and what is damaged is refused."""

import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import onnx
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.models import export, store
from freshbeam.runtime import Predictor
from freshbeam.studies import folder, study

STORED = Path(__file__).parents[1] / "stored"


def served(text):
    return [row["served"] for row in csv.DictReader(io.StringIO(text))]


@pytest.mark.parametrize("name", ["anytime", "paper"])
def test_format_1_gives_the_beams_that_it_gave(name, tmp_path, cli):
    expected = served((STORED / f"{name}.slots").read_text())
    data, options = STORED / "street" / "street.csv", ("--budget", 0.2, "--probes", 2)
    cli(
        "evaluate",
        STORED / f"{name}.model",
        data,
        *options,
        "--on",
        "all",
        "--slots",
        tmp_path / "s",
    )
    assert served((tmp_path / "s").read_text()) == expected
    assert served(cli("predict", STORED / f"{name}.onnx", data, *options)[1]) == expected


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
        patch.setattr(store, "FORMAT", 2)
        model.save(tmp_path / "model")
    with pytest.raises(UserError, match="Upgrade"):
        freshbeam.Model.load(tmp_path / "model")
    monkeypatch.setattr("freshbeam.runtime.exported.FORMAT", 0)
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


def test_an_export_is_valid_onnx_without_paths(exported):
    path = exported("anytime fused")
    onnx.checker.check_model(path)
    assert json.loads(onnx.load(path).metadata_props[0].value)["spec"]["slot_seconds"] == 0.1
    assert b"freshbeam/models" not in path.read_bytes()


def test_an_export_that_disagrees_is_not_written(tmp_path, monkeypatch):
    model = freshbeam.Model.load(STORED / "paper.model")
    monkeypatch.setattr(export, "_graph", lambda _: onnx.load(STORED / "paper.onnx"))
    model.network.classifier.bias.data[0] += 1
    with pytest.raises(UserError, match="not written"):
        freshbeam.export(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
