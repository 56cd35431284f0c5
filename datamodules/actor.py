"""Playing a vector of environments epsilon-greedily, for training and for evaluation alike."""

from collections.abc import Callable

import numpy as np

from .batch import Episode
from .dithering import EpsilonGreedy
from .envs.vector import Environments
from .protocols import Policy
from .spec import Array


class Actor:
    """Holds the newest timestep and the action that led to it. An arm lasts for one episode."""

    def __init__(
        self,
        envs: Environments,
        policy: Policy,
        dither: EpsilonGreedy,
        choose_arm: Callable[[np.random.Generator], int],
        rng: np.random.Generator,
    ) -> None:
        self.envs = envs
        self.policy = policy
        self.timestep = envs.reset()
        self.action: Array = np.zeros(envs.count, np.int64)
        self.action_prob: Array = np.ones(envs.count)
        self._lengths = np.zeros(envs.count, np.int64)
        self._scores = np.zeros(envs.count)
        self._arms = np.zeros(envs.count, np.int64)
        self._dither = dither
        self._choose_arm = choose_arm
        self._rng = rng

    def step(self) -> Array:
        """Act on the newest timestep and move to the next. Returns the novelty of the one acted on."""
        now = self.timestep
        for env in np.flatnonzero(now.first):
            self._arms[env] = self._choose_arm(self._rng)
        values, novelty = self.policy(now.observation, self.action, now.reward, now.first, self._arms)
        self.action, self.action_prob = self._dither(values, now.first, self._rng)
        self.timestep = self.envs.step(self.action)
        continues = ~self.timestep.first
        self._scores = (self._scores + self.timestep.reward) * continues
        self._lengths = (self._lengths + 1) * continues
        return novelty

    def episode(self, env: int | np.integer) -> Episode:
        """One environment's current episode, so far."""
        return Episode(float(self._scores[env]), int(self._lengths[env]), int(self._arms[env]))
