"""Running a round in each of Lightning's epochs."""

from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Timer

from .base import callbacks_of, data_of


class RoundLoop(Callback):
    """It comes first, so in any other `on_train_epoch_end`, collectors rest and all ranks agree on the clock."""

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data_of(trainer).train_dataloader()  # environments load now, before Lightning takes over the signals

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Or all ranks would draw the same noise, and draw it again after each restart.
        seeds = np.random.SeedSequence([torch.initial_seed(), trainer.global_rank, data_of(trainer).env_steps])
        torch.manual_seed(int(seeds.generate_state(1)[0]))

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data_of(trainer).rounds.begin()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        data_of(trainer).clock.updates_due -= 1

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        rounds = data_of(trainer).rounds
        rounds.finish()
        for callback in callbacks_of(trainer):
            if isinstance(callback, Timer):  # `max_time` is otherwise checked only after an update
                callback.on_train_batch_end(trainer)
        is_at_limit = trainer.global_step == trainer.max_steps or trainer.current_epoch + 1 == trainer.max_epochs
        trainer.should_stop |= rounds.is_finished or is_at_limit
