"""What the speed benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch

COMMAND = [sys.executable, "-m", "explore57.app"]
SECONDS_PER_PART = 3.0


def seconds_per_call(work: Callable[[], object]) -> float:
    def finish() -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter()

    work()
    start, calls = finish(), 0
    while time.perf_counter() - start < SECONDS_PER_PART:
        work()
        calls += 1
    return (finish() - start) / calls


def time_command(*arguments: str) -> tuple[float, float]:
    """The seconds that `explore57` takes, and its peak memory in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, peak / 1e9


@contextmanager
def scratch_folder() -> Iterator[str]:
    """An empty folder, which also holds the MLflow store."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        yield folder
