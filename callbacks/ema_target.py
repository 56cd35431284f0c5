"""The target network: a moving average of the online one."""

import torch
from lightning.pytorch import Trainer
from torch import nn

from ..datamodules.batch import Batch
from .base import StreamCallback, Update


class EmaTarget(StreamCallback):
    def __init__(self, online: nn.Module, target: nn.Module, rate: float, period: int) -> None:
        self._online: list[torch.Tensor] = list(online.parameters())
        self._target: list[torch.Tensor] = list(target.parameters())
        self._rate = rate
        self._period = period

    @torch.no_grad()
    def on_update_end(self, trainer: Trainer, batch: Batch, update: Update) -> None:
        if trainer.global_step % self._period == 0:
            torch._foreach_lerp_(self._target, self._online, self._rate)
