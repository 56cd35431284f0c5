"""A progress bar in environment steps."""

import sys

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from ..datamodules.protocols import Experience
from .base import StreamCallback, experience

SHOWN_METRICS = {"train/return_mean": "return", "eval/return_mean": "eval", "eval/success_rate": "success"}
SECONDS_BETWEEN_LOG_LINES = 30


class StepProgress(StreamCallback, ProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self._is_enabled = True

    def disable(self) -> None:
        self._is_enabled = False

    def enable(self) -> None:
        self._is_enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = experience(trainer)
        self._bar = tqdm(
            desc="Training",
            total=data.steps,
            initial=min(data.env_steps, data.steps),
            unit="step",
            unit_scale=True,
            dynamic_ncols=True,
            miniters=1,
            mininterval=0.5 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES,
            disable=not self._is_enabled,
        )

    def on_block_end(self, trainer: Trainer, data: Experience) -> None:
        metrics = trainer.callback_metrics
        shown = {label: f"{metrics[name]:.4g}" for name, label in SHOWN_METRICS.items() if name in metrics}
        self._bar.set_postfix(shown, refresh=False)
        self._bar.update(min(data.env_steps, data.steps) - self._bar.n)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()
