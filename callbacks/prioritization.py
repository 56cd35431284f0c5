"""Replay priorities, from the TD errors of each update."""

import math
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from ..datamodules.batch import Batch
from ..datamodules.errors import RunError
from ..datamodules.protocols import Experience
from .base import StreamCallback, Update, experience


class Prioritization(StreamCallback):
    """On a GPU the errors are read after the next batch is sampled, so that the two overlap.

    This is where each update's results first reach the host, so a loss that is not finite stops here.
    """

    def __init__(self) -> None:
        self._pending: list[Tensor] = []
        self._copied: torch.cuda.Event | None = None

    def on_update_end(self, trainer: Trainer, batch: Batch, update: Update) -> None:
        self._pending = [each.to("cpu", non_blocking=True) for each in (update.loss, batch.key, update.errors)]
        if update.errors.is_cuda:
            self._copied = torch.cuda.Event(blocking=True)
            self._copied.record()
        else:
            self._apply(trainer)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        self._apply(trainer)

    def on_block_end(self, trainer: Trainer, data: Experience) -> None:
        self._apply(trainer)

    def _apply(self, trainer: Trainer) -> None:
        if not self._pending:
            return
        if self._copied is not None:
            self._copied.synchronize()
        (loss, keys, errors), self._pending = self._pending, []
        if not math.isfinite(loss):
            raise RunError(f"the loss is {float(loss)} at update {trainer.global_step}")
        experience(trainer).update_priorities(keys.numpy(), errors.numpy())
