"""Many runs of `fit` at once, each in a process of its own with its share of the machine."""

import json
import multiprocessing
import os
import runpy
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import psutil

from ..datamodules.signals import stop_signals_to_handle
from ..files import replace_text, writing
from .command_line import CommandLine
from .run_directory import RunDirectory


class Job(NamedTuple):
    folder: Path
    arguments: list[str]  # of `fit`

    @property
    def log(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.log")

    @property
    def receipt(self) -> Path:
        """The settings that it finished with, so that a longer budget or an edited config is not skipped."""
        return self.folder / "sweep.json"

    def is_finished(self) -> bool:
        has_receipt = self.receipt.exists() and self.receipt.read_text() == self._settings()
        return has_receipt and RunDirectory(self.folder).read_summary().get("finished", False)

    def write_receipt(self) -> None:
        replace_text(self.receipt, self._settings())

    def _settings(self) -> str:
        return json.dumps(CommandLine(self.arguments).words)


class Share(NamedTuple):
    cores: list[int]
    gpus: list[str]


class Failure(NamedTuple):
    job: Job
    status: int

    @property
    def cause(self) -> str:
        if self.status < 0:
            return f"killed by {signal.Signals(-self.status).name}"
        log = self.job.log.read_text(errors="replace").strip()
        return log[log.rfind("explore57: ") :] if self.status == 2 else log.rpartition("\n")[2]


def run_jobs(jobs: Sequence[Job], at_once: int | None = None) -> list[Failure]:
    """Run those that are not finished. A stop signal saves the running ones, and then ends this process."""
    waiting = [job for job in jobs if not job.is_finished()]
    print(f"{len(jobs)} runs, {len(jobs) - len(waiting)} of them finished already", flush=True)
    for job in waiting:
        with writing(job.folder.parent):
            job.folder.parent.mkdir(parents=True, exist_ok=True)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.fit", "torch._dynamo", "mlflow"])  # seconds for each run otherwise
    free = _shares(at_once, len(waiting)) if waiting else []
    running: dict[BaseProcess, tuple[Job, Share]] = {}
    failures = []
    with _passing_on_signals(running) as received:
        while running or (waiting and not received):
            while waiting and free and not received:
                job, share = waiting.pop(0), free.pop(0)
                started = context.Process(target=_fit, args=(job, share, dict(os.environ)))
                started.start()
                running[started] = job, share
            wait([process.sentinel for process in running])
            for process, status in [(each, each.exitcode) for each in running if each.exitcode is not None]:
                job, share = running.pop(process)
                free.append(share)
                if status == 0:
                    job.write_receipt()
                elif not received:
                    failures.append(Failure(job, status))
                outcome = "done" if status == 0 else "stopped" if received else "failed"
                print(f"{outcome}: {job.folder} ({len(waiting) + len(running)} to go)", flush=True)
    if received:
        print("Run the same command to continue.")
        sys.exit(128 + received[0])
    return failures


@contextmanager
def _passing_on_signals(running: dict[BaseProcess, tuple[Job, Share]]) -> Iterator[list[int]]:
    received = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        for process in running:
            if process.pid and process.is_alive():
                os.kill(process.pid, number)

    replaced = {number: signal.signal(number, pass_on) for number in stop_signals_to_handle()}
    try:
        yield received
    finally:
        for number, handler in replaced.items():
            signal.signal(number, handler)


def _shares(at_once: int | None, jobs: int) -> list[Share]:
    import torch  # takes seconds, which a sweep with nothing left to do is spared

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [visible.split(",")[index] if visible else str(index) for index in range(torch.cuda.device_count())]
    cores = psutil.Process().cpu_affinity() if sys.platform == "linux" else list(range(os.cpu_count() or 1))
    count = min(at_once or len(gpus) or len(cores), jobs)
    return [
        Share(cores[slot % len(cores) :: count], gpus[slot % len(gpus) :: count] if gpus else [])
        for slot in range(count)
    ]


def _fit(job: Job, share: Share, environment: dict[str, str]) -> None:
    os.environ.clear()  # that of the server which forked this process may be older
    os.environ.update(environment, CUDA_VISIBLE_DEVICES=",".join(share.gpus))
    if sys.platform == "linux":
        os.sched_setaffinity(0, share.cores)
    with job.log.open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    sys.argv[1:] = ["fit", *job.arguments, f"--run_dir={job.folder}", "--inherit=false"]
    runpy.run_module(__package__, run_name="__main__", alter_sys=True)  # as Lightning would start further ranks
