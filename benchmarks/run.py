"""Every speed figure, from one run.

    python benchmarks/run.py WORK [--deepsense DIR] [--old SRC] [--only epochs serving ...]

WORK keeps the simulated recordings (11 GB) between runs. With --deepsense, Scenario 5's frames and
the GPS of Scenarios 6 and 9 are used; without, simulated ones.
"""

import argparse
import os
import tempfile
from pathlib import Path

import commands
import loading
import serving
import station
import torch
import training

import freshbeam

SECTIONS = ("epochs", "trainings", "study", "first", "station", "loading", "commands", "serving")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("work", type=Path)
parser.add_argument("--deepsense", type=Path)
parser.add_argument("--old", type=Path, help="the src folder of a checkout of 0.1.0")
parser.add_argument("--slots", nargs="+", type=int, default=(6000, 60_000), help="for commands")
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)


def simulated(work, slots):
    folder = work / f"simulated-{slots}"
    return folder if folder.exists() else freshbeam.simulate(folder, slots, seed=slots)


def main(work, deepsense, old, slots, only, scratch):
    os.environ["FRESHBEAM_CACHE"] = str(scratch / "cache")
    frames = deepsense / "scenario5" if deepsense else simulated(work, 2300)
    gps = deepsense / "scenario9" if deepsense else simulated(work, 6000)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles all its imports
    print(f"torch {torch.__version__}, {training.DEVICE}, {torch.get_num_threads()} threads")
    if "epochs" in only:
        training.epochs(freshbeam.load(frames))
    if "trainings" in only:
        training.whole_trainings(freshbeam.load(frames))
    if "study" in only:
        training.study(freshbeam.load(gps), scratch)
    if "first" in only and old:
        small = deepsense / "scenario6" if deepsense else simulated(work, 900)
        inputs = {f"{data.name}, GPS": (data, "gps", []) for data in (small, gps)}
        inputs |= {f"{k}, three probes": (d, s, ["--probes=3"]) for k, (d, s, _) in inputs.items()}
        commands.measure("-m", "freshbeam", "evaluate", "blank", small, "--probes=2")  # compiles
        commands.first_scores(inputs | {"frames": (frames, "camera", [])}, scratch, old)
        commands.first_use(frames, scratch)
    if "loading" in only:
        loading.run(work, scratch)
    if "station" in only:
        station.main(old)
    if "commands" in only:
        inputs = {
            f"Scenario {n}, GPS": (deepsense / f"scenario{n}", "gps") for n in (6, 9) if deepsense
        }
        inputs |= {f"{n:,} simulated frames": (simulated(work, n), "camera") for n in slots}
        commands.run(inputs, scratch)
    if "serving" in only:  # last: it sets torch to one thread
        recording = freshbeam.load(frames).with_beams(32)
        recipes = {"paper": {"recipe": "paper", "encoder": "compact", "epochs": 3}, "anytime": {}}
        models = {name: freshbeam.train(recording, **options) for name, options in recipes.items()}
        exports = {
            name: freshbeam.export(m, scratch / f"served-{name}") for name, m in models.items()
        }
        serving.run(recording, exports)


if __name__ == "__main__":
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        main(**vars(arguments), scratch=Path(folder))
