"""Deep Sea (Osband et al., 2020): a reward that dithering finds once in 2^size episodes."""

from typing import Any

import gymnasium as gym
import numpy as np

from ...ranges import Range
from ..spec import Array

SEA, TREASURE, DIVER = (10, 40, 90), (240, 190, 40), (255, 255, 255)


class DeepSea(gym.Env[Array, np.int64]):
    """A diver sinks one row a step, moving left or right. Only going right all the way pays.

    Args:
        size: Rows, columns, and steps in an episode.
        mapping_seed: Decides which action means right in each cell. It is apart from the reset seed,
            so that all workers and the evaluation face the same task.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012 (as gym.Env declares it)

    def __init__(self, size: int = 10, mapping_seed: int = 0, render_mode: str | None = None) -> None:
        Range(1).check(size=size)
        self.render_mode = render_mode
        self.size = size
        self.observation_space = gym.spaces.Box(0, 1, (size, size), np.uint8)
        self.action_space = gym.spaces.Discrete(2)
        self.right_action = np.random.default_rng(mapping_seed).integers(2, size=(size, size))
        self.row = self.column = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.row = self.column = 0
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        goes_right = bool(action == self.right_action[self.row, self.column])
        self.row += 1
        self.column = self.column + 1 if goes_right else max(self.column - 1, 0)
        reward = float(self.column == self.size) - goes_right * 0.01 / self.size
        return self._observe(), reward, self.row == self.size, False, {}

    def render(self) -> Any:
        picture = np.full((self.size, self.size, 3), SEA, np.uint8)
        picture[-1, -1] = TREASURE
        picture[min(self.row, self.size - 1), min(self.column, self.size - 1)] = DIVER
        return picture

    @property
    def agent_pos(self) -> tuple[int, int]:
        return self.column, self.row

    def _observe(self) -> Array:
        observation = np.zeros((self.size, self.size), np.uint8)
        if self.row < self.size:
            observation[self.row, self.column] = 1
        return observation
