"""Whole commands, as a user waits for them, with their peak memory. Needs Linux."""

import os
import subprocess
import sys
import time

MILLION = """
import sys
from freshbeam.runtime import Predictor
from pathlib import Path

predictor = Predictor(sys.argv[1], budget=0.02, probes=3)
frames = [path.read_bytes() for path in sorted(Path(sys.argv[2]).rglob("*.jpg"))[:20]]
for slot in range(1, 1_000_001):
    choice = predictor.step(camera=frames[slot // 50 % 20] if predictor.sense_next else None)
    predictor.measured({beam: 1 / (1 + abs(beam - slot // 3 % 32)) for beam in choice.probe})
    if slot in (100_000, 1_000_000):
        status = Path("/proc/self/status").read_text()
        resident = int(status.split("VmRSS:")[1].split()[0]) // 1024
        print(f"Serving, after {slot:,} slots: {resident} MB resident")
"""


def measure(*arguments):
    """Seconds, and the peak of the process's own memory in MB: mapped files do not count."""
    command, peak = [sys.executable, *map(str, arguments)], 0
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
                peak = max([peak, *(int(x.split()[1]) for x in status if x.startswith("RssAnon"))])
            time.sleep(0.01)
    assert process.returncode == 0, command
    return time.perf_counter() - began, peak / 1024


def _verbs(data, sensor, work):
    verb = ["-m", "freshbeam"]
    train = [*verb, "train", data, "--sensor", sensor, "--beams", 32, "--overwrite", "--out"]
    paper = ["--recipe", "paper", "--encoder", "compact", "--epochs", 3]
    model = work / "anytime"
    return {
        "load": ["-c", f"import freshbeam; freshbeam.load({str(data)!r})"],
        "inspect, first": [*verb, "inspect", data],
        "inspect, second": [*verb, "inspect", data],
        "train anytime": [*train, model],
        "train paper, 3 epochs": [*train, work / "paper", *paper],
        "distil, 3 epochs": [*train, work / "student", *paper, "--teacher", work / "paper"],
        "evaluate": [*verb, "evaluate", model, data],
        "evaluate, adaptive, 3 probes": [
            *verb,
            "evaluate",
            model,
            data,
            "--probes=3",
            "--policy=adaptive",
        ],
        "export": [*verb, "export", model, "--out", work / "anytime.onnx", "--overwrite"],
        "predict at 0.1": [*verb, "predict", work / "anytime.onnx", data, "--budget", 0.1],
    }


def run(inputs, work):
    """`inputs` has a folder and a sensor for each column."""
    print()
    starts = {
        "import torch": ["-c", "import torch"],
        "import freshbeam": ["-c", "import freshbeam"],
        "import freshbeam.runtime": ["-c", "import freshbeam.runtime"],
        "freshbeam --help": ["-m", "freshbeam", "--help"],
    }
    print("; ".join("{}: {:.2f} s, {:.0f} MB".format(k, *measure(*v)) for k, v in starts.items()))
    rows = {}
    for data, sensor in inputs.values():
        for name, arguments in _verbs(data, sensor, work).items():
            rows.setdefault(name, []).append("{:.1f} s, {:.0f} MB".format(*measure(*arguments)))
    print(f"\n| command | {' | '.join(inputs)} |\n" + "| --- " * (len(inputs) + 1) + "|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def million_slots(export, data):
    subprocess.run([sys.executable, "-c", MILLION, os.fspath(export), os.fspath(data)], check=True)
