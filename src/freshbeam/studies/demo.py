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
BUDGET = 0.1
VARIANTS = ("Paper, no age", "Paper, with age", "Default", "Default, link")


def demo(
    out: Path, sensor: str = "gps", jobs: int | None = None, device: str | None = None
) -> StudyResults:
    Folder(out).claim()
    data = out / "data" / sensor
    if not (data / "simulated.csv").exists():
        log.info("Simulating a street into %s.", data)
        simulate(data, SLOTS, sensors=sensor)
    recording = load(data)
    results = study(shipped.path("demo"), recording, out, jobs=jobs, device=device, only="fit")
    pictures = {}
    if not results.failures:
        write(out / "figures" / "track.png", picture := _tracks(results, recording))
        pictures[f"The beam over time, at a budget of {BUDGET}"] = picture
    write_report(results, [recording], pictures)
    return results


def findings(results: StudyResults) -> str:
    """What age and the link have done, in words."""
    means = {each["variant"]: each for each in results.means() if each["budget"] == BUDGET}
    no_age, with_age, alone, link = (means[name] for name in VARIANTS)
    loss = "power_loss_db"
    return (
        f"On this simulated street, with an observation in one slot of {1 / BUDGET:.0f}:\n"
        f"  The paper's model finds the best beam in {no_age['top1']:.0%} of the slots, and in "
        f"{with_age['top1']:.0%} when it is told the age.\n"
        f"  It then loses {with_age[loss]:.2f} dB. The default model loses {alone[loss]:.2f} dB, "
        f"and {link[loss]:.2f} dB with the link, the power of the beam in use."
    )


def _tracks(results: StudyResults, recording: Recording) -> bytes:
    figure = Figure(figsize=(9.6, 6), layout="constrained")
    panels = figure.subplots(len(VARIANTS), sharex=True, sharey=True)
    rows = recording.rows("all")[-SHOWN:]
    for panel, name, colour in zip(panels, VARIANTS, COLOURS, strict=False):
        score = next(p.score for p in results.points if p.variant == name and p.x == BUDGET)
        model = Model.load(results.folder.model(score.fit.key))
        matched = recording.matched(model.spec)
        (outcome,) = replay(model, matched, [score.budget], score.how, rows)
        numbers = matched.codebook.numbers
        slots, sensed = to_number(rows), np.flatnonzero(outcome.sensed[:, 0])
        panel.plot(slots, numbers[matched.labels[rows]], color="0.75", lw=4, label="strongest")
        panel.plot(slots, numbers[outcome.served], color=colour, lw=1.2, label="served")
        panel.plot(slots[sensed], np.zeros(len(sensed)), "k|", label="observation")
        panel.set_title(name, loc="left", fontsize=10)
        panel.set_ylabel("beam")
    panels[-1].set_xlabel("slot")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return render(figure, "png")
