import json
from pathlib import Path

import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.models.recipe import RECIPES, Recipe
from freshbeam.runtime import Predictor
from freshbeam.settings import PaperSettings, setting

EXAMPLE = Path(__file__).parents[2] / "examples" / "transformer.py"
SMALL = {"encoder": "compact", "sensor": "gps", "learning_rate": 0.01, "device": "cpu"}


@pytest.fixture(autouse=True)
def plugin():
    freshbeam.load_plugin(EXAMPLE)


def test_the_transformer_learns_and_is_served_without_its_plugin(ramp, tmp_path, monkeypatch):
    assert len(EXAMPLE.read_text("utf-8").splitlines()) < 40
    model = freshbeam.train(ramp(600), recipe="transformer", heads=2, epochs=25, **SMALL)
    assert (model.network.layer.self_attn.num_heads, model.spec.window) == (2, 8)
    assert freshbeam.evaluate(model, ramp(600))[0]["top1"] > 0.6  # without age, under 0.35
    export = freshbeam.export(model, tmp_path / "model.onnx")
    monkeypatch.delitem(RECIPES, "transformer")
    assert Predictor(export).step(gps=(45.00018, 7.0)).beams[0] in (3, 4, 5)
    assert freshbeam.Model.load(export).settings.heads == 2


def test_its_settings_work_in_the_command_and_in_a_study(cli, short_street, tmp_path):
    options = ["--plugin", EXAMPLE, "--sensor", "gps", "--epochs", 1]
    assert "--heads" in cli("train", *options, "--help")[1]
    cli(
        "train",
        short_street,
        "--out",
        tmp_path / "m",
        "--recipe=transformer",
        "--heads=3",
        *options,
    )
    start = freshbeam.Model.load(tmp_path / "m")
    assert start.settings.heads == 3
    (tmp_path / "heads.toml").write_text(
        f"plugins = [{json.dumps(str(EXAMPLE))}]\nruns = 1\n[variants]\n"
        'Three = { recipe = "transformer", heads = 3, init = true }\n'
        'Default = { recipe = "transformer" }\nPaper = { recipe = "paper" }'
    )
    given = {"sensor": "gps", "epochs": 1, "heads": 1, "init": start, "jobs": 1}
    table = freshbeam.study(tmp_path / "heads.toml", short_street, tmp_path / "out", **given).table
    three, one, paper = table.parameters
    assert three == start.parameters["total"] > one != paper


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"recipe": "transformer", "heads": "many"}, r"heads \(--heads\).*valid integer"),
        ({"recipe": "transformer", "haeds": 2}, "Did you mean 'heads'"),
        ({"recipe": "transformer", "window": 0}, "greater than or equal to 1"),
        ({"recipe": "paper", "heads": 2}, "not a setting of the paper.*transformer"),
        ({"recipe": "paper", "learning_rate": float("nan")}, "learning_rate"),
        ({"recipe": "paper", "horizon": 2, "fusion": "none"}, "needs a fusion"),
    ],
)
def test_wrong_settings(ramp, given, message):
    with pytest.raises(UserError, match=message):
        freshbeam.train(ramp(), **given)


def test_a_subclass_adds_settings_and_changes_defaults():
    class Mine(PaperSettings):
        dropout: float = setting(0.1, "Of the tokens.", ge=0, lt=1)
        window = 4

    assert (Mine.of({"dropout": "0.5"}).dropout, Mine().window, PaperSettings().window) == (
        0.5,
        4,
        1,
    )
    with pytest.raises(UserError, match="less than 1"):
        Mine.of({"dropout": 1})
    with pytest.raises(UserError, match="class Settings"):
        type("Old", (Recipe,), {"defaults": {"epochs": 3}})


def test_a_horizon_teaches_the_slots_ahead(ramp):
    options = SMALL | {"recipe": "paper", "budget": 1, "epochs": 25}
    now, ahead = (freshbeam.train(ramp(600), horizon=h, **options) for h in (None, 4))
    top1 = [freshbeam.evaluate(model, ramp(600), ahead=4)[0]["top1"] for model in (now, ahead)]
    assert top1[0] < 0.3 and top1[1] > 0.7
