"""Where jobs run: in processes of this machine, or on a Ray cluster."""

import os
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import torch
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from freshbeam import privacy
from freshbeam.errors import UserError, naming_missing_library
from freshbeam.models.devices import choose_device, why_unusable
from freshbeam.studies.folder import Folder
from freshbeam.studies.job import Job, run_job
from freshbeam.studies.plan import OwnParts
from freshbeam.studies.sites import Site

FITS_PER_GPU = 3  # one small fit leaves a GPU idle between its steps
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def _serve_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # nothing comes, until the system closes the parent's end
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Local:
    """A process per seat, so that one's death takes no other job with it.

    Only workers open a GPU: one in exclusive mode admits a single process.
    """

    def __init__(self, jobs: int | None, device: str | None) -> None:
        self._processes: dict[int, Any] = {}
        self._latest: dict[int, Future] = {}
        self._lifeline = Pipe(duplex=False)
        try:
            self.devices = [str(choose_device(device, self._try))]
        except BaseException:
            self.close()
            raise
        if self.devices == ["cuda"]:
            self.devices = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
        most = cpu_count() if self.devices == ["cpu"] else FITS_PER_GPU * len(self.devices)
        self.seats = jobs or min(cpu_count(), most)

    def _process(self, seat: int) -> Any:
        if seat not in self._processes:
            self._processes[seat] = ProcessPoolExecutor(
                1, initializer=_serve_parent, initargs=self._lifeline[:1], env=ONE_THREAD
            )
        return self._processes[seat]

    def _try(self, device: str) -> str | None:
        return self._process(0).submit(why_unusable, device).result()

    def share(self, sites: list[Site], folder: Folder, parts: OwnParts) -> None:
        self._recordings, self._shared = [site.recording for site in sites], (folder, parts)

    def submit(self, job: Job, seat: int) -> Future:
        device = self.devices[seat % len(self.devices)]
        self._latest[seat] = self._process(seat).submit(
            run_job, job, self._recordings[job.site], *self._shared, device
        )
        return self._latest[seat]

    def replace(self, seat: int) -> None:
        if process := self._processes.pop(seat, None):
            # One that is idle may clean up: a kill would leave its libraries' semaphores behind.
            process.shutdown(kill_workers=seat not in self._latest or not self._latest[seat].done())

    def close(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.replace, list(self._processes)))


class Cluster:
    def __init__(self, address: str, jobs: int | None, device: str | None) -> None:
        if device not in (None, "cpu", "cuda"):
            raise UserError(
                f"Ray gives each fit a GPU of its own choice, so device (--device) cannot be "
                f"{device!r}. Give cuda or cpu, and set CUDA_VISIBLE_DEVICES where Ray is started."
            )
        privacy.opt_out("ray")
        with naming_missing_library():
            import ray
        self.ray, self.device = ray, device
        self.connected_here = not ray.is_initialized()
        try:
            ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level="ERROR")
        except Exception as error:
            raise UserError(
                f"Cannot join a Ray cluster at {address} ({error}). Start one with "
                "`ray start --head`, and give this command the same token."
            ) from None
        resources = ray.cluster_resources()
        gpus = 0 if device == "cpu" else int(resources.get("GPU", 0))
        self.seats = jobs or max(gpus * FITS_PER_GPU or int(resources.get("CPU", 1)), 1)
        share = 0.99 / FITS_PER_GPU if gpus else 0
        self._remote = ray.remote(num_cpus=1, num_gpus=share, max_retries=0)(run_job)
        self._tasks: dict[int, Any] = {}

    def share(self, sites: list[Site], folder: Folder, parts: OwnParts) -> None:
        self._recordings = [self.ray.put(site.recording) for site in sites]
        self._shared = (folder, parts)

    def submit(self, job: Job, seat: int) -> Future:
        self._tasks[seat] = self._remote.remote(
            job, self._recordings[job.site], *self._shared, self.device
        )
        return self._tasks[seat].future()

    def replace(self, seat: int) -> None:
        """Ray starts new workers by itself."""

    def close(self) -> None:
        for task in self._tasks.values():
            self.ray.cancel(task)
        if self.connected_here:
            self.ray.shutdown()
