"""Whole commands, as a user waits for them, with their peak memory. Needs Linux."""

import os
import shutil
import statistics
import subprocess
import sys
import time


def measure(*arguments, source=None, **variables):
    """Seconds, and the peak of the process's own memory in MB: mapped files do not count."""
    command, peak = [sys.executable, *map(str, arguments)], 0
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | variables | ({"PYTHONPATH": str(source)} if source else {})
    with subprocess.Popen(command, env=environment, **quiet) as process:
        while process.poll() is None:
            with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
                peak = max([peak, *(int(x.split()[1]) for x in status if x.startswith("RssAnon"))])
            time.sleep(0.01)
    assert process.returncode == 0, command
    return time.perf_counter() - began, peak / 1024


def first_scores(inputs, work, old, repeats=3):
    """`train` and then `evaluate`, beside the source folder `old` of an earlier release.

    Each begins with an empty cache. The two take turns, and the median counts.
    """
    print("\n| train, then evaluate | before | now | ratio |\n" + "| --- " * 4 + "|")
    for name, (data, sensor, options) in inputs.items():
        seconds = {old: [], None: []}
        for source in [old, None] * (1 if sensor == "camera" else repeats):
            shutil.rmtree(os.environ["FRESHBEAM_CACHE"], ignore_errors=True)
            (model := work / "first").unlink(missing_ok=True)
            train = ["train", data, "--sensor", sensor, "--beams", 32, "--out", model]
            steps = train, ["evaluate", model, data, *options]
            each = (measure("-m", "freshbeam", *step, source=source)[0] for step in steps)
            seconds[source].append(sum(each))
        before, now = map(statistics.median, seconds.values())
        print(f"| {name} | {before:.1f} s | {now:.1f} s | {before / now:.1f}× |", flush=True)


def first_use(data, work):
    """What is slower after an install, while Numba has compiled nothing yet."""
    for name, arguments in {
        "evaluate": ["evaluate", work / "first", data, "--on", "all"],
        "demo": ["demo", "--out", work / "demo"],
    }.items():
        seconds, _ = measure(
            "-m", "freshbeam", *arguments, NUMBA_CACHE_DIR=str(work / f"{name}-jit")
        )
        print(f"The first {name} after an install: {seconds:.0f} s.", flush=True)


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
