"""Environment steps as the x-axis of everything that is logged."""

from collections.abc import Mapping
from functools import partial

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger

from .base import data_of


class StepAxis(Callback):
    """`self.log` and Lightning's monitors hand the loggers a count of batches, and offer no way to choose another."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        def log_metrics(logger: Logger, metrics: Mapping[str, float], step: int | None = None) -> None:
            type(logger).log_metrics(logger, dict(metrics), data_of(trainer).env_steps)

        for logger in trainer.loggers:
            vars(logger)["log_metrics"] = partial(log_metrics, logger)

    def teardown(self, trainer: Trainer, *_: object, **__: object) -> None:
        for logger in trainer.loggers:
            vars(logger).pop("log_metrics", None)

    on_exception = teardown
