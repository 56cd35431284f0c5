"""Novelty from what single pixels have shown, after width-based planning (Lipovetzky et al., 2015)."""

from typing import Any

import numpy as np

from ...datamodules.spec import Array

SHADES = 8  # so that one byte remembers which of them a pixel has shown
STAGES = 8
COMMON_RARITY = 0.01  # of a shade that a pixel takes in every episode
HALVING_EPISODES = 150


class RarePixels:
    """Pays for each pixel that takes a shade for the first time in an episode: the fewer episodes do so, the more.

    Each pixel is judged alone, so a patrolling enemy soon bores, wherever the player stands.
    A reward, such as a key's, may give old places a new meaning, so it begins a stage with counts of its own.
    """

    def __init__(self, num_envs: int, observation_bytes: int) -> None:
        self._seen = np.zeros((num_envs, observation_bytes), np.uint8)
        self._stage = np.zeros(num_envs, np.int64)
        self._sightings = np.zeros(STAGES * observation_bytes * SHADES, np.int32)
        self._episodes = 0

    def __call__(self, observation: Array, reward: Array, first: Array) -> Array:
        """Novelty [envs] of `observation` [envs, bytes]. It is 0 where a stage begins, as all is new there."""
        self._episodes += int(first.sum())
        while self._episodes >= HALVING_EPISODES:  # places that the agent has given up become rare again
            self._episodes //= 2
            self._sightings //= 2
        begins = first | (reward > 0)
        self._stage = np.where(first, 0, (self._stage + begins) % STAGES)
        self._seen[begins] = 0

        shade, size = observation // (256 // SHADES), observation.shape[1]
        before, self._seen = self._seen, self._seen | 1 << shade
        new = np.flatnonzero(self._seen != before)
        env, pixel = np.divmod(new, size)
        counters = (self._stage[env] * size + pixel) * SHADES + shade.take(new)
        np.add.at(self._sightings, counters, np.int32(1))

        rarity = COMMON_RARITY * self._episodes / self._sightings[counters]
        novelty: Array = np.log1p(np.bincount(env, rarity, minlength=len(first))) * ~begins
        return novelty

    def state_dict(self) -> dict[str, Any]:
        return {"sightings": self._sightings, "episodes": self._episodes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._sightings[:], self._episodes = state["sightings"].numpy(), int(state["episodes"])
