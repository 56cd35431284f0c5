"""Agent57's meta-controller: which arm of the policy family plays the next episode."""

from collections.abc import Iterable

import numpy as np

from .spec import Array
from .steps import COST_RATIO


class Bandit:
    """Sliding-window UCB on undiscounted extrinsic return.

    It remembers the latest `window` episodes, and beyond those each arm's own latest `window / num_arms`.
    So an arm with long episodes keeps its mean, however many short ones the others finish.
    """

    def __init__(self, num_arms: int, window: int, epsilon: float) -> None:
        self.num_arms, self.window, self.epsilon = num_arms, window, epsilon
        self.history: list[tuple[int, float]] = []
        self.record([])

    def record(self, results: Iterable[tuple[int, float]]) -> None:
        """Add finished episodes as (arm, return)."""
        returns: list[list[float]] = [[] for _ in range(self.num_arms)]
        kept = []
        for age, (arm, score) in enumerate(reversed([*self.history, *results])):
            if age < self.window or len(returns[arm]) < self.window / self.num_arms:
                returns[arm].append(score)
                kept.append((arm, score))
        self.history = kept[::-1]
        self.counts = np.bincount([arm for arm, _ in kept[: self.window]], minlength=self.num_arms)
        self.means = np.array([sum(scores) / len(scores) if scores else -np.inf for scores in returns])
        # UCB's bonus is made for returns between 0 and 1.
        self.unit = max((max(score, -COST_RATIO * score) for _, score in kept), default=0) or 1

    @property
    def best_arm(self) -> int:
        """The arm with the best mean; among equals, the least curious."""
        return int(self.means.argmax())


class ArmChooser:
    """The arms of one collector's environments. Episodes in flight count, so that no slow arm gathers them all."""

    def __init__(self, bandit: Bandit, num_envs: int) -> None:
        self._bandit = bandit
        self._arms = np.full(num_envs, -1)
        self._is_trial = np.zeros(num_envs, bool)

    def __call__(self, first: Array, rng: np.random.Generator) -> Array:
        bandit = self._bandit
        self._arms[first] = -1
        for env in np.flatnonzero(first):
            playing = self._arms[:, None] == np.arange(bandit.num_arms)
            counts = bandit.counts + playing.mean(0) * bandit.window  # those in flight weigh as much as the window
            self._is_trial[env] = not counts.all() or rng.random() < bandit.epsilon
            if not counts.all():
                scores = -counts
            elif self._is_trial[env]:  # the paper's random arm, spread evenly over environments instead of episodes
                scores = -playing[self._is_trial].sum(0)
            else:
                scores = bandit.means / bandit.unit + np.sqrt(1 / counts)
            self._arms[env] = rng.choice(np.flatnonzero(scores == scores.max()))
        return self._arms
