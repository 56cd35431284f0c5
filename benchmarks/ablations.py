"""The default agent without one part, and all else equal. Runs name them as `--model.lifelong ablations.Name`."""

import torch

from explore57.modules.curiosity import Dimensions, LifelongNovelty, OptimisticByol, Rollout, Surprise


class WithoutBonus(LifelongNovelty):
    """The world model trains as ever, and shapes the encoder, but adds nothing to the reward or to the values."""

    def __init__(self, dimensions: Dimensions) -> None:
        super().__init__()
        self.world_model = OptimisticByol(dimensions)

    def forward(self, rollout: Rollout) -> Surprise:
        surprise = self.world_model(rollout)
        return Surprise(surprise.loss, torch.zeros_like(surprise.uncertainty))
