"""The statistics behind the two rewards and their TD errors, kept the same on all ranks."""

from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from ..datamodules.steps import Batch
from .base import data_of


class RewardStatistics(Callback):
    """Updates the agent's `reward`, `td_scale` and `lifelong` after each update, and its `episodic` after a round."""

    def on_train_batch_end(self, trainer: Trainer, agent: Any, outputs: Any, batch: Batch, _: int) -> None:
        ranks, update = data_of(trainer).ranks, outputs["update"]
        own = torch.cat([update.reward_statistics, update.td_mean_square.flatten()])  # so that ranks exchange once
        rows = own.new_zeros(ranks.count, len(own))
        rows[ranks.index] = own
        of_rewards, of_errors = ranks.sum(rows).tensor_split([len(update.reward_statistics)], dim=1)
        agent.reward.update(of_rewards)
        agent.td_scale.update(of_errors.mean(0).float().view_as(update.td_mean_square))
        if agent.lifelong:
            agent.lifelong.update(batch.steps.observation, lambda values: ranks.sum(values) / ranks.count)

    @torch.no_grad()
    def on_train_epoch_end(self, trainer: Trainer, agent: Any) -> None:
        rounds = data_of(trainer).rounds
        if agent.episodic and rounds.latest_steps:
            for name, total in agent.episodic.named_buffers():
                copies: list[Any] = [collector.actor.policy.episodic for collector in rounds.collectors]
                added = torch.stack([copy.get_buffer(name).to(total.device) - total for copy in copies])
                total += rounds.ranks.sum(added.sum(0, dtype=total.dtype))
            agent.episodic.decay(rounds.latest_steps)
