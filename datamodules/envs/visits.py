"""Counting the cells that an agent visits, for pictures only: it never sees them."""

from collections import Counter
from typing import Any

import gymnasium as gym

Visits = Counter[tuple[int, int]]  # by row and column


class VisitCounter(gym.Wrapper[Any, Any, Any, Any]):
    """For MiniGrid and Deep Sea, whose `agent_pos` is (column, row)."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._world = env.unwrapped
        self._visits: Visits = Counter()

    def step(self, action: Any) -> Any:
        column, row = self._world.agent_pos  # type: ignore[attr-defined]
        self._visits[int(row), int(column)] += 1
        return self.env.step(action)

    def take_visits(self) -> Visits:
        visits, self._visits = self._visits, Counter()
        return visits
