"""The unit of the environment's rewards."""

import torch
from torch import Tensor, nn


class RewardScale(nn.Module):
    """Divides by the largest reward so far, if that exceeds 1. Only the reward-statistics callback calls `update`."""

    largest: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("largest", torch.ones(()))

    def update(self, magnitude: Tensor) -> None:
        self.largest.clamp_(min=magnitude)

    def forward(self, reward: Tensor) -> Tensor:
        return reward / self.largest.clamp(min=reward.abs().amax())
