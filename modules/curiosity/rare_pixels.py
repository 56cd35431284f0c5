"""Novelty from what single pixels have shown, after width-based planning (Lipovetzky et al., 2015)."""

import numpy as np
import torch
from torch import Tensor

from ...datamodules.steps import Steps
from ...errors import require
from .episodic import EpisodicDimensions, EpisodicNovelty

SHADES = 8  # so that one byte remembers which of them a pixel has shown
STAGES = 8
COMMON_RARITY = 0.01  # of a shade that a pixel takes in every episode
HALVING_EPISODES = 150


class RarePixels(EpisodicNovelty):
    """Pays for each pixel that takes a shade for the first time in an episode: the fewer episodes do so, the more.

    Each pixel is judged alone, so a patrolling enemy soon bores, wherever the player stands.
    A reward, such as a key's, may give old places a new meaning, so it begins a stage with counts of its own.
    """

    reads_features = False
    sightings: Tensor
    episodes: Tensor

    def __init__(self, dimensions: EpisodicDimensions) -> None:
        super().__init__()
        is_image = all((part.kind, part.dtype) == ("pixels", "uint8") for part in dimensions.spec.parts)
        require(is_image, "episodic rare_pixels needs observations that are images of bytes, and nothing else")
        self.size = dimensions.spec.observation_bytes
        self.register_buffer("sightings", torch.zeros(STAGES * self.size * SHADES, dtype=torch.int32))
        self.register_buffer("episodes", torch.zeros((), dtype=torch.long))

    def allocate(self, num_envs: int) -> None:
        self._seen, self._stage = np.zeros((num_envs, self.size), np.uint8), np.zeros(num_envs, np.int64)

    def forward(self, step: Steps[Tensor], features: Tensor) -> Tensor:
        """It is 0 where a stage begins, as all is new there."""
        first, sightings = step.first.numpy(), self.sightings.numpy()
        self.episodes += int(first.sum())
        begins = first | (step.reward.numpy() > 0)
        self._stage = np.where(first, 0, (self._stage + begins) % STAGES)
        self._seen[begins] = 0

        shade = step.observation.numpy() // (256 // SHADES)
        before, self._seen = self._seen, self._seen | 1 << shade
        new = np.flatnonzero(self._seen != before)
        env, pixel = np.divmod(new, self.size)
        counters = (self._stage[env] * self.size + pixel) * SHADES + shade.take(new)
        np.add.at(sightings, counters, np.int32(1))

        rarity = COMMON_RARITY * int(self.episodes) / sightings[counters]
        return torch.from_numpy(np.log1p(np.bincount(env, rarity, minlength=len(first))) * ~begins)

    def decay(self, env_steps: int) -> None:
        while self.episodes >= HALVING_EPISODES:  # places that the agent has given up become rare again
            self.episodes //= 2
            self.sightings //= 2
