"""Novelty as the distance to an episode's earlier steps. Shapes are fixed, so a CUDA graph can hold it."""

import math

import torch
from torch import Tensor

from ...datamodules.memory import require_fit, spare_bytes
from ...datamodules.steps import Steps
from .episodic import EpisodicDimensions, EpisodicNovelty

NEIGHBOURS = 10
DISTANCE_HORIZON = 16_000  # environment steps over which the mean distance is taken
EMPTY = torch.inf  # as the square norm of a slot, it ranks last


class NearestNeighbours(EpisodicNovelty):
    """NGU's reward, scaled so that a step at the usual distance from its neighbours earns 1."""

    distance_sum: Tensor
    distance_count: Tensor

    def __init__(self, dimensions: EpisodicDimensions) -> None:
        super().__init__()
        self.capacity, self.size = dimensions.capacity, dimensions.features
        self.register_buffer("distance_sum", torch.zeros(()))
        self.register_buffer("distance_count", torch.zeros(()))
        self._usual_novelty = float(neighbour_novelty(torch.ones(NEIGHBOURS)))

    def allocate(self, num_envs: int) -> None:
        require_fit("episodic_memory", self.capacity, 4 * num_envs * (self.size + 1), spare_bytes(1))
        self.envs, self.count = torch.arange(num_envs), torch.zeros(num_envs, dtype=torch.long)
        self.memory = torch.zeros(num_envs, self.capacity, self.size)
        self.square_norms = torch.full((num_envs, self.capacity), EMPTY)

    def forward(self, step: Steps[Tensor], features: Tensor) -> Tensor:
        # A CPU gains by skipping the slots that no episode has reached; a graph needs them all.
        reached = max(int(self.count.max()), NEIGHBOURS) if self.count.is_cpu else None
        square_norms = self.square_norms[:, :reached].masked_fill_(step.first.unsqueeze(1), EMPTY)
        self.count *= ~step.first
        query = features.unsqueeze(1)  # as a row, the matmul runs four times as fast as with a column
        ranking = torch.baddbmm(square_norms.unsqueeze(1), query, self.memory[:, :reached].mT, alpha=-2)
        ranks, nearest = ranking.squeeze(1).topk(NEIGHBOURS, largest=False, sorted=False)
        # The expanded square only ranks: it has too few digits to tell a revisit from a small move.
        distances = (self.memory[self.envs.unsqueeze(1), nearest] - query).square().sum(-1)
        exists = ranks < EMPTY

        self.distance_sum.add_((distances * exists).sum())
        self.distance_count.add_(exists.sum())
        usual = (self.distance_sum / self.distance_count.clamp(min=1)).clamp(min=1e-12)
        slot = self.count % self.capacity
        self.memory[self.envs, slot] = features
        self.square_norms[self.envs, slot] = features.square().sum(-1)
        self.count += 1
        # A missing neighbour counts as a usual one; otherwise an empty memory would pay a thousandfold.
        return neighbour_novelty(torch.where(exists, distances / usual, 1.0)) / self._usual_novelty

    def decay(self, env_steps: int) -> None:
        for total in (self.distance_sum, self.distance_count):
            total *= math.exp(-env_steps / DISTANCE_HORIZON)


def neighbour_novelty(distances: Tensor) -> Tensor:
    """NGU's episodic reward, from squared `distances` [..., k] to the nearest memories, over their mean."""
    kernel = 1e-4 / ((distances - 0.008).clamp(min=0) + 1e-4)
    similarity = kernel.sum(-1).sqrt() + 0.001
    return torch.where(similarity > 8, 0.0, 1 / similarity)
