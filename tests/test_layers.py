"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import freshbeam

HEAVY = {"torch", "pandas", "timm", "matplotlib", "scipy"}
MAY_IMPORT = {
    "core": set(),
    "sensing": set(),
    "runtime": {"sensing"},
    "data": {"sensing"},
    "simulation": {"sensing"},
    "models": {"sensing", "data", "runtime"},
    "training": {"sensing", "data", "models"},
    "evaluation": {"sensing", "data", "models", "runtime"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below(layer):
    imported = set()
    for file in Path(freshbeam.__file__).with_name(layer).rglob("*.py"):
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("freshbeam."):
                imported.add(node.module.split(".")[1])
    assert imported & {*MAY_IMPORT, "studies", "cli"} <= MAY_IMPORT[layer] | {layer, "core"}


@pytest.mark.parametrize(
    "code",
    [
        "import freshbeam.runtime.pipe, freshbeam.sensing.schedule, freshbeam.evaluation.stream",
        "from freshbeam.cli import main; main(['--help']); main(['train', '--help'])",
        "from freshbeam.cli import main\ntry: main(['train', '--epoks'])\nexcept SystemExit: pass",
    ],
)
def test_serving_and_help_load_nothing_heavy(python, code):
    done = python("-c", f"{code}\nimport sys; print(*sys.modules)")
    assert done.returncode == 0, done.stderr
    assert not HEAVY & set(done.stdout.splitlines()[-1].split())
