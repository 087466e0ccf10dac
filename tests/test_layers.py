"""What is not needed is not loaded. `lint-imports` checks that imports point one way."""

import pytest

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
        "import sys; sys.modules['torch'] = sys.modules['pandas'] = None\n"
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
