"""The one stepping convention that every adapter follows."""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from ...errors import InputError, RunError
from ..signals import Abandoned, waiting_for_environments
from ..spec import Array
from .isolation import WorkerError
from .scoring import SuccessRule
from .visits import Visits

STAND_BY = -1  # in place of an action: the environment does not step, and what it returns means nothing


class Timestep(NamedTuple):
    observation: Array  # [envs, bytes] uint8
    reward: Array  # [envs]
    score: Array  # [envs] the reward before any wrapper
    first: Array  # [envs] this observation comes from a reset, not from a transition
    last: Array  # [envs] the episode ends here, by either cause
    terminal: Array  # [envs] it ends for good, not by a time limit
    numbers: Any = None  # [envs] of (name, value) pairs, from the `info` where an episode ends


class Camera(Protocol):
    """Watches the first episode of a vector's first environment."""

    def follow(self, action: int) -> None:
        """Be told the action that it has just taken."""

    def picture(self) -> Array: ...

    def room(self) -> int | None: ...


class Environments:
    """A vector of environments. The step after `last` ignores its action and resets."""

    def __init__(
        self,
        name: str,
        vector: gym.vector.VectorEnv[Any, Any, Any],
        seeds: Any,
        is_success: SuccessRule,
        *,
        counts_visits: bool = False,
    ) -> None:
        self.count, self.seeds, self.is_success = vector.num_envs, seeds, is_success
        self._name, self._vector, self._counts_visits = name, vector, counts_visits
        self._ended = np.zeros(self.count, bool)

    def reset(self) -> Timestep:
        try:
            observation, _ = self._vector.reset(seed=self.seeds)
        except Exception as error:
            raise self._failure(error) from error
        never = self._ended = np.zeros(self.count, bool)
        return Timestep(
            observation.reshape(self.count, -1), np.zeros(self.count), np.zeros(self.count), ~never, never, never
        )

    def step(self, action: Array) -> Timestep:
        try:
            observation, reward, terminal, truncated, info = self._vector.step(action)
        except Exception as error:
            raise self._failure(error) from error
        score = np.where(info["_score"], info["score"], reward) if "score" in info else reward
        if not np.isfinite(reward + score).all():
            raise RunError(f"{self._name} returned a reward that is not finite")
        first, self._ended = self._ended, terminal | truncated
        rows = observation.reshape(self.count, -1)
        return Timestep(rows, reward, score, first, self._ended, terminal, info.get("numbers"))

    def take_visits(self) -> Visits:
        counters = self._vector.call("take_visits") if self._counts_visits else ()  # type: ignore[attr-defined]
        return sum(counters, Counter())

    def close(self) -> None:
        with suppress(Abandoned), waiting_for_environments():
            self._vector.close()
        self._kill_workers()

    def _kill_workers(self) -> None:
        for worker in getattr(self._vector, "processes", ()):
            worker.kill()
            self._vector.closed = True

    def _failure(self, error: Exception) -> RunError:
        self._kill_workers()  # a pool that has lost one raises again on close
        if isinstance(error, EOFError | ConnectionError) and self._vector.closed:
            return RunError(f"{self._name} failed: its worker process died")
        return RunError(f"{self._name} failed: {describe(error)}")


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, InputError | WorkerError) else f"{type(error).__name__}: {error}"
