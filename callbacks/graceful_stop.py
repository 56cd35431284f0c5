"""Turning a signal to any rank into an orderly stop of all ranks."""

import signal
from types import FrameType
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from ..datamodules.signals import STOP_SIGNALS
from .base import callbacks_of, data_of


class GracefulStop(Callback):
    """Replaces Lightning's handlers, which exit without saving or leave the other ranks waiting."""

    def __init__(self) -> None:
        self.signal = 0  # the one that all ranks have agreed to stop for
        self._received = 0
        self._replaced: dict[int, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._replaced = {number: signal.signal(number, self._receive) for number in STOP_SIGNALS}

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.poll(trainer)

    def poll(self, trainer: Trainer) -> bool:
        """Whether to stop. All ranks call it together."""
        counts = data_of(trainer).ranks.totals(*(self._received == number for number in STOP_SIGNALS))
        self.signal = next((int(number) for number, count in zip(STOP_SIGNALS, counts, strict=True) if count), 0)
        trainer.should_stop |= bool(self.signal)
        return bool(self.signal)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self._received = number


def is_interrupted(trainer: Trainer) -> bool:
    """For long work inside a callback. All ranks call it together."""
    return any(callback.poll(trainer) for callback in callbacks_of(trainer) if isinstance(callback, GracefulStop))
