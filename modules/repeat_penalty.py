"""A cost for repeating an action at the same place, which keeps a greedy policy from walking in circles."""

from collections.abc import Sequence

import numpy as np

from ..datamodules.spec import Array
from ..datamodules.steps import Steps


class RepeatPenalty:
    """Counts the actions taken at each of an episode's latest `capacity` places. `costs` are by arm."""

    def __init__(self, num_envs: int, num_actions: int, *, capacity: int, costs: Array) -> None:
        self._num_actions, self._capacity, self._costs = num_actions, capacity, costs
        self._tables: list[dict[int, list[int]]] = [{} for _ in range(num_envs)]
        self._latest = [[0] * num_actions for _ in range(num_envs)]

    def __call__(self, step: Steps[Array], places: Sequence[int], arm: Array) -> Array:
        """Count the action that led to `step`. Returns what each action [envs, actions] loses at `places`."""
        for env, table in enumerate(self._tables):
            self._latest[env][step.action[env]] += 1
            if step.first[env]:
                table.clear()
            self._latest[env] = table.setdefault(places[env], [0] * self._num_actions)
            if len(table) > self._capacity:
                del table[next(iter(table))]
        return self._costs[arm, None] * np.array(self._latest, np.float32)
