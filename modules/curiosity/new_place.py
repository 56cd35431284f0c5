"""Episodic novelty for observations that need not repeat exactly: first visits to places in the learned features."""

import torch
from torch import Tensor

from ...datamodules.memory import require_fit, spare_bytes
from ...datamodules.steps import Steps
from ..functional.prediction import direction
from .episodic import EpisodicDimensions, EpisodicNovelty

SAME_PLACE = 0.96  # the cosine from which two steps' features count as one place


class NewPlace(EpisodicNovelty):
    """1 on the first visit to a place, and else 0. Features unlike those of every place so far begin a new one.

    A reward, such as a key's, may give old places a new meaning, so after one they all pay again.
    """

    def __init__(self, dimensions: EpisodicDimensions) -> None:
        super().__init__()
        self.capacity, self.size = dimensions.capacity, dimensions.features

    def allocate(self, num_envs: int) -> None:
        require_fit("episodic_memory", self.capacity, 4 * num_envs * (self.size + 3), spare_bytes(1))
        self.envs, self.count = torch.arange(num_envs), torch.zeros(num_envs, dtype=torch.long)
        self.centres = torch.zeros(num_envs, self.capacity, self.size)
        self.numbers = torch.zeros(num_envs, self.capacity, dtype=torch.long)
        self.has_paid = torch.zeros(num_envs, self.capacity, dtype=torch.bool)

    def forward(self, step: Steps[Tensor], features: Tensor) -> Tensor:
        return self.visit(step, features)[1]

    def visit(self, step: Steps[Tensor], features: Tensor) -> tuple[Tensor, Tensor]:
        """Each environment's place, numbered in its episode's order of discovery, and whether it pays."""
        self.count *= ~step.first
        # A CPU gains by skipping the slots that no episode has reached; a graph needs them all.
        centres = self.centres[:, : int(self.count.max()) + 1] if self.count.is_cpu else self.centres
        is_empty = torch.arange(centres.shape[1], device=features.device) >= self.count[:, None]
        unit = direction(features)
        cosine, nearest = (unit[:, None] @ centres.mT)[:, 0].masked_fill_(is_empty, -1).max(1)

        is_new = cosine < SAME_PLACE
        slot = torch.where(is_new, self.count % self.capacity, nearest)
        self.centres[self.envs, slot] = torch.where(is_new[:, None], unit, self.centres[self.envs, slot])
        self.numbers[self.envs, slot] = place = torch.where(is_new, self.count, self.numbers[self.envs, slot])
        self.count += is_new

        self.has_paid &= (step.reward <= 0)[:, None]
        pays = is_new | ~self.has_paid[self.envs, slot]
        self.has_paid.scatter_(1, slot[:, None], True)
        return place, pays
