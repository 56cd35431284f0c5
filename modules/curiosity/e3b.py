"""Exploration via elliptical episodic bonuses (Henaff et al., 2022)."""

import torch
from torch import Tensor

from ...datamodules.steps import Steps
from ...ranges import Positive, checked
from .episodic import EpisodicDimensions, EpisodicNovelty


@checked
class E3B(EpisodicNovelty):
    """f' C^-1 f over its running mean, where C is `ridge` * I plus the sum of f f' over the episode's earlier steps."""

    sums: Tensor  # of the bonuses, and of the steps that earned them

    def __init__(self, dimensions: EpisodicDimensions, ridge: Positive = 0.1) -> None:
        super().__init__()
        self.size, self.ridge = dimensions.features, ridge
        self.register_buffer("sums", torch.zeros(2, dtype=torch.float64))

    def allocate(self, num_envs: int) -> None:
        self.start = torch.eye(self.size, dtype=torch.float64) / self.ridge
        self.inverse = self.start.repeat(num_envs, 1, 1)

    def forward(self, step: Steps[Tensor], features: Tensor) -> Tensor:
        inverse, f = torch.where(step.first[:, None, None], self.start, self.inverse), features.double()[..., None]
        u = inverse @ f
        self.inverse.copy_(inverse - u @ u.mT / (1 + f.mT @ u))  # Sherman-Morrison
        bonus = (f.mT @ u).flatten() * ~step.first
        self.sums += torch.stack([bonus.sum(), (~step.first).sum()])
        return bonus * self.sums[1] / self.sums[0].clamp(min=1e-12)

    def decay(self, env_steps: int) -> None:
        self.sums *= 0.5 ** (env_steps / 10_000)
