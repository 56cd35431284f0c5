"""The training curves: episodes, the learner's diagnostics, replay, speed and the machine."""

import time
from typing import Any

import psutil
import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from ..datamodules.envs.crafter import crafter_score
from ..datamodules.envs.rooms import rooms_found
from ..ranges import Count, checked
from .base import data_of, has_passed, log_metrics
from .episode_metrics import EpisodeMetrics

DEFAULT_POINTS = 200


@checked
class Reporting(Callback):
    """Logs averages over all ranks since the point before.

    Args:
        every: Environment steps between points. By default a 200th of the budget, from 1,000 to 100,000.
    """

    def __init__(self, every: Count | None = None) -> None:
        self._every = every

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._begin_interval(trainer)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        self._names = list(outputs["update"].diagnostics)
        self._diagnostics.append(torch.stack(list(outputs["update"].diagnostics.values())))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        if data.rounds.latest_episodes:
            self._episodes.update(data.rounds.latest_episodes)
        every = self._every or min(max(data.settings.steps // DEFAULT_POINTS, 1000), 100_000)
        if trainer.should_stop or has_passed(every, data, self._start_steps):
            self._report(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._report(trainer)

    def _report(self, trainer: Trainer) -> None:
        data = data_of(trainer)
        if data.env_steps == self._start_steps:
            return
        metrics = {f"train/{name}": value for name, value in self._episodes.overall().items()}
        metrics |= self._episodes.by_arm()
        found = data.discoveries.metrics() | crafter_score(data.settings.env, data.discoveries.infos.means())
        found |= rooms_found(data.discoveries.infos)
        metrics |= {f"exploration/{name}": value for name, value in found.items()}
        if self._diagnostics:
            means = data.ranks.sum(torch.stack(self._diagnostics).mean(0) / trainer.world_size).tolist()
            metrics |= dict(zip(self._names, means, strict=True))
        replay_steps, replay_bytes = data.ranks.totals(data.rounds.replay.num_steps, data.rounds.replay.num_bytes)
        metrics |= {
            "train/updates": trainer.global_step,
            "replay/steps": replay_steps,
            "replay/bytes_per_step": replay_bytes / replay_steps,
            "speed/steps_per_second": (data.env_steps - self._start_steps) / (time.monotonic() - self._start_time),
        }
        log_metrics(trainer, metrics | _system_metrics(trainer.strategy.root_device))
        self._begin_interval(trainer)

    def _begin_interval(self, trainer: Trainer) -> None:
        data = data_of(trainer)
        self._episodes = EpisodeMetrics(data)
        self._diagnostics: list[torch.Tensor] = []
        self._start_steps, self._start_time = data.env_steps, time.monotonic()


def _system_metrics(device: torch.device) -> dict[str, float]:
    """Under the names of MLflow's own monitor, which would lose its points when a server is away."""
    metrics = {
        "system/cpu_utilization_percentage": psutil.cpu_percent(),
        "system/system_memory_usage_megabytes": psutil.virtual_memory().used / 1e6,
    }
    if device.type == "cuda":
        metrics[f"system/gpu_{device.index}_memory_usage_megabytes"] = torch.cuda.memory_reserved(device) / 1e6
    return metrics
