"""Small sparse-reward tasks, written as a user would write their own. Runs name them as `tasks:Id`."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

MAZE = [
    "S....#......#....",
    ".###.#.####.#.##.",
    "...#.#....#...#..",
    "##.#.####.#####.#",
    "...#......#.....#",
    ".##########.#####",
    ".......#....#....",
    "######.#.####.##.",
    ".......#......#.G",
]
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class Maze(gym.Env[NDArray[np.float32], np.int64]):
    """Seen as two coordinates. The goal is 62 steps away, and only it pays."""

    def __init__(self, reward: float = 1.0) -> None:
        self._reward = reward
        self._open = {(row, column) for row, cells in enumerate(MAZE) for column, c in enumerate(cells) if c != "#"}
        self.observation_space = gym.spaces.Box(0, len(MAZE[0]), (2,), np.float32)
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self._position = (0, 0)
        return np.array(self._position, np.float32), {}

    def step(self, action: np.int64) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        ahead = (self._position[0] + MOVES[action][0], self._position[1] + MOVES[action][1])
        row, column = self._position = ahead if ahead in self._open else self._position
        has_arrived = MAZE[row][column] == "G"
        return np.array(self._position, np.float32), self._reward * has_arrived, has_arrived, False, {}


class NoisyTv(gym.Env[NDArray[Any], np.int64]):
    """The maze, and a fifth action that shows fresh noise on a screen until the next step.

    Args:
        is_discrete: See the place and the noise as categories, where observations are compared to the byte.
    """

    SCREEN, SHADES = 4, 16

    def __init__(self, is_discrete: bool = False) -> None:
        self._maze = Maze()
        sizes = [len(MAZE), len(MAZE[0]), *[self.SHADES + 1] * self.SCREEN]
        as_numbers = gym.spaces.Box(0, len(MAZE[0]), (len(sizes),), np.float32)
        self.observation_space = gym.spaces.MultiDiscrete(sizes) if is_discrete else as_numbers
        self.action_space = gym.spaces.Discrete(len(MOVES) + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        self._place, _ = self._maze.reset()
        return self._view(is_on=False), {}

    def step(self, action: np.int64) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        if action == len(MOVES):
            return self._view(is_on=True), 0.0, False, False, {}
        self._place, reward, has_arrived, _, _ = self._maze.step(action)
        return self._view(is_on=False), reward, has_arrived, False, {}

    def _view(self, *, is_on: bool) -> NDArray[Any]:
        screen = is_on * (1 + self.np_random.integers(self.SHADES, size=self.SCREEN))
        return np.concatenate([self._place, screen]).astype(self.observation_space.dtype)


class Lock(gym.Env[np.int64, np.int64]):
    """A code of `length` digits out of three. A wrong digit goes back to the start."""

    def __init__(self, length: int = 15, reward: float = 1.0) -> None:
        self._reward = reward
        self._code = np.random.default_rng(0).integers(3, size=length)
        self.observation_space = gym.spaces.Discrete(length + 1)
        self.action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.int64, dict[str, Any]]:
        super().reset(seed=seed)
        self._entered = 0
        return np.int64(0), {}

    def step(self, action: np.int64) -> tuple[np.int64, float, bool, bool, dict[str, Any]]:
        self._entered = self._entered + 1 if action == self._code[self._entered] else 0
        is_open = self._entered == len(self._code)
        return np.int64(self._entered), self._reward * is_open, is_open, False, {}


gym.register("Maze-v0", Maze, max_episode_steps=200, reward_threshold=1)
gym.register("NoisyTv-v0", NoisyTv, max_episode_steps=200, reward_threshold=1)
gym.register("Lock-v0", Lock, max_episode_steps=100, reward_threshold=1)
