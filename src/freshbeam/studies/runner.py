"""Handing jobs to workers, in order, until each is done or has failed."""

import logging
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait

from freshbeam import progress
from freshbeam.studies.job import Job
from freshbeam.studies.workers import Cluster, Local

log = logging.getLogger(__name__)

ATTEMPTS = 3  # for a job whose worker dies


def run_jobs(jobs: list[Job], workers: Local | Cluster) -> dict[str, str]:
    """Returns why each failed job failed, by its name."""
    waiting = list(jobs)
    unfinished = {job.key for job in jobs}
    running: dict[Future, tuple[Job, int]] = {}
    seats = list(range(workers.seats))
    deaths: Counter[str] = Counter()
    failed: set[str] = set()
    failures = {}
    with progress.bar("Fitting", len(jobs)) as advance:
        while unfinished:
            while seats and (job := next((j for j in waiting if not j.after & unfinished), None)):
                try:
                    future = workers.submit(job, seats[0])
                    running[future] = (job, seats.pop(0))
                    waiting.remove(job)
                except BrokenExecutor:  # it died while idle
                    workers.replace(seats[0])
            # On Windows, a wait without a timeout ignores Ctrl-C.
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                job, seat = running.pop(future)
                seats.append(seat)
                if future.exception():
                    workers.replace(seat)
                    deaths[job.key] += 1
                    if deaths[job.key] < ATTEMPTS:
                        log.warning("A worker died during %s. Trying again.", job.name)
                        waiting.insert(0, job)
                        continue
                    failure = f"Its worker died {ATTEMPTS} times: {future.exception()}"
                else:
                    failure = future.result()
                if failure:
                    failed.add(job.key)
                    failures[job.name] = "Its teacher failed." if job.after & failed else failure
                    log.error("Failed: %s. %s", job.name, failures[job.name])
                unfinished.remove(job.key)
                advance(job.name)
    return failures
