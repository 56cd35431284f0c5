"""What the callbacks share."""

from typing import Any, NamedTuple, cast

import torch
from lightning.pytorch import Trainer
from torch import Tensor

from ..datamodules.module import IterableDataModule


class Update(NamedTuple):
    """What a training step found: `outputs["update"]`. On a GPU, the next step overwrites these tensors."""

    loss: Tensor
    td_errors: Tensor  # [B] of each sequence, for its priority
    reward_statistics: Tensor
    td_mean_square: Tensor  # [2, arms]
    diagnostics: dict[str, Tensor]  # scalars, by metric name


def data_of(trainer: Trainer) -> IterableDataModule:
    return cast(IterableDataModule, cast(Any, trainer).datamodule)


def callbacks_of(trainer: Trainer) -> list[Any]:
    return cast(list[Any], cast(Any, trainer).callbacks)


def has_passed(interval: int, data: IterableDataModule, since: int) -> bool:
    """Whether the run has passed a multiple of `interval`. One on the budget waits for the last updates."""
    return since // interval < data.env_steps // interval and data.env_steps < data.settings.steps


def log_metrics(trainer: Trainer, metrics: dict[str, float]) -> None:
    """Hand metrics to the loggers and to other callbacks. `self.log` would round them to float32."""
    trainer.callback_metrics.update({name: torch.tensor(float(value)) for name, value in metrics.items()})
    for logger in trainer.loggers:
        logger.log_metrics(metrics, step=data_of(trainer).env_steps)
