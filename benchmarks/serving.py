"""Serving beside plain PyTorch, on one thread each, through Python and through the pipe."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import plain
import torch

from freshbeam.runtime import Predictor

SLOTS = 3000
TURN = 100  # slots that a server runs before the next has its turn, so that all share any noise


def _python(server, frames):
    content = {path: path.read_bytes() for path in frames}
    return lambda path: server.step(camera=content[path]) if path else server.step()


def _linked(predictor, frames, recording):
    content = {path: path.read_bytes() for path in frames}
    power = np.resize(recording.power, (SLOTS, recording.beams)).tolist()
    rows = (dict(zip(recording.codebook.ids.tolist(), row, strict=True)) for row in power)
    rows = iter(list(rows))

    def step(path):
        row, choice = next(rows), predictor.step(camera=content.get(path))
        predictor.measured({beam: row[beam] for beam in (choice.codebook_beams[0], *choice.probe)})

    return step


def _jittering(predictor, frames):
    """With the caller's clock, which is off by about a millisecond in each slot."""
    content = {path: path.read_bytes() for path in frames}
    jitter = np.random.default_rng(0).normal(0, 1e-3, SLOTS)
    times = iter((np.arange(SLOTS) * predictor.slot_seconds + jitter).tolist())
    return lambda path: predictor.step(camera=content.get(path), time=next(times))


def _pipe(stack, *command):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = stack.enter_context(subprocess.Popen([sys.executable, *command], **streams))

    def step(path):
        process.stdin.write(json.dumps({"camera": str(path)}).encode() + b"\n" if path else b"{}\n")
        process.stdin.flush()
        assert process.stdout.readline()

    return step


def run(recording, exports):
    """`exports` has the files of a "paper" student and an "anytime" model."""
    torch.set_num_threads(1)
    frames = recording.observations["camera"]
    arrivals = [frames[slot % len(frames)] if slot % 10 == 9 else None for slot in range(SLOTS)]
    paths = set(filter(None, arrivals))
    with ExitStack() as stack:
        servers = {("Python", "plain"): _python(plain.Server(), paths)}
        servers |= {("Python", name): _python(Predictor(f), paths) for name, f in exports.items()}
        default = exports["anytime"]
        servers["Python", "anytime, jittering clock"] = _jittering(Predictor(default), paths)
        linked = Predictor(default, probes=1, link=True)
        servers["Python", "anytime, link and one probe"] = _linked(linked, paths, recording)
        servers["pipe", "plain"] = _pipe(stack, str(Path(__file__).with_name("plain.py")))
        for name, file in exports.items():
            servers["pipe", name] = _pipe(stack, "-m", "freshbeam", "predict", str(file))
        times = {key: [] for key in servers}
        for start in range(0, SLOTS, TURN):
            for key, step in servers.items():
                for path in arrivals[start : start + TURN]:
                    began = time.perf_counter()
                    step(path)
                    times[key].append(time.perf_counter() - began)
    fresh = np.array([path is not None for path in arrivals[TURN:]])
    figures = {}
    for key, each in times.items():
        micro = 1e6 * np.array(each[TURN:])  # the first turn warms up
        figures[key] = [micro.mean(), *np.percentile(micro[fresh], [50, 99])]
        figures[key] += [*np.percentile(micro[~fresh], [50, 99])]
    print("\n| µs per slot | mean at 0.1 | frame, median | frame, p99 | none, median | none, p99 |")
    print("| --- " * 6 + "|")
    for (way, name), row in figures.items():
        ratios = np.divide(figures[way, "plain"], row)
        cells = (
            f"{us:.0f}" + f" ({ratio:.1f}×)" * (name != "plain")
            for us, ratio in zip(row, ratios, strict=True)
        )
        print(f"| {way}, {name} | {' | '.join(cells)} |", flush=True)
