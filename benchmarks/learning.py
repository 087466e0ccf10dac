"""The figures of docs/learning.md.

    python benchmarks/learning.py DEEPSENSE [--only cold turned ...] [--plot FILE.png]

All are on the GPS of five sites, with 32 beams, a budget of 0.1 and the link.
"""

import argparse
import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import SEEDS, SITES, header, row, scenario, score, site_row
from matplotlib.figure import Figure

import freshbeam
from freshbeam.runtime import Predictor

NAMES = [f"Scenario {number}" for number in SITES]
SHOWN = 25  # passes
TURN = 4  # beams


def drive(predictor, recording, rows):
    """Be the receiver and the radio. Yields each slot's loss in dB and whether it was stale."""
    fixes, new_pass, codebook = (
        recording.observations["gps"],
        recording.new_pass,
        recording.codebook,
    )
    for slot in rows:
        if new_pass[slot]:
            predictor.reset()
        choice = predictor.step(gps=fixes[slot] if predictor.sense_next else None)
        power, beams = recording.power[slot], (choice.codebook_beams[0], *choice.probe)
        served = predictor.measured({beam: power[codebook.index_of_id(beam)] for beam in beams})
        yield 10 * np.log10(power.max() / power[codebook.index_of_id(served)]), choice.stale


def play(model, recording, **options):
    predictor = Predictor(model, 0.1, link=True, **options)
    return np.transpose([*drive(predictor, recording, range(len(recording)))])


def by_pass(values, recording):
    passes = recording.new_pass.cumsum() - 1
    return np.bincount(passes, values) / np.bincount(passes)


def cold(recordings, models, plot):
    figures, curves = [], []
    for recording, model in zip(recordings, models, strict=True):
        blank = freshbeam.blank(recording.codebook, "gps", model.spec.slot)
        losses = np.mean([play(blank, recording, probes=2, seed=s)[0] for s in SEEDS], 0)
        trained = score(model, recording, "test", link=True, probes=2)
        (climbing,) = freshbeam.evaluate(
            model, recording, "off", probes=3, search="climb", on="all"
        )
        late, others = losses[recording.rows("test")], (trained, climbing)
        figures.append([late.mean(), losses.mean(), *(each["power_loss_db"] for each in others)])
        curves.append(by_pass(losses, recording)[:SHOWN])
    header("two probes", *NAMES, "mean")
    names = ("from nothing, test", "from nothing, all", "trained, test", "hill climbing, all")
    for name, values in zip(names, np.transpose(figures), strict=True):
        site_row(name, values)
    if plot:
        figure = Figure((7, 3.2), layout="constrained")
        axes = figure.subplots()
        for name, curve in zip(NAMES, curves, strict=True):
            axes.plot(range(1, len(curve) + 1), curve, ".-", linewidth=1, label=name)
        axes.set(xlabel="pass since the cold start", ylabel="mean power loss, dB", ylim=0)
        axes.legend(frameon=False)
        figure.savefig(plot, dpi=110)


def turned(recordings, models, _):
    """The array is turned when the first pass after the training begins."""
    figures = []
    for recording, model in zip(recordings, models, strict=True):
        starts = np.flatnonzero(recording.new_pass)
        before = int(np.searchsorted(starts, recording.rows("validation")[0]))
        # The passes after the training are driven again and again, so that every site has enough.
        later = np.resize(np.arange(before, len(starts)), 20)
        ends = np.append(starts[1:], len(recording))
        rows = np.concatenate([np.arange(starts[n], ends[n]) for n in later])
        passes = np.repeat(np.arange(20), (ends - starts)[later])
        power, fixes = recording.power[rows], recording.observations["gps"][rows]
        same, other = (
            replace(
                freshbeam.Recording.from_arrays(power=each, gps=fixes, passes=passes),
                codebook=recording.codebook,
            )
            for each in (power, np.roll(power, TURN, 1))
        )
        runs = []
        for seed in SEEDS:
            unturned = play(model, same, probes=1, seed=seed)[0]
            deaf, stale = play(model, other, probes=1, seed=seed)
            learnt = play(model, other, probes=1, seed=seed, learn=True)[0]
            flagged = passes[stale.argmax()] if stale.any() else np.inf
            runs.append([flagged, *(x[passes >= 10].mean() for x in (unturned, deaf, learnt))])
        figures.append(np.mean(runs, 0))
    header("one probe", *NAMES)
    row("passes until flagged", [f"{each[0]:.1f}" for each in figures])
    names = ("passes 11 to 20, not turned", "turned", "turned, learning")
    for name, values in zip(names, np.transpose(figures)[1:], strict=True):
        row(name, values)


def unchanged(recordings, models, _):
    header("one probe, test slots", *NAMES, "mean")
    for learn in (False, True):
        results = [
            score(model, recording, "test", link=True, probes=1, learn=learn)
            for recording, model in zip(recordings, models, strict=True)
        ]
        for key in ("power_loss_db", "stale"):
            site_row(key + ", learning" * learn, [each[key] for each in results])


def million(recordings, models, _):
    """Scenario 9 again and again. The time is the thread's own, whatever else the machine does."""
    predictor = Predictor(models[-1], 0.1, link=True, probes=1, learn=True)
    slots = drive(predictor, recordings[-1], np.arange(10**6) % len(recordings[-1]))
    header("slots", "resident MB", "loss", "mean ms", "99.9th percentile", "longest")
    for tenth in range(1, 11):
        losses, times = np.empty((2, 10**5))
        for slot in range(10**5):
            began = time.thread_time()
            losses[slot], times[slot] = next(slots)[0], 1e3 * (time.thread_time() - began)
        resident = int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) // 1024
        spread = times.mean(), np.percentile(times, 99.9), times.max()
        row(f"{tenth * 10**5:,}", [str(resident), losses.mean(), *spread])


if __name__ == "__main__":
    sections = {f.__name__: f for f in (cold, turned, unchanged, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deepsense", type=Path)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    logging.getLogger("freshbeam").setLevel(logging.ERROR)
    sites = [scenario(arguments.deepsense, number) for number in SITES]
    trained = [freshbeam.train(recording, sensor="gps") for recording in sites]
    for section in arguments.only:
        sections[section](sites, trained, arguments.plot)
