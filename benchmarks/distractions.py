"""KeyCorridorS3R3 behind observations that hide which states are the same. Runs name them as `distractions:Id`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

LEVEL = "MiniGrid-KeyCorridorS3R3-v0"
NOISE_DEVIATION = 0.1


def with_clock() -> gym.Env[Any, Any]:
    """The step count is observed too, so nothing repeats within an episode."""
    env: Any = gym.make(LEVEL)
    level = env.unwrapped
    space = Dict(dict(env.observation_space) | {"time": Box(0, level.max_steps, (1,), np.int64)})
    return gym.wrappers.TransformObservation(env, lambda seen: seen | {"time": np.array([level.step_count])}, space)


def with_noise() -> gym.Env[Any, Any]:
    """Gaussian noise on each number of the view."""
    env: Any = ImgObsWrapper(gym.make(LEVEL))
    return gym.wrappers.TransformObservation(
        env,
        lambda view: env.np_random.normal(view, NOISE_DEVIATION).astype(np.float32),
        Box(-np.inf, np.inf, env.observation_space.shape),
    )


def as_pixels() -> gym.Env[Any, Any]:
    return ImgObsWrapper(RGBImgPartialObsWrapper(gym.make(LEVEL)))


gym.register("Clock-v0", with_clock)
gym.register("Noise-v0", with_noise)
gym.register("Pixels-v0", as_pixels)
