"""The statistics that normalise the intrinsic reward, kept the same on all ranks."""

from collections.abc import Callable

from lightning.pytorch import Trainer
from torch import Tensor

from ..datamodules.batch import Batch
from .base import StreamCallback, Update


class RewardStatistics(StreamCallback):
    def __init__(self, update_normalizer: Callable[[Tensor], None]) -> None:
        self._update_normalizer = update_normalizer

    def on_update_end(self, trainer: Trainer, batch: Batch, update: Update) -> None:
        self._update_normalizer(trainer.strategy.reduce(update.uncertainty_moments.clone(), reduce_op="sum"))
