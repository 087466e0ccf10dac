"""One training and the scoring of its models: what a worker does, here or on a cluster."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from freshbeam import progress
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.evaluation.evaluate import describe
from freshbeam.evaluation.replay import replay
from freshbeam.models.model import Model
from freshbeam.registry import load_plugin
from freshbeam.sensing.budget import Budget
from freshbeam.studies.folder import Folder
from freshbeam.studies.plan import Fit, Point, Score
from freshbeam.training import train

PARTS = ("test", "validation", "all")
CHECKPOINT_SECONDS = 30
SMALL = 300_000  # parameters


@dataclass
class Job:
    key: str
    fits: dict[str, Fit] = field(default_factory=dict)
    scores: dict[str, Score] = field(default_factory=dict)
    teaches: bool = False
    after: set[str] = field(default_factory=set)  # the jobs that train its teachers
    name: str = ""
    run: int = 0
    cost: float = 0  # a rough guess of its seconds


def pending_jobs(points: list[Point], folder: Folder, recording: Recording) -> list[Job]:
    """The work that is left, run by run, with teachers first."""
    jobs: dict[str, Job] = {}

    def need(fit: Fit, name: str, run: int) -> Job:
        job = jobs.setdefault(fit.training, Job(fit.training, name=name, run=run))
        job.fits[fit.key] = fit
        if not folder.model(fit.key).exists():
            job.cost = max(job.cost, _cost(fit, recording))
            if fit.teacher and not folder.model(fit.teacher.key).exists():
                teaching = need(fit.teacher, f"the teacher of {name}", run)
                teaching.teaches = True
                job.after.add(teaching.key)
        return job

    for point in points:
        if folder.read_score(point.score.key) is None:
            name = f"{point.variant} at {point.budget}, run {point.run}"
            need(point.score.fit, name, point.run).scores[point.score.key] = point.score
    return sorted(jobs.values(), key=lambda job: (job.run, not job.teaches, -job.cost))


def _cost(fit: Fit, recording: Recording) -> float:
    """Seconds on one core, to within a factor of a few."""
    settings, camera = fit.settings, "camera" in fit.settings.sensors
    large = camera and settings.encoder not in ("compact", "spot")
    if settings.budget is None:
        return 1 + (settings.epochs or 24) * (15 if large else 1.0 * camera)
    (budget,) = Budget.parse(settings.budget).shares(settings.sensors)
    share = 1 if settings.full_sampling else float(budget)
    frame = (0.04 if large else 0.002 * camera) * ((settings.frame_size or 224) / 224) ** 2
    return min(settings.epochs or 1, 30) * len(recording) / 2 * (share * frame + 2e-5)


def run_job(
    job: Job, recording: Recording, folder: Folder, plugins: dict[Path, bytes], device: str | None
) -> str | None:
    """Do the job and store its results. Returns why it failed, if it did."""
    # Always one thread: sums then run in one order, whatever the count of jobs or machines.
    import torch

    torch.set_num_threads(1)
    progress.quiet = True
    if not folder.marker.exists():
        return f"A worker cannot see {folder.path}. Put it on a file system that all nodes share."
    try:
        for plugin, source in plugins.items():
            if plugin.read_bytes() != source:
                return f"{plugin} was edited during the study. Run the command again."
            load_plugin(plugin)
        _work(job, recording, folder, device)
    except Exception as error:
        return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return None


def _stored(folder: Folder, fit: Fit) -> Model:
    try:
        return Model.load(folder.model(fit.key))
    except UserError:
        folder.model(fit.key).unlink(missing_ok=True)  # so that the next command trains it again
        raise


def _work(job: Job, recording: Recording, folder: Folder, device: str | None) -> None:
    started = time.monotonic()
    new = [fit for fit in job.fits.values() if not folder.model(fit.key).exists()]
    for fit in job.fits.values():
        if fit not in new:
            _score(job, fit, _stored(folder, fit), recording, folder, device, None)
    if not new:
        return
    teacher = _stored(folder, new[0].teacher) if new[0].teacher else None
    init = Model.load(new[0].init) if new[0].init else None
    targets, resume = [fit.settings for fit in new], folder.model(job.key)
    with train.fit(
        [recording], targets, teacher, init, device, resume, CHECKPOINT_SECONDS
    ) as models:
        pace = (time.monotonic() - started) / max(job.cost, 1e-3)
        for fit, model in zip(new, models, strict=True):
            # Large models that use age would fill a disk, and the paper never teaches with them.
            reusable = fit.settings.fusion in (None, "none") or model.parameters["total"] < SMALL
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
    for how in dict.fromkeys(score.how for score in scores):
        these = [score for score in scores if score.how == how]
        outcomes = replay(
            model, recording, [score.budget for score in these], how, parts["all"], device
        )
        for score, outcome in zip(these, outcomes, strict=True):
            results = {
                on: describe(model, recording, outcome.within(r), how) for on, r in parts.items()
            }
            folder.write_score(score.key, results | {"parameters": model.parameters, "pace": pace})
