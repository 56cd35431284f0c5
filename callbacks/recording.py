"""Videos and maps during training, made from checkpoints by another process."""

import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from lightning.pytorch import Callback, LightningModule, Trainer

from ..ranges import CountOrZero, Positive, checked

LOWEST_PRIORITY = 19
log = logging.getLogger(__name__)


@checked
class Recording(Callback):
    """Films the best arm into the run's media folder, from which MLflow takes it.

    Args:
        seconds: The time until the first video. Each later one waits twice as long, and the last follows the run's end.
        max_steps: The most steps in a video. 0 turns them off.
    """

    def __init__(self, seconds: Positive = 300.0, max_steps: CountOrZero = 1000) -> None:
        self._seconds, self.max_steps = seconds, max_steps
        self._process: subprocess.Popen[bytes] | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._latest = time.monotonic()

    def on_saved(self, run_dir: Path, env: str, video: Path, map_file: Path) -> None:
        is_busy = self._process is not None and self._process.poll() is None
        if self.max_steps and not is_busy and time.monotonic() - self._latest >= self._seconds:
            self._latest, self._seconds = time.monotonic(), 2 * self._seconds
            command = [sys.executable, "-P", "-m", "explore57.app", "play", f"--run_dir={run_dir}", f"--data.env={env}"]
            command += [f"--out={video}", f"--map={map_file}", f"--max_steps={self.max_steps}"]
            command += ["--trainer.accelerator=cpu", "--trainer.plugins=LightningEnvironment"]  # no rank of our job
            with suppress(OSError, psutil.Error):
                self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
                threading.Thread(target=_report_failure, args=(self._process,), daemon=True).start()
                psutil.Process(self._process.pid).nice(LOWEST_PRIORITY)

    def teardown(self, *_: object, **__: object) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    on_exception = teardown


def _report_failure(process: subprocess.Popen[bytes]) -> None:
    errors = process.communicate()[1].decode(errors="replace")
    if 0 < process.returncode < 128:  # and not a signal's
        log.warning("No video: %s", errors.strip().rpartition("\n")[2].removeprefix("explore57: error: "))
