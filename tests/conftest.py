import logging
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import freshbeam
from freshbeam.cli import main
from freshbeam.simulation.scenes import make_scene

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")

SMALL = {"recipe": "paper", "encoder": "compact", "epochs": 3}
MODELS = {
    "anytime gps": {"sensor": "gps"},
    "anytime box": {"sensor": "box"},
    "anytime fused": {"sensor": "camera,gps", "epochs": 6},
    "paper gps": {"sensor": "gps", **SMALL},
    "paper box window": {"sensor": "box", "window": 3, **SMALL},
    "paper camera": {"sensor": "camera", "frame_size": 64, "window": 2, **SMALL},
}


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FRESHBEAM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    return freshbeam.simulate(tmp_path_factory.mktemp("data") / "street", 900, seed=1)


@pytest.fixture(scope="session")
def recording(street):
    return freshbeam.load(street)


@pytest.fixture(scope="session")
def short_street(tmp_path_factory):
    return freshbeam.simulate(tmp_path_factory.mktemp("data") / "short", 130)


@pytest.fixture
def scenario(short_street, tmp_path):
    """A scenario folder that a test may damage."""
    return Path(shutil.copytree(short_street, tmp_path / "scenario"))


@pytest.fixture(scope="session")
def trained(recording, tmp_path_factory):
    """The file of one of `MODELS`, trained when it is first asked for."""

    @cache
    def get(name):
        path = tmp_path_factory.mktemp("models") / "model"
        freshbeam.train(recording, path, beams=32, device="cpu", **MODELS[name])
        return path

    return get


@pytest.fixture(scope="session")
def exported(trained):
    return cache(lambda name: freshbeam.export(trained(name), trained(name).with_suffix(".onnx")))


@pytest.fixture(params=MODELS)
def model_name(request):
    return request.param


@pytest.fixture
def cli(capsys):
    """Run the command in this process: its status, output and error output."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    yield run
    logging.getLogger("freshbeam").handlers.clear()  # they write to this test's stream


@pytest.fixture
def python():
    """Run a fresh interpreter."""

    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run


@pytest.fixture
def ramp():
    """Drives of 20 slots across 8 beams, with the position telling the beam."""

    def make(slots=200, **changes):
        place = np.arange(slots) % 20 / 20
        arrays = {
            "power": 0.1 + np.exp(-((np.arange(8) - 7.3 * place[:, None]) ** 2)),
            "gps": np.column_stack([45 + place * 4e-4, np.full(slots, 7.0)]),
            "passes": np.arange(slots) // 20,
        }
        return freshbeam.Recording.from_arrays(**arrays | changes)

    return make


@pytest.fixture(scope="session")
def simulated():
    """A simulated scene as a recording of 32 beams with one sensor, and no files."""

    @cache
    def make(scene="street", slots=2400, seed=0, sensor="gps", **crowd):
        made = make_scene(scene, slots, seed, **crowd)
        seen = {"position": made.positions, "gps": made.fixes}
        if made.heights is not None:
            seen["gps"] = np.column_stack([made.fixes, made.heights])
        seen["box"] = [made.boxes[slot] for slot in made.slots] if sensor == "box" else None
        return freshbeam.Recording.from_arrays(
            power=made.power if scene == "indoor" else made.power[:, ::2],
            time=made.seconds,
            passes=made.passes,
            users=made.users if crowd.get("users") else None,
            **{sensor: seen[sensor]},
        )

    return make


@pytest.fixture(scope="session")
def road(simulated):
    return simulated()


@pytest.fixture(scope="session")
def tracker(road):
    return freshbeam.train(road)


@pytest.fixture(scope="session")
def drive_past():
    """Be a predictor's sensor and radio. Returns each slot's loss in dB, and its choice."""

    def run(predictor, recording, rows, link=False, reset=True):
        fixes, new_pass, ids = recording.observations["gps"], recording.new_pass, recording.codebook
        losses, choices = [], []
        for row in rows:
            if reset and new_pass[row]:
                predictor.reset()
            choice = predictor.step(gps=fixes[row] if predictor.sense_next else None)
            power, served = recording.power[row], choice.codebook_beams[0]
            if beams := [served] * link + choice.probe:
                served = predictor.measured({beam: power[ids.index_of_id(beam)] for beam in beams})
            losses.append(10 * np.log10(power.max() / power[ids.index_of_id(served)]))
            choices.append(choice)
        return np.array(losses), choices

    return run


def _folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def deepsense():
    return _folder("FRESHBEAM_DEEPSENSE")


@pytest.fixture(scope="session")
def extras():
    return _folder("FRESHBEAM_DEEPSENSE_EXTRAS")
