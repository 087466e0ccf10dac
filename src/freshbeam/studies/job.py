"""One training and the scoring of its models: what a worker does, here or on a cluster."""

import pickle
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from freshbeam import process, progress
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.evaluation.evaluate import describe
from freshbeam.evaluation.metrics import summarise
from freshbeam.evaluation.outcome import Outcome
from freshbeam.evaluation.replay import replay
from freshbeam.evaluation.results import PLOTTED
from freshbeam.models.model import Model
from freshbeam.registry import REGISTRIES, load_plugin
from freshbeam.sensing.budget import Budget
from freshbeam.studies.ceiling import ceiling_without_age
from freshbeam.studies.folder import Folder, Scores
from freshbeam.studies.plan import Fit, OwnParts, Point, Score
from freshbeam.studies.sites import Site
from freshbeam.training import train
from freshbeam.training.recipes import get_recipe

PARTS = ("test", "validation", "all")
CHECKPOINT_SECONDS = 30
SMALL = 300_000  # parameters


@dataclass
class Job:
    key: str
    site: int
    fits: dict[str, Fit] = field(default_factory=dict)
    scores: dict[str, Score] = field(default_factory=dict)
    teaches: bool = False
    after: set[str] = field(default_factory=set)  # the jobs that train its teachers
    name: str = ""
    run: int = 0
    cost: float = 0  # a rough guess of its seconds


def pending_jobs(points: list[Point], done: Scores, folder: Folder, sites: list[Site]) -> list[Job]:
    """The work that is left, run by run, with teachers first."""
    jobs: dict[str, Job] = {}

    def need(fit: Fit, name: str, run: int) -> Job:
        job = jobs.setdefault(fit.training, Job(fit.training, fit.site, name=name, run=run))
        job.fits[fit.key] = fit
        if not folder.model(fit.key).exists():
            job.cost = max(job.cost, _cost(fit, len(sites[fit.site].recording)))
            if fit.teacher and not folder.model(fit.teacher.key).exists():
                teaching = need(fit.teacher, f"the teacher of {name}", run)
                teaching.teaches = True
                job.after.add(teaching.key)
        return job

    for point in points:
        if point.score.key not in done:
            name = f"{point.variant} at {point.budget}, run {point.run}"
            name += f", {point.chosen}" if point.chosen else ""
            name += f", on {point.recording}" if len(sites) > 1 else ""
            name += f", fold {point.fold}" if point.fold else ""
            need(point.score.fit, name, point.run).scores[point.score.key] = point.score
    return sorted(jobs.values(), key=lambda job: (job.run, not job.teaches, -job.cost))


def _cost(fit: Fit, slots: int) -> float:
    """Seconds on one core, to within a factor of a few."""
    given, sensors = fit.given, fit.settings.sensors
    camera, epochs = "camera" in sensors, given.get("epochs", 24)
    large = camera and given.get("encoder") not in ("compact", "spot")
    if "budget" not in given:
        return 1 + epochs * (15 if large else 1.0 * camera)
    share = 1 if given.get("full_sampling") else max(Budget.parse(given["budget"]).shares(sensors))
    frame = (0.04 if large else 0.002 * camera) * (given.get("frame_size", 224) / 224) ** 2
    return min(epochs, 30) * slots / 2 * (float(share) * frame + 2e-5 * given.get("window", 1) ** 2)


def run_job(
    job: Job, recording: Recording, folder: Folder, parts: OwnParts, device: str | None
) -> str | None:
    """Do the job and store its results. Returns why it failed, if it did."""
    # Always one thread: sums then run in one order, whatever the count of jobs or machines.
    import torch

    torch.set_num_threads(1)
    process.claim()
    progress.quiet = True
    if not folder.marker.exists():
        return f"A worker cannot see {folder.path}. Put it on a file system that all nodes share."
    try:
        for plugin, source in parts.files.items():
            if plugin.read_bytes() != source:
                return f"{plugin} was edited during the study. Run the command again."
            load_plugin(plugin)
        get_recipe("paper")  # which loads every registry
        for (kind, name), part in parts.pickles.items():  # made by this command, and never stored
            REGISTRIES[kind][name], REGISTRIES[kind].sources[name] = pickle.loads(part), None
        _work(job, recording, folder, device)
    except Exception as error:
        return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return None


def _stored(folder: Folder, key: str) -> Model:
    try:
        return Model.load(folder.model(key))
    except UserError:
        folder.model(key).unlink(missing_ok=True)  # so that the next command trains it again
        raise


def _work(job: Job, recording: Recording, folder: Folder, device: str | None) -> None:
    started = time.monotonic()
    new = [fit for fit in job.fits.values() if not folder.model(fit.key).exists()]
    for fit in job.fits.values():
        if fit not in new:
            _score(job, fit, _stored(folder, fit.key), recording, folder, device, None)
    if not new:
        return
    teacher = _stored(folder, new[0].teacher.key) if new[0].teacher else None
    init = _stored(folder, new[0].init) if new[0].init else None
    targets, resume = [fit.settings for fit in new], folder.model(job.key)
    with train.fit(
        [recording], targets, teacher, init, device, resume, CHECKPOINT_SECONDS
    ) as models:
        pace = (time.monotonic() - started) / max(job.cost, 1e-3)
        for fit, model in zip(new, models, strict=True):
            # Large models that use age would fill a disk, and the paper never teaches with them.
            ageless = fit.given.get("fusion") in (None, "none")
            reusable = ageless or model.parameters["total"] < SMALL
            if job.teaches or reusable:
                model.save(folder.model(fit.key))
            _score(job, fit, model, recording, folder, device, pace)


def _score(
    job: Job,
    fit: Fit,
    model: Model,
    recording: Recording,
    folder: Folder,
    device: str | None,
    pace: float | None,
) -> None:
    """Score every part of the recording at once, so that another --on needs no new fit."""
    recording = recording.matched(model.spec)
    parts = {on: recording.rows(on, model.split_of(recording)) for on in PARTS}
    scores = [score for score in job.scores.values() if score.fit == fit]
    for how in dict.fromkeys(replace(score.how, ahead=(0,)) for score in scores):
        these = {(s.budget, *s.how.ahead): s for s in scores if replace(s.how, ahead=(0,)) == how}
        budgets, aheads = (list(dict.fromkeys(each)) for each in zip(*these, strict=True))
        played = replace(how, ahead=tuple(aheads))
        for outcome in replay(model, recording, budgets, played, parts["all"], device):
            if score := these.get((outcome.budget, outcome.ahead)):
                results: dict[str, Any] = {"parameters": model.parameters, "pace": pace}
                for on, rows in parts.items():
                    results[on] = _describe(model, recording, outcome.within(rows), score)
                folder.write_score(score.key, results)


def _describe(model: Model, recording: Recording, outcome: Outcome, score: Score) -> dict[str, Any]:
    """`evaluate`'s result, the ceiling without age, and each pass's share for the bootstrap."""
    rows = outcome.rows
    result = describe(model, recording, outcome, score.how, by_age=False)
    result["passes"] = []
    ceiling = ceiling_without_age(recording, rows, outcome.all_sensed, outcome.ahead)
    result["baselines"]["ceiling"] = ceiling
    starts = recording.pass_start[rows]
    for these in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(starts)) + 1):
        its = summarise(recording, rows[these], outcome.ranking[these], outcome.served[these])
        if its["slots"]:
            metrics = {name: its[name] for name in ("slots", *PLOTTED)}
            result["passes"].append({"first": int(rows[these[0]]), **metrics})
    return result
