"""Epsilon-greedy actions, optionally held for a while (Dabney et al., 2021)."""

import numpy as np

from .spec import Array

DURATION_EXPONENT = 2.0


def epsilon_ladder(count: int, largest: float, smallest: float) -> Array:
    """One epsilon for each environment, in equal ratios."""
    return np.geomspace(largest, smallest, count)


class EpsilonGreedy:
    """A random action lasts n steps with a probability in proportion to 1/n^2, up to `max_repeat`."""

    def __init__(self, epsilon: Array, max_repeat: int = 1) -> None:
        self._epsilon = epsilon
        self._max_repeat = max_repeat
        self._held = np.zeros(len(epsilon), np.int64)
        self._steps_left = np.zeros(len(epsilon), np.int64)

    def __call__(self, values: Array, first: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions for `values` [envs, actions], and their probabilities. Ties are broken at random."""
        count, num_actions = values.shape
        is_best = values == values.max(axis=1, keepdims=True)
        # An arg max stays in range whatever the values are; the emulator hangs on any other action.
        greedy = (is_best * rng.random(values.shape)).argmax(axis=1)

        is_held = (self._steps_left > 0) & ~first
        starts = (rng.random(count) < self._epsilon) & ~is_held
        durations = np.minimum(rng.zipf(DURATION_EXPONENT, count), self._max_repeat)
        self._steps_left = np.where(is_held, self._steps_left, starts * durations) - 1
        action = np.where(is_held, self._held, np.where(starts, rng.integers(num_actions, size=count), greedy))
        self._held = action

        greedy_prob = is_best[np.arange(count), action] / np.maximum(is_best.sum(axis=1), 1)
        return action, np.where(is_held, 1.0, self._epsilon / num_actions + (1 - self._epsilon) * greedy_prob)
