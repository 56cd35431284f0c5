"""The statistics that normalise the two rewards, kept the same on all ranks."""

from collections.abc import Callable
from functools import partial

from lightning.pytorch import Trainer
from torch import Tensor

from ..datamodules.batch import Batch
from .base import StreamCallback, Update


class RewardStatistics(StreamCallback):
    def __init__(
        self,
        *,
        update_normalizer: Callable[[Tensor], None],
        update_scale: Callable[[Tensor], None] | None,
        update_lifelong: Callable[[Tensor, Callable[[Tensor], Tensor]], None] | None,
    ) -> None:
        self._update_normalizer = update_normalizer
        self._update_scale = update_scale
        self._update_lifelong = update_lifelong

    def on_update_end(self, trainer: Trainer, batch: Batch, update: Update) -> None:
        self._update_normalizer(trainer.strategy.reduce(update.uncertainty_moments.clone(), reduce_op="sum"))
        if self._update_scale:
            self._update_scale(trainer.strategy.reduce(batch.reward.abs().amax(), reduce_op="max"))
        if self._update_lifelong:
            self._update_lifelong(batch.observation, partial(trainer.strategy.reduce, reduce_op="mean"))
