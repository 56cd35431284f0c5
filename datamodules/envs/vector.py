"""The one stepping convention that every adapter follows."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ..errors import RunError
from ..spec import Array


class Timestep(NamedTuple):
    observation: Array  # [envs, bytes] uint8
    reward: Array  # [envs]
    first: Array  # [envs] this observation comes from a reset, not from a transition
    last: Array  # [envs] the episode ends here, by either cause
    terminal: Array  # [envs] it ends for good, not by a time limit


class Environments:
    """A vector of environments. The step after `last` ignores its action and resets."""

    def __init__(self, name: str, vector: gym.vector.VectorEnv[Any, Any, Any], seeds: Any) -> None:
        self.count = vector.num_envs
        self._name = name
        self._vector = vector
        self._seeds = seeds
        self._ended = np.zeros(self.count, bool)

    def reset(self) -> Timestep:
        try:
            observation, _ = self._vector.reset(seed=self._seeds)
        except Exception as error:
            raise self._failure(error) from error
        never = self._ended = np.zeros(self.count, bool)
        return Timestep(observation.reshape(self.count, -1), np.zeros(self.count), ~never, never, never)

    def step(self, action: Array) -> Timestep:
        try:
            observation, reward, terminal, truncated, _ = self._vector.step(action)
        except Exception as error:
            raise self._failure(error) from error
        if not np.isfinite(reward).all():
            raise RunError(f"{self._name} returned a reward that is not finite")
        first, self._ended = self._ended, terminal | truncated
        return Timestep(observation.reshape(self.count, -1), reward, first, self._ended, terminal)

    def close(self) -> None:
        self._vector.close()

    def _failure(self, error: Exception) -> RunError:
        # A pool that has lost a worker raises again on close, so end the others here.
        for worker in getattr(self._vector, "processes", ()):
            worker.kill()
            self._vector.closed = True
        if isinstance(error, EOFError | ConnectionError) and self._vector.closed:
            return RunError(f"{self._name} failed: its worker process died")
        return RunError(f"{self._name} failed: {type(error).__name__}: {error}")
