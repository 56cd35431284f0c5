"""A progress bar in environment steps."""

import sys
from typing import Never

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from .base import data_of

SHOWN_METRICS = {"train/return_mean": "return", "eval/return_mean": "eval", "eval/success_rate": "success"}
SECONDS_BETWEEN_LOG_LINES = 30


class StepProgress(ProgressBar):
    _is_enabled = True
    _bar: tqdm[Never] = tqdm(disable=True)

    def disable(self) -> None:
        self._is_enabled = False

    def enable(self) -> None:
        self._is_enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        self._bar = tqdm(
            desc="Training",
            total=data.settings.steps,
            initial=min(data.env_steps, data.settings.steps),
            unit="step",
            unit_scale=True,
            dynamic_ncols=True,
            miniters=1,
            mininterval=0.5 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES,
            disable=not self._is_enabled,
        )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data, metrics = data_of(trainer), trainer.callback_metrics
        shown = {label: f"{metrics[name]:.4g}" for name, label in SHOWN_METRICS.items() if name in metrics}
        self._bar.set_postfix(shown, refresh=False)
        self._bar.update(min(data.env_steps, data.settings.steps) - self._bar.n)

    def on_train_end(self, *_: object, **__: object) -> None:
        self._bar.close()

    on_exception = on_train_end
