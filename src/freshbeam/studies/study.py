"""Planning, running and reporting a study."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any, Literal

from freshbeam import __version__, files, progress
from freshbeam.conventions import PathLike
from freshbeam.data.columns import Columns
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError, unknown
from freshbeam.models.model import Model
from freshbeam.studies import format1
from freshbeam.studies.definition import read_study
from freshbeam.studies.folder import Folder, Scores
from freshbeam.studies.job import PARTS, Job, pending_jobs
from freshbeam.studies.plan import Planner, Point
from freshbeam.studies.report import write_report
from freshbeam.studies.results import StudyResults
from freshbeam.studies.runner import run_jobs
from freshbeam.studies.sites import sites_of
from freshbeam.studies.workers import Cluster, Local
from freshbeam.training.train import load_each

log = logging.getLogger(__name__)

STEPS = ("plan", "fit", "report")


def study(
    name: PathLike | Mapping[str, Any],
    data: PathLike | Recording | Sequence[PathLike | Recording],
    out: PathLike,
    *,
    runs: int | None = None,
    budget: Any = None,
    on: str = "test",
    folds: int | None = None,
    init: PathLike | Model | None = None,
    one_teacher: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    device: str | None = None,
    columns: Columns = None,
    only: Literal["plan", "fit", "report"] | None = None,
    **settings: Any,
) -> StudyResults:
    """Do the fits that `out` lacks, and write its report. `settings` replace the defaults.

    `name` is a shipped study, a TOML file, or a dictionary of such a file's content. Each recording
    gets models of its own. With `one_teacher`, the first run's teachers serve all runs. `only`
    does one step: "plan", "fit" or "report".
    """
    if progress.quiet:
        raise UserError(
            "A worker loaded your parts, and their file started a study. Put that call under "
            "`if __name__ == '__main__':`."
        )
    overrides = {key: value for key, value in settings.items() if value is not None}
    if on not in PARTS:
        raise unknown("part of a recording", on, PARTS)
    if only not in (None, *STEPS):
        raise unknown("step of a study", str(only), STEPS)
    if jobs is not None and jobs < 1:
        raise UserError(f"jobs (--jobs) is {jobs}. Give 1 or more.")
    folder = Folder(Path(out).resolve())
    if only == "report" and not folder.marker.exists():
        raise UserError(f"{out} holds no study to report. Run the study first.")
    version = folder.version() if only == "report" else __version__
    definition = read_study(name, version)
    for key in overrides.keys() - (known := format1.setting_names(version)):
        raise unknown("setting", key, known)
    recordings, start = load_each(data, columns), None if init is None else Model.load(init)
    inputs = [*recordings, start, None if isinstance(name, Mapping) else name]
    for output in ("results.csv", "report.html"):  # `Folder` sees to it that they are a study's
        files.check_output(Path(out) / output, True, inputs)
    sites = sites_of(recordings, folds)
    made_by = folder.version()
    checksum = format1.checksum(version, start) if start else None
    planner = Planner(sites, overrides, checksum, one_teacher, version)
    points = planner.points(definition, budget, runs)
    sensors = {str(point.score.fit.settings.sensor) for point in points}
    log.info("Sensor: %s.", " and ".join(sorted(sensors)))
    fitting, failures = only in (None, "fit"), {}
    if fitting:
        folder.claim()
        if start and checksum:
            start.save(folder.model(checksum))  # where every worker finds it
    with folder.locked("fitting") if fitting else nullcontext():
        keys = {point.score.key for point in points}
        scores = folder.read_scores(keys)
        pending = pending_jobs(points, scores, folder, sites)
        remote = ray and pending and fitting
        with closing(Cluster(str(ray), jobs, device) if remote else Local(jobs, device)) as workers:
            plan = _describe(points, pending, scores, workers.seats)
            if fitting:
                log.info(plan)
                workers.share(sites, folder, planner.parts)
                failures = run_jobs(pending, workers)
                scores |= folder.read_scores(keys - scores.keys())
    results = StudyResults(definition, folder, points, scores, on, plan, failures)
    if only == "report" and results.missing == len(points):
        raise UserError(
            f"{out} has no result of this study yet. Give the options that it ran with."
        )
    if only == "report" and made_by != __version__ and len(results.table) < folder.reported():
        raise UserError(
            f"freshbeam {made_by} made {out}, and this version finds only some of its results. "
            "Its report and results.csv are there, and were left as they are."
        )
    if only in (None, "report"):
        write_report(results, recordings)
    return results


def _describe(points: list[Point], pending: list[Job], scores: Scores, seats: int) -> str:
    fits = [point.score.fit for point in points]
    trainings = {fit.training for each in fits for fit in (each, each.teacher) if fit}
    left = [job for job in pending if job.cost]
    done = f"{len(trainings)} fits, {len(trainings) - len(left)} done, {len(left)} to do"
    if not pending:
        return f"{done}."
    paces = [score["pace"] for score in scores.values() if score["pace"]]
    seconds = sum(job.cost + 0.2 * len(job.scores) for job in pending) / min(seats, len(pending))
    minutes = max(seconds * statistics.median(paces or [1]) / 60, 1)
    span = f"{minutes:.0f} min" if minutes < 120 else f"{minutes / 60:.0f} h"
    basis = "at the pace of those done" if paces else "a rough guess for CPUs"
    return f"{done}: about {span} with {seats} at a time ({basis})."
