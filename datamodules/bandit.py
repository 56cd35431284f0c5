"""Agent57's meta-controller: which member of the policy family plays the next episode."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from .spec import Array


class Bandit:
    """Sliding-window UCB on undiscounted extrinsic return."""

    def __init__(self, num_arms: int, window: int = 160, epsilon: float = 0.5) -> None:
        self.num_arms = num_arms
        self.epsilon = epsilon
        self.history: deque[tuple[int, float]] = deque(maxlen=window)
        self._counts: Array = np.zeros(num_arms)
        self._means: Array = np.zeros(num_arms)

    def record(self, results: Iterable[tuple[int, float]]) -> None:
        """Add finished episodes as (arm, return)."""
        self.history.extend(results)
        if self.history:
            arms, scores = zip(*self.history, strict=True)
            self._counts = np.bincount(arms, minlength=self.num_arms)
            self._means = np.bincount(arms, scores, self.num_arms) / np.maximum(self._counts, 1)

    def choose(self, rng: np.random.Generator) -> int:
        absent = np.flatnonzero(self._counts == 0)
        if absent.size:
            return int(rng.choice(absent))  # not the lowest: many environments choose before any reports
        if rng.random() < self.epsilon:
            return int(rng.integers(self.num_arms))
        return int(np.argmax(self._means + np.sqrt(1 / self._counts)))

    @property
    def best_arm(self) -> int:
        """The arm with the best mean; among equals, the least curious."""
        return int(np.argmax(np.where(self._counts > 0, self._means, -np.inf)))
