"""A small study on a simulated street."""

import logging
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from freshbeam.conventions import to_number
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.evaluation.figures import COLOURS, render
from freshbeam.evaluation.replay import replay
from freshbeam.files import write
from freshbeam.models.model import Model
from freshbeam.simulation.scenario import simulate
from freshbeam.studies import shipped
from freshbeam.studies.folder import Folder
from freshbeam.studies.report import write_report
from freshbeam.studies.results import StudyResults
from freshbeam.studies.study import study

log = logging.getLogger(__name__)

SLOTS = 3300
SHOWN = 300
TRACKED = ("Anytime", "Paper, with age", "Paper, no age")


def demo(out: Path, jobs: int | None = None) -> StudyResults:
    Folder(out).claim()
    if not (out / "data" / "simulated.csv").exists():
        log.info("Simulating a street into %s.", out / "data")
        simulate(out / "data", SLOTS)
    recording = load(out / "data")
    results = study(shipped.path("demo"), recording, out, jobs=jobs)
    if not results.failures:
        picture = _tracks(results, recording)
        write(out / "figures" / "track.png", picture)
        write_report(results, [recording], {"The beam over time, at a budget of 0.1": picture})
    return results


def _tracks(results: StudyResults, recording: Recording) -> bytes:
    figure = Figure(figsize=(9.6, 5), layout="constrained")
    panels = figure.subplots(len(TRACKED), sharex=True, sharey=True)
    rows = recording.rows("all")[-SHOWN:]
    for panel, name, colour in zip(panels, TRACKED, COLOURS, strict=False):
        score = next(p.score for p in results.points if p.variant == name and p.x == 0.1)
        model = Model.load(results.folder.model(score.fit.key))
        matched = recording.matched(model.spec)
        (outcome,) = replay(model, matched, [score.budget], score.how, rows)
        numbers = matched.codebook.numbers
        slots, sensed = to_number(rows), np.flatnonzero(outcome.sensed[:, 0])
        panel.plot(slots, numbers[matched.labels[rows]], color="0.75", lw=4, label="strongest")
        panel.plot(slots, numbers[outcome.served], color=colour, lw=1.2, label="served")
        panel.plot(slots[sensed], np.zeros(len(sensed)), "k|", label="frame")
        panel.set_title(name, loc="left", fontsize=10)
        panel.set_ylabel("beam")
    panels[-1].set_xlabel("slot")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return render(figure, "png")
