"""Training, evaluation and studies beside plain PyTorch, on the same threads."""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from fractions import Fraction
from multiprocessing import get_context

import plain
import torch

import freshbeam
from freshbeam import process

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PAPER = {"recipe": "paper", "beams": 32, "patience": 100}
# Work, encoder, budget, whether taught, and the epochs that freshbeam's set-up is spread over.
EPOCHS = (
    ("compact, budget 0.1", "compact", 0.1, False, 20),
    ("compact, full sensing", "compact", 1, False, 4),
    ("distillation from ResNet18, budget 0.1", "compact", 0.1, True, 20),
    ("ResNet18, budget 0.1", "resnet18", 0.1, False, 4),
    ("ResNet18, full sensing", "resnet18", 1, False, 1),
)


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def _slots(recording, sensor, budget, window=1):
    parts = ("train", "validation")
    return [plain.Slots(recording, sensor, recording.rows(part), budget, window) for part in parts]


def epochs(recording):
    recording = recording.with_beams(32)
    # Both sides load their libraries and find the files in memory; freshbeam fills its cache.
    freshbeam.train(recording, encoder="compact", budget=1, epochs=1, **PAPER)
    teacher = freshbeam.train(recording, fusion="none", epochs=1, **PAPER)
    slots = _slots(recording, "camera", 0.1)
    trials = {
        workers: seconds(plain.train, plain.Model("compact"), *slots, 1, None, workers, DEVICE)
        for workers in {0, 1, torch.get_num_threads()}
    }
    workers = min(trials, key=trials.get)
    rows = []
    # A second process, since the allocator that the command tunes cannot be set back.
    with ProcessPoolExecutor(1, get_context("spawn"), process.claim) as command:
        command.submit(_epoch, recording, teacher, "resnet18", 0.1, False, 1).result()
        for name, *work in EPOCHS:
            encoder, budget, taught, _ = work
            teaching = plain.Model("resnet18", fusion="none") if taught else None
            arguments = (plain.Model(encoder), *_slots(recording, "camera", budget), 1, teaching)
            theirs = seconds(plain.train, *arguments, workers, DEVICE)
            ours = _epoch(recording, teacher, *work)
            own = command.submit(_epoch, recording, teacher, *work).result()
            rows.append((name, theirs, ours, own))
    print(f"\n| seconds per epoch | plain, {workers} loader workers | in Python | in the command |")
    print("| --- " * 4 + "|")
    for name, theirs, *ours in rows:
        cells = " | ".join(f"{each:.2f} ({theirs / each:.1f}×)" for each in ours)
        print(f"| {name} | {theirs:.1f} | {cells} |", flush=True)


def _epoch(recording, teacher, encoder, budget, taught, count):
    options = {"encoder": encoder, "budget": budget, "teacher": teacher if taught else None}
    return seconds(freshbeam.train, recording, epochs=count, **options, **PAPER) / count


def whole_trainings(recording):
    recording = recording.with_beams(32)
    student = {"recipe": "paper", "encoder": "compact"}
    model = freshbeam.train(recording, epochs=1, budget=1, **student)
    freshbeam.evaluate(model, recording, 1)
    one = min(seconds(freshbeam.evaluate, model, recording, 1) for _ in range(3))
    budgets = [Fraction(tenths, 10) for tenths in range(1, 11)]
    ten = min(seconds(freshbeam.evaluate, model, recording, budgets) for _ in range(3))
    test = plain.Slots(recording, "camera", recording.rows("test"), 1)
    theirs = seconds(plain.evaluate, plain.Model("compact").to(DEVICE), test, 1, DEVICE)
    print(f"\nEvaluation at full sensing: {one:.2f} s, {theirs / one:.1f}× plain.", end=" ")
    print(f"At ten budgets: {ten / one:.2f} times that.")
    anytime = seconds(freshbeam.train, recording)
    full = seconds(freshbeam.train, recording, budget=1, **student)
    print(f"Whole trainings: anytime {anytime:.0f} s; the student at full sensing {full:.0f} s.")


def study(recording, work, count=15):
    recording = recording.with_beams(32)
    options = {"sensor": "gps", "runs": 1, "budget": [0.1, 0.5], "epochs": count, "patience": 100}
    one, every, again = (
        seconds(freshbeam.study, "paper", recording, work / out, jobs=jobs, **options)
        for out, jobs in (("one", 1), ("every", None), ("every", None))
    )
    points = freshbeam.study("paper", recording, work / "one", only="plan", **options).points
    fits = {f.key: f for p in points for f in (p.score.fit, p.score.fit.teacher) if f}
    began = time.perf_counter()
    for fit in fits.values():
        settings = replace(fit.settings, budget=1) if fit.settings.full_sampling else fit.settings
        model = plain.Model(settings.encoder, "gps", settings.fusion, settings.window)
        teacher = fit.teacher and plain.Model("mlp", "gps", "none")
        slots = _slots(recording, "gps", float(Fraction(settings.budget)), settings.window)
        plain.train(model, *slots, count, teacher)
    theirs = time.perf_counter() - began
    print(
        f"\nThe paper study on GPS, {len(fits)} fits of {count} epochs: plain {theirs:.0f} s;",
        end=" ",
    )
    print(f"freshbeam {every:.0f} s with its report ({theirs / every:.1f}×).", end=" ")
    print(f"One job takes {one / every:.2f} times as long; the finished study {again:.1f} s.")
