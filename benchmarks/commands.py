"""Whole commands, as a user waits for them, with their peak memory. Needs Linux."""

import os
import subprocess
import sys
import time


def measure(*arguments, source=None):
    """Seconds, and the peak of the process's own memory in MB: mapped files do not count."""
    command, peak = [sys.executable, *map(str, arguments)], 0
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    with subprocess.Popen(command, env=environment, **quiet) as process:
        while process.poll() is None:
            with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
                peak = max([peak, *(int(x.split()[1]) for x in status if x.startswith("RssAnon"))])
            time.sleep(0.01)
    assert process.returncode == 0, command
    return time.perf_counter() - began, peak / 1024


def first_scores(inputs, work, old):
    """`train` and then `evaluate`, beside the source folder `old` of an earlier release."""
    print("\n| train, then evaluate | before | now | ratio |\n" + "| --- " * 4 + "|")
    for name, (data, sensor, options) in inputs.items():
        seconds = []
        for source in (old, None):
            model, verb = work / "first", ["-m", "freshbeam"]
            train = [
                "train",
                data,
                "--sensor",
                sensor,
                "--beams",
                32,
                "--overwrite",
                "--out",
                model,
            ]
            steps = train, ["evaluate", model, data, *options]
            seconds.append(sum(measure(*verb, *step, source=source)[0] for step in steps))
        before, now = seconds
        print(f"| {name} | {before:.1f} s | {now:.1f} s | {before / now:.1f}× |", flush=True)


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
        "evaluate, link and one probe": [*verb, "evaluate", model, data, "--link", "--probes=1"],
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
