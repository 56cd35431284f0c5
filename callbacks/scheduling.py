"""Learning-rate schedulers that step by the epoch."""

import sys

from lightning.pytorch import Callback, LightningModule, Trainer

from ..errors import require
from .base import data_of


class Scheduling(Callback):
    """Steps them in each round from the first update on, and those that watch for a plateau after each evaluation.

    Lightning would skip the rounds without an update, and count one evaluation against the patience in every round.
    """

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._configs = [
            each for each in trainer.lr_scheduler_configs if (each.interval, each.frequency) == ("epoch", 1)
        ]
        for config in self._configs:
            config.frequency = sys.maxsize  # so that Lightning never steps it

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for config in self._configs:
            if not config.reduce_on_plateau and trainer.global_step and data_of(trainer).rounds.latest_steps:
                pl_module.lr_scheduler_step(config.scheduler, None)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for config in self._configs:
            if config.reduce_on_plateau and trainer.global_step:
                metrics = trainer.callback_metrics
                require(config.monitor in metrics, f"the scheduler's monitor must be one of {', '.join(metrics)}")
                pl_module.lr_scheduler_step(config.scheduler, metrics[str(config.monitor)])
