"""Novelty within an episode, computed while acting. Shapes are fixed, so a CUDA graph can hold it."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from ..functional.novelty import neighbour_novelty

NEIGHBOURS = 10
DISTANCE_DECAY = 0.999


class EpisodicNovelty(nn.Module, ABC):
    """Remembers the latest `capacity` steps of each environment's episode."""

    count: Tensor
    slots: Tensor
    envs: Tensor

    def __init__(self, num_envs: int, capacity: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(num_envs, dtype=torch.long), persistent=False)
        self.register_buffer("slots", torch.arange(capacity), persistent=False)
        self.register_buffer("envs", torch.arange(num_envs), persistent=False)

    def forward(self, observation: Tensor, controllable: Tensor, first: Tensor) -> Tensor:
        """Novelty [envs] of `observation` [envs, bytes], whose controllable features are [envs, D]."""
        self.count *= ~first
        # A CPU gains by skipping the slots that no episode has reached; a graph needs them all.
        reached = max(int(self.count.max()), NEIGHBOURS) if self.count.is_cpu else None
        is_filled = self.slots[:reached] < self.count.unsqueeze(1)
        novelty = self.compare_and_store(observation, controllable, is_filled, self.count % len(self.slots))
        self.count += 1
        return novelty

    @abstractmethod
    def compare_and_store(self, observation: Tensor, controllable: Tensor, is_filled: Tensor, slot: Tensor) -> Tensor:
        """Score against the leading slots that `is_filled` [envs, M] marks, then write to `slot` [envs]."""


class FirstVisit(EpisodicNovelty):
    """1 for an observation that this episode has not shown before, else 0."""

    multipliers: Tensor
    hashes: Tensor

    def __init__(self, num_envs: int, capacity: int, observation_bytes: int) -> None:
        super().__init__(num_envs, capacity)
        generator = torch.Generator().manual_seed(0)
        self.register_buffer(
            "multipliers", torch.randint(2**62, (observation_bytes,), generator=generator), persistent=False
        )
        self.register_buffer("hashes", torch.zeros(num_envs, capacity, dtype=torch.long), persistent=False)

    def compare_and_store(self, observation: Tensor, controllable: Tensor, is_filled: Tensor, slot: Tensor) -> Tensor:
        hashed = (observation * self.multipliers).sum(-1)
        was_seen = ((self.hashes[:, : is_filled.shape[1]] == hashed.unsqueeze(1)) & is_filled).any(-1)
        self.hashes[self.envs, slot] = hashed
        return (~was_seen).float()


class NearestNeighbours(EpisodicNovelty):
    """NGU's reward, scaled so that a step at the usual distance from its neighbours earns 1."""

    memory: Tensor
    square_norms: Tensor
    distance_sum: Tensor
    distance_count: Tensor

    def __init__(self, num_envs: int, capacity: int, size: int) -> None:
        super().__init__(num_envs, capacity)
        self.register_buffer("memory", torch.zeros(num_envs, capacity, size), persistent=False)
        self.register_buffer("square_norms", torch.zeros(num_envs, capacity), persistent=False)
        self.register_buffer("distance_sum", torch.zeros(()))
        self.register_buffer("distance_count", torch.zeros(()))
        self._usual_novelty = float(neighbour_novelty(torch.ones(NEIGHBOURS)))

    def compare_and_store(self, observation: Tensor, controllable: Tensor, is_filled: Tensor, slot: Tensor) -> Tensor:
        reached = is_filled.shape[1]
        products = torch.bmm(self.memory[:, :reached], controllable.unsqueeze(2)).squeeze(2)
        ranking = torch.where(is_filled, self.square_norms[:, :reached] - 2 * products, torch.inf)
        nearest = ranking.topk(NEIGHBOURS, largest=False, sorted=False).indices
        # The expanded square only ranks: it has too few digits to tell a revisit from a small move.
        distances = (self.memory[self.envs.unsqueeze(1), nearest] - controllable.unsqueeze(1)).square().sum(-1)
        exists = is_filled.gather(1, nearest)

        self.distance_sum.mul_(DISTANCE_DECAY).add_((distances * exists).sum())
        self.distance_count.mul_(DISTANCE_DECAY).add_(exists.sum())
        usual = (self.distance_sum / self.distance_count.clamp(min=1)).clamp(min=1e-12)
        self.memory[self.envs, slot] = controllable
        self.square_norms[self.envs, slot] = controllable.square().sum(-1)
        # A missing neighbour counts as a usual one; otherwise an empty memory would pay a thousandfold.
        return neighbour_novelty(torch.where(exists, distances / usual, 1.0)) / self._usual_novelty
