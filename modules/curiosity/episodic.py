"""Novelty within an episode, computed while acting. Shapes are fixed, so a CUDA graph can hold it."""

import torch
from torch import Tensor, nn

from ...datamodules.memory import require_fit, spare_bytes
from ..functional.novelty import neighbour_novelty

NEIGHBOURS = 10
DISTANCE_DECAY = 0.999


class NearestNeighbours(nn.Module):
    """NGU's reward, scaled so that a step at the usual distance from its neighbours earns 1."""

    count: Tensor
    slots: Tensor
    envs: Tensor
    memory: Tensor
    square_norms: Tensor
    distance_sum: Tensor
    distance_count: Tensor

    def __init__(self, num_envs: int, capacity: int, size: int) -> None:
        super().__init__()
        require_fit("episodic_memory", capacity, 4 * num_envs * (size + 1), spare_bytes(1))
        self.register_buffer("count", torch.zeros(num_envs, dtype=torch.long), persistent=False)
        self.register_buffer("slots", torch.arange(capacity), persistent=False)
        self.register_buffer("envs", torch.arange(num_envs), persistent=False)
        self.register_buffer("memory", torch.zeros(num_envs, capacity, size), persistent=False)
        self.register_buffer("square_norms", torch.zeros(num_envs, capacity), persistent=False)
        self.register_buffer("distance_sum", torch.zeros(()))
        self.register_buffer("distance_count", torch.zeros(()))
        self._usual_novelty = float(neighbour_novelty(torch.ones(NEIGHBOURS)))

    def forward(self, controllable: Tensor, first: Tensor) -> Tensor:
        """Novelty [envs] of the features `controllable` [envs, D], against the latest `capacity` of the episode."""
        self.count *= ~first
        # A CPU gains by skipping the slots that no episode has reached; a graph needs them all.
        reached = max(int(self.count.max()), NEIGHBOURS) if self.count.is_cpu else None
        is_filled = self.slots[:reached] < self.count.unsqueeze(1)
        products = torch.bmm(self.memory[:, :reached], controllable.unsqueeze(2)).squeeze(2)
        ranking = torch.where(is_filled, self.square_norms[:, :reached] - 2 * products, torch.inf)
        nearest = ranking.topk(NEIGHBOURS, largest=False, sorted=False).indices
        # The expanded square only ranks: it has too few digits to tell a revisit from a small move.
        distances = (self.memory[self.envs.unsqueeze(1), nearest] - controllable.unsqueeze(1)).square().sum(-1)
        exists = is_filled.gather(1, nearest)

        self.distance_sum.mul_(DISTANCE_DECAY).add_((distances * exists).sum())
        self.distance_count.mul_(DISTANCE_DECAY).add_(exists.sum())
        usual = (self.distance_sum / self.distance_count.clamp(min=1)).clamp(min=1e-12)
        slot = self.count % len(self.slots)
        self.memory[self.envs, slot] = controllable
        self.square_norms[self.envs, slot] = controllable.square().sum(-1)
        self.count += 1
        # A missing neighbour counts as a usual one; otherwise an empty memory would pay a thousandfold.
        return neighbour_novelty(torch.where(exists, distances / usual, 1.0)) / self._usual_novelty
