"""Videos and maps during training, made from checkpoints by another process."""

import logging
import subprocess
import sys
import time
from contextlib import suppress
from typing import cast

import psutil
from lightning.pytorch import LightningModule, Trainer

from ...callbacks.base import StreamCallback
from ...datamodules.errors import InputError, RunError, require_positive, require_within
from ...datamodules.module import IterableDataModule
from ...modules.agent import Agent
from ..run_directory import RunDirectory

LOWEST_PRIORITY = 19
log = logging.getLogger(__name__)


class Recording(StreamCallback):
    """Films the best arm into the run's media folder, from which MLflow takes it.

    Args:
        seconds: Until the first video. Each later one waits twice as long, and the last follows the run's end.
        max_steps: The longest video. 0 turns them off.
    """

    directory: RunDirectory

    def __init__(self, seconds: float = 300.0, max_steps: int = 1000) -> None:
        require_positive(seconds=seconds)
        require_within(0, max_steps=max_steps)
        self._seconds = seconds
        self._max_steps = max_steps
        self._process: subprocess.Popen[bytes] | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._latest = time.monotonic()

    def on_saved(self, env_steps: int) -> None:
        is_busy = self._process is not None and self._process.poll() is None
        if self._max_steps and not is_busy and time.monotonic() - self._latest >= self._seconds:
            self._latest, self._seconds = time.monotonic(), 2 * self._seconds
            video, map_file = self.directory.media_files(env_steps)
            command = [sys.executable, "-m", "explore57.app", "play", f"--run_dir={self.directory.path}"]
            command += [f"--out={video}", f"--map={map_file}", f"--max_steps={self._max_steps}"]
            command += ["--trainer.accelerator=cpu", "--trainer.plugins=LightningEnvironment"]  # no rank of our job
            self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            with suppress(psutil.Error):
                psutil.Process(self._process.pid).nice(LOWEST_PRIORITY)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.teardown(trainer, pl_module, "fit")

    def film_the_end(self, agent: LightningModule, data: IterableDataModule) -> None:
        """In this process, now that there is no training to hold up."""
        from .filming import film  # matplotlib and the codecs take a second to load

        video, map_file = self.directory.media_files(data.env_steps)
        if self._max_steps and not video.exists():
            try:
                files = {"video": video, "map_file": map_file, "visits": self.directory.visits}
                film(cast(Agent, agent), data, data.best_arm, max_steps=self._max_steps, **files)
            except (InputError, RunError) as error:
                log.warning("No video: %s", error)
