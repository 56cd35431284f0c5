"""Crafter (Hafner, 2022), whose own class predates Gymnasium, and its official score."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np

from ..spec import Array

VIDEO_SIZE = (252, 252)


class Crafter(gym.Env[Array, np.int64]):
    """It takes the arguments of `crafter.Env`. Its `info` says which achievements the episode has unlocked."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012 (as gym.Env declares it)

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode, self._new_game = render_mode, partial(import_module("crafter").Env, **options)
        self._game = self._new_game(seed=0)
        self.observation_space = gym.spaces.Box(0, 255, self._game.observation_space.shape, np.uint8)
        self.action_space = gym.spaces.Discrete(self._game.action_space.n)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        if seed is not None:
            self._game = self._new_game(seed=seed)
        return self._game.reset(), {}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observation, reward, is_over, info = self._game.step(action)
        is_dead, unlocked = not info["discount"], {name: count > 0 for name, count in info["achievements"].items()}
        return observation, reward, is_dead, bool(is_over) and not is_dead, {"achievements": unlocked}

    def render(self) -> Any:
        return self._game.render(np.array(VIDEO_SIZE).tolist())


def crafter_score(env: str, means: Mapping[str, float]) -> dict[str, float]:
    """From the means of `info`: the geometric mean of the achievements' rates, in percent. Empty for any other task."""
    rates = [100 * rate for name, rate in means.items() if name.startswith("achievements/")]
    return {"crafter_score": float(np.expm1(np.log1p(rates).mean()))} if rates and env.startswith("Crafter") else {}
