"""Novelty as the distance to an episode's earlier steps. Shapes are fixed, so a CUDA graph can hold it."""

import torch
from torch import Tensor, nn

from ...datamodules.memory import require_fit, spare_bytes
from ..functional.novelty import neighbour_novelty

NEIGHBOURS = 10
DISTANCE_DECAY = 0.999
EMPTY = torch.inf  # as the square norm of a slot, it ranks last


class NearestNeighbours(nn.Module):
    """NGU's reward, scaled so that a step at the usual distance from its neighbours earns 1."""

    count: Tensor
    envs: Tensor
    memory: Tensor
    square_norms: Tensor
    distance_sum: Tensor
    distance_count: Tensor

    def __init__(self, num_envs: int, capacity: int, size: int) -> None:
        super().__init__()
        require_fit("episodic_memory", capacity, 4 * num_envs * (size + 1), spare_bytes(1))
        self.register_buffer("count", torch.zeros(num_envs, dtype=torch.long), persistent=False)
        self.register_buffer("envs", torch.arange(num_envs), persistent=False)
        self.register_buffer("memory", torch.zeros(num_envs, capacity, size), persistent=False)
        self.register_buffer("square_norms", torch.full((num_envs, capacity), EMPTY), persistent=False)
        self.register_buffer("distance_sum", torch.zeros(()))
        self.register_buffer("distance_count", torch.zeros(()))
        self._usual_novelty = float(neighbour_novelty(torch.ones(NEIGHBOURS)))

    def forward(self, controllable: Tensor, first: Tensor) -> Tensor:
        """Novelty [envs] of the features `controllable` [envs, D], against the latest `capacity` of the episode."""
        # A CPU gains by skipping the slots that no episode has reached; a graph needs them all.
        reached = max(int(self.count.max()), NEIGHBOURS) if self.count.is_cpu else None
        square_norms = self.square_norms[:, :reached].masked_fill_(first.unsqueeze(1), EMPTY)
        self.count *= ~first
        query = controllable.unsqueeze(1)  # as a row, the product runs four times as fast as with a column
        ranking = torch.baddbmm(square_norms.unsqueeze(1), query, self.memory[:, :reached].mT, alpha=-2)
        ranks, nearest = ranking.squeeze(1).topk(NEIGHBOURS, largest=False, sorted=False)
        # The expanded square only ranks: it has too few digits to tell a revisit from a small move.
        distances = (self.memory[self.envs.unsqueeze(1), nearest] - query).square().sum(-1)
        exists = ranks < EMPTY

        self.distance_sum.mul_(DISTANCE_DECAY).add_((distances * exists).sum())
        self.distance_count.mul_(DISTANCE_DECAY).add_(exists.sum())
        usual = (self.distance_sum / self.distance_count.clamp(min=1)).clamp(min=1e-12)
        slot = self.count % self.memory.shape[1]
        self.memory[self.envs, slot] = controllable
        self.square_norms[self.envs, slot] = controllable.square().sum(-1)
        self.count += 1
        # A missing neighbour counts as a usual one; otherwise an empty memory would pay a thousandfold.
        return neighbour_novelty(torch.where(exists, distances / usual, 1.0)) / self._usual_novelty
