"""Episodic novelty for observations that repeat to the byte."""

from collections import OrderedDict

import torch
from torch import Tensor

from ...datamodules.steps import Steps
from .episodic import EpisodicDimensions, EpisodicNovelty


class FirstVisit(EpisodicNovelty):
    """1 for an observation that is new to the episode, and else 0."""

    reads_features = False

    def __init__(self, dimensions: EpisodicDimensions) -> None:
        super().__init__()
        self.capacity = dimensions.capacity

    def allocate(self, num_envs: int) -> None:
        self.seen: list[OrderedDict[int, None]] = [OrderedDict() for _ in range(num_envs)]

    def forward(self, step: Steps[Tensor], features: Tensor) -> Tensor:
        is_new = []
        for seen, observation, first in zip(self.seen, step.observation.numpy(), step.first.tolist(), strict=True):
            if first:
                seen.clear()
            is_new.append((key := hash(observation.tobytes())) not in seen)
            seen[key] = None
            if len(seen) > self.capacity:
                seen.popitem(last=False)
        return torch.tensor(is_new)
