"""Epsilon-greedy actions, optionally held for a while (Dabney et al., 2021)."""

import numpy as np

from .spec import Array

DURATION_EXPONENT = 2.0


class EpsilonGreedy:
    """A random action lasts n steps with a probability in proportion to 1/n^2, up to `max_repeat`."""

    def __init__(self, epsilon: Array, max_repeat: int = 1) -> None:
        self.epsilon = epsilon
        self._max_repeat = max_repeat
        self._held = np.zeros(len(epsilon), np.int64)
        self._steps_left = np.zeros(len(epsilon), np.int64)

    def __call__(self, q_values: Array, first: Array, rng: np.random.Generator) -> Array:
        """Actions for `q_values` [envs, actions]. Ties are broken at random, and -inf marks an illegal action."""
        count, num_actions = q_values.shape
        is_best = q_values == q_values.max(axis=1, keepdims=True)
        # An arg max stays in range whatever the values are; the emulator hangs on any other action.
        greedy = (is_best * rng.random(q_values.shape)).argmax(axis=1)

        legal = q_values != -np.inf
        is_held = (self._steps_left > 0) & ~first & legal[np.arange(count), self._held]
        starts = (rng.random(count) < self.epsilon) & ~is_held
        durations = np.minimum(rng.zipf(DURATION_EXPONENT, count), self._max_repeat)
        self._steps_left = np.where(is_held, self._steps_left, starts * durations) - 1
        random = rng.integers(num_actions, size=count) if legal.all() else (legal * rng.random(legal.shape)).argmax(1)
        self._held = np.where(is_held, self._held, np.where(starts, random, greedy))
        return self._held
