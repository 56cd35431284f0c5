"""Replay priorities, from the TD errors of each update."""

from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from ..datamodules.steps import Batch
from ..errors import RunError
from .base import data_of


class Prioritization(Callback):
    """This is where an update's results first reach the host, so a loss that is not finite stops here."""

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, _: int
    ) -> None:
        update = outputs["update"]
        if update.loss.is_cuda:  # sleep while it runs, and leave the core to the emulator
            torch.cuda.current_stream().record_event(torch.cuda.Event(blocking=True)).synchronize()
        if not update.loss.isfinite():
            raise RunError(f"the loss is {float(update.loss)} at update {trainer.global_step}")
        data_of(trainer).rounds.replay.update_priorities(batch.key.cpu().numpy(), update.td_errors.cpu().numpy())
