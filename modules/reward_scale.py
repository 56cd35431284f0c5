"""The unit of the environment's rewards."""

import torch
from torch import Tensor, nn


class RewardScale(nn.Module):
    """Scales the largest reward so far, taken as 1 at least, up to `size`; and down to it too, if it `shrinks`.

    Only the reward-statistics callback calls `update`.
    """

    largest: Tensor

    def __init__(self, size: float = 1.0, *, shrinks: bool = True) -> None:
        super().__init__()
        self.size = size
        self.shrinks = shrinks
        self.register_buffer("largest", torch.ones(()))

    def update(self, magnitude: Tensor) -> None:
        self.largest.clamp_(min=magnitude)

    def forward(self, reward: Tensor) -> Tensor:
        largest = self.largest.clamp(min=reward.abs().amax())
        return self.size * reward / (largest if self.shrinks else largest.clamp(max=self.size))
