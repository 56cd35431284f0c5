"""What each episode has tried where, for observations that repeat to the byte."""

import numpy as np

from ...datamodules.protocols import Appraisal
from ...datamodules.spec import Array


class Attempts:
    """Knows exactly what the network can only guess: that a step would go round in a circle.

    Args:
        capacity: The distinct observations remembered of each episode. The oldest go first.
        repeat_costs: [arms] what an action loses for each time the episode took it at the same observation.
        pays_first_visits: Make the novelty 1 where the episode has tried nothing yet, and else 0.
    """

    def __init__(
        self, num_envs: int, num_actions: int, *, capacity: int, repeat_costs: Array, pays_first_visits: bool
    ) -> None:
        self._num_actions = num_actions
        self._capacity = capacity
        self._repeat_costs = repeat_costs
        self._pays_first_visits = pays_first_visits
        self._tables: list[dict[int, list[int]]] = [{} for _ in range(num_envs)]
        self._latest = [[0] * num_actions for _ in range(num_envs)]

    def revise(self, appraisal: Appraisal, observation: Array, action: Array, first: Array, arm: Array) -> Appraisal:
        """Count `action`, which led to `observation`, and correct the network's appraisal of that."""
        for env, table in enumerate(self._tables):
            self._latest[env][action[env]] += 1
            if first[env]:
                table.clear()
            self._latest[env] = table.setdefault(hash(observation[env].tobytes()), [0] * self._num_actions)
            if len(table) > self._capacity:
                del table[next(iter(table))]
        counts = np.array(self._latest, np.float32)
        return Appraisal(
            values=appraisal.values - self._repeat_costs[arm, None] * counts,
            novelty=np.where(counts.any(axis=1), 0.0, 1.0) if self._pays_first_visits else appraisal.novelty,
        )
