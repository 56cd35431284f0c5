"""The target network: a moving average of the online one."""

from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from torch import nn


class EmaTarget(Callback):
    def __init__(self, online: nn.Module, target: nn.Module, rate: float, period: int) -> None:
        self._online: list[torch.Tensor] = list(online.parameters())
        self._target: list[torch.Tensor] = list(target.parameters())
        self._rate, self._period = rate, period

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step % self._period == 0:
            torch._foreach_lerp_(self._target, self._online, self._rate)
