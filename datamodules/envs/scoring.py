"""How an episode went, in the environment's own terms: its score, its success and the numbers in its last `info`."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

ANY_POSITIVE_RETURN = math.ulp(0.0)


class SuccessRule(NamedTuple):
    chosen_return: float | None = None  # the user's, which outranks `is_success`
    usual_return: float | None = None  # the registered threshold or the family's, which does not

    def __call__(self, score: float, info: Mapping[str, float]) -> bool | None:
        """None where the environment has no notion of success."""
        if self.chosen_return is None and "is_success" in info:
            return bool(info["is_success"])
        threshold = self.usual_return if self.chosen_return is None else self.chosen_return
        return None if threshold is None else score >= threshold


class Scored(gym.Wrapper[Any, Any, Any, Any]):
    """Its `info` has a step's own `score`, if a wrapper changed the reward, and at an episode's end its `numbers`."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        # A wrapper put in at the bottom would hide the environment's attributes from the one above it.
        self._tap = env.unwrapped.step = _RewardTap(env.unwrapped.step)  # type: ignore[method-assign]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        own = self._tap.rewards = []
        observation, given, terminated, truncated, info = self.env.step(action)
        reward, short = as_number(given), dict[str, Any]()
        is_changed = len(own) != 1 or own[0] is not given
        if is_changed and own and np.size(own[0]) == 1:  # only a wrapper can make a score of several objectives
            short["score"] = sum(map(as_number, own))
        if terminated or truncated:
            short["numbers"] = tuple(_numbers(info))
        return observation, reward, terminated, truncated, short


class _RewardTap:
    def __init__(self, step: Callable[..., Any]) -> None:
        self.step, self.rewards = step, list[Any]()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result = self.step(*arguments, **keywords)
        self.rewards.append(result[1])
        return result


def as_number(reward: Any) -> float:
    try:
        return reward if type(reward) is float else float(np.asarray(reward).item())
    except TypeError, ValueError:
        raise ValueError(f"its reward must be one number, and is {reward!r}") from None


def _numbers(info: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        name = prefix + (re.sub(r"[^\w .-]", "_", str(key)).strip(".") or "_")  # as MLflow allows them
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{name}/")
        elif isinstance(value, int | float) and math.isfinite(value):
            yield name, float(value)
