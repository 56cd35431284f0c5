"""The training curves: episodes, the learner's diagnostics, replay, speed and the machine."""

import time

import psutil
import torch
from lightning.pytorch import LightningModule, Trainer

from ..datamodules.batch import Batch
from ..datamodules.errors import given, require_within
from ..datamodules.protocols import Experience
from .base import Every, StreamCallback, Update, experience, log_metrics, sum_over_ranks
from .episode_metrics import new_episode_metrics

DEFAULT_POINTS = 200


class Reporting(StreamCallback):
    """Logs averages over all ranks since the point before.

    Args:
        every: Environment steps between points. By default a 200th of the budget, from 1,000 to 100,000.
    """

    def __init__(self, every: int | None = None) -> None:
        require_within(1, **given(every=every))
        self._every = every

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = experience(trainer)
        self._schedule = Every(self._every or min(max(data.steps // DEFAULT_POINTS, 1000), 100_000), data.env_steps)
        self._begin_interval(trainer)

    def on_update_end(self, trainer: Trainer, batch: Batch, update: Update) -> None:
        self._names = list(update.diagnostics)
        self._diagnostics.append(torch.stack(list(update.diagnostics.values())))

    def on_block_end(self, trainer: Trainer, data: Experience) -> None:
        if data.latest_episodes:
            self._episodes.update(data.latest_episodes)
        # The point that falls on the budget waits for the updates that are still due.
        if self._schedule.is_due(data.env_steps) and data.env_steps < data.steps:
            self._report(trainer, data)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if experience(trainer).env_steps > self._start_steps:
            self._report(trainer, experience(trainer))

    def _report(self, trainer: Trainer, data: Experience) -> None:
        metrics = {f"train/{name}": value for name, value in self._episodes.overall().items()}
        metrics |= self._episodes.by_arm()
        metrics |= {f"exploration/{name}": value for name, value in data.discoveries().items()}
        if self._diagnostics:
            means = sum_over_ranks(trainer, *(torch.stack(self._diagnostics).mean(0) / trainer.world_size).tolist())
            metrics |= dict(zip(self._names, means, strict=True))
        replay_steps, replay_bytes = sum_over_ranks(trainer, *data.replay_size)
        metrics |= {
            "train/updates": trainer.global_step,
            "replay/steps": replay_steps,
            "replay/bytes_per_step": replay_bytes / replay_steps,
            "speed/steps_per_second": (data.env_steps - self._start_steps) / (time.monotonic() - self._start_time),
        }
        log_metrics(trainer, metrics | _system_metrics(trainer.strategy.root_device))
        self._begin_interval(trainer)

    def _begin_interval(self, trainer: Trainer) -> None:
        self._episodes = new_episode_metrics(trainer.lightning_module)
        self._diagnostics: list[torch.Tensor] = []
        self._start_steps, self._start_time = experience(trainer).env_steps, time.monotonic()


def _system_metrics(device: torch.device) -> dict[str, float]:
    """Under the names of MLflow's own monitor, which would lose its points when a server is away."""
    metrics = {
        "system/cpu_utilization_percentage": psutil.cpu_percent(),
        "system/system_memory_usage_megabytes": psutil.virtual_memory().used / 1e6,
    }
    if device.type == "cuda":
        metrics[f"system/gpu_{device.index}_memory_usage_megabytes"] = torch.cuda.memory_reserved(device) / 1e6
    return metrics
