"""The Python in the manual's pages for researchers runs as it is written."""

import re
from pathlib import Path

import numpy as np
import pytest

import freshbeam
from freshbeam.models.recipe import RECIPES
from freshbeam.sensing.sensors import SENSORS

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for registry, name in ((SENSORS, "ranges"), (RECIPES, "flat")):
        registry.pop(name, None), registry.sources.pop(name, None)


def run(page):
    names = {"__name__": "reader"}
    for code in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return names


def test_python_and_its_sensor(folder):
    rows, rng = ["pass,beam,ranges"], np.random.default_rng(0)
    for slot in range(200):
        place = slot % 20
        distances = np.hypot(place - np.array([0, 10, 20]), 5) + rng.normal(0, 0.1, 3)
        np.save(folder / f"{slot}.npy", np.column_stack([distances, np.zeros(3)]))
        rows.append(f"{slot // 20},{place // 4 + 1},{slot}.npy")
    (folder / "log.csv").write_text("\n".join(rows))
    assert freshbeam.evaluate(run("python.md")["ranging"], "log.csv", 1)[0]["top1"] > 0.8


def test_a_model_and_a_loop_of_ones_own(folder):
    pytest.importorskip("gymnasium")
    freshbeam.simulate("street", 400, sensors="gps")
    assert run("own-model.md")["flat"].network.layers[0].out_features == 32
    result = run("own-loop.md")["info"]["result"]
    assert result["slots"] == 140 and 0.08 < result["sensing_rate"] < 0.15
