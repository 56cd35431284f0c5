"""The two moments that callbacks act on: after an update, and after a block of environment steps."""

from typing import Any, NamedTuple, cast

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from ..datamodules.batch import Batch
from ..datamodules.protocols import Experience


class Update(NamedTuple):
    """What a training step found. On a GPU, the next step overwrites these tensors."""

    loss: Tensor
    errors: Tensor  # [B] each window's TD error, for its priority
    uncertainty_moments: Tensor  # count, sum and sum of squares
    diagnostics: dict[str, Tensor]  # scalars, by metric name


class StreamCallback(Callback):
    def on_update_end(self, trainer: Trainer, batch: Batch, update: Update) -> None:
        """The optimizer has stepped."""

    def on_block_end(self, trainer: Trainer, data: Experience) -> None:
        """Collectors rest, and all ranks are here with the same step count."""

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch | None, batch_idx: int
    ) -> None:
        if batch is None:
            self.on_block_end(trainer, experience(trainer))
        else:
            self.on_update_end(trainer, batch, outputs["update"])


class Every:
    """Tells when the step count has passed another multiple of `interval`."""

    def __init__(self, interval: int, env_steps: int) -> None:
        self._interval = interval
        self._passed = env_steps // interval

    def is_due(self, env_steps: int) -> bool:
        before, self._passed = self._passed, env_steps // self._interval
        return self._passed > before


def experience(trainer: Trainer) -> Experience:
    return cast(Experience, cast(Any, trainer).datamodule)


def sum_over_ranks(trainer: Trainer, *values: float) -> list[float]:
    if trainer.world_size == 1:
        return list(values)
    local = torch.tensor(values, dtype=torch.float64, device=trainer.strategy.root_device)
    totals: list[float] = trainer.strategy.reduce(local, reduce_op="sum").tolist()
    return totals


def log_metrics(trainer: Trainer, metrics: dict[str, float]) -> None:
    """Hand metrics to the loggers with environment steps as their x-axis, and to other callbacks."""
    trainer.callback_metrics.update({name: torch.tensor(value) for name, value in metrics.items()})
    for logger in trainer.loggers:
        logger.log_metrics(metrics, step=experience(trainer).env_steps)
