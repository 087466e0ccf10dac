"""What is not needed is not loaded. `lint-imports` checks that imports point one way."""

from pathlib import Path

import pytest
import tomli

HEAVY = {"torch", "pandas", "timm", "matplotlib", "scipy", "numba"}


@pytest.mark.parametrize(
    "code",
    [
        "import freshbeam.runtime.pipe, freshbeam.sensing.schedule, freshbeam.evaluation.predict",
        "from freshbeam.cli import main; main(['--help']); main(['train', '--help'])",
        "from freshbeam.cli import main\ntry: main(['train', '--epoks'])\nexcept SystemExit: pass",
    ],
)
def test_serving_and_help_load_nothing_heavy(python, code):
    done = python("-c", f"{code}\nimport sys; print(*sys.modules)")
    assert done.returncode == 0, done.stderr
    assert not HEAVY & set(done.stdout.splitlines()[-1].split())


def test_a_model_on_numbers_never_needs_torch(python, short_street, tmp_path):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'pandas', 'scipy']))\n"
        "import freshbeam as f; from freshbeam.runtime import Predictor\n"
        f"data, out = {str(short_street)!r}, {str(tmp_path / 'model')!r}\n"
        "f.train(data, out, sensor='box,gps')\n"
        "print(f.evaluate(out, data, link=True, probes=1, learn=True)[0]['slots'])\n"
        "print(len(Predictor(f.export(out, out + '.onnx')).step().beams))"
    )
    done = python("-c", code)
    assert done.stdout.split() == ["46", "5"], done.stderr


def test_frames_are_scored_and_served_without_torch(python, trained, short_street):
    code = (
        "import sys; sys.modules['torch'] = None; import freshbeam as f\n"
        f"print(f.evaluate({str(trained('anytime fused'))!r}, {str(short_street)!r})[0]['missed'])"
    )
    assert python("-c", code).stdout.split() == ["0"]


@pytest.mark.parametrize(
    "call", ["f.train(data, recipe='paper')", "f.study", "f.inspect(data, plot='x.png')"]
)
def test_what_needs_the_full_install_says_so(python, short_street, tmp_path, call):
    code = (
        "import sys, freshbeam as f; sys.modules.update(dict.fromkeys(f.errors.HEAVY))\n"
        f"data = {str(short_street)!r}\ntry: {call}\nexcept f.UserError as error: print(error)"
    )
    assert "pip install ." in python("-c", code, cwd=tmp_path).stdout


def test_the_lite_install_asks_for_the_versions_that_the_full_one_does():
    full, lite = (
        set(tomli.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"])
        for folder in (Path(__file__).parents[1], Path(__file__).parents[1] / "lite")
    )
    assert lite < full


def test_the_filter_runs_where_nothing_can_be_written(python):
    code = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "import numpy as np; from freshbeam.tracking.particles import factor\n"
        "print(factor(np.eye(1) * 3, np.eye(1), np.ones(1)).root.item())"
    )
    done = python("-c", code)
    assert done.stdout.split() == ["2.0"], done.stderr
