"""From an environment's id to the adapter that serves it."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import gymnasium as gym

from ...errors import InputError
from .atari import VARIANT, AtariTask, is_atari
from .generic import GymTask
from .recipe import Recipe
from .vector import describe

Task = AtariTask | GymTask


def open_task(
    env: str,
    env_kwargs: dict[str, Any] | None,
    env_subprocesses: bool | None = False,
    *,
    wrappers: Sequence[Any] | None = None,
    action_bins: int = 3,
    env_format: int = 3,
    success_return: float | None = None,
) -> Task:
    """Build the environment once, so that whatever is wrong with it shows before training."""
    recipe = Recipe(env, env_kwargs or {}, wrappers or (), env_format)
    try:
        if is_atari(env) and not (recipe.wrappers or VARIANT & set(recipe.kwargs)):
            return AtariTask(env, recipe.kwargs, success_return)
        return GymTask(recipe, action_bins, success_return, env_subprocesses)
    except gym.error.UnregisteredEnv:
        near = get_close_matches(env.rpartition(":")[2], gym.registry, n=3)
        hint = f"Did you mean {' or '.join(near)}?" if near else "Name one of your own as module:Id."
        raise InputError(f"there is no environment {env}. {hint}") from None
    except Exception as error:
        raise InputError(f"cannot use {env}: {describe(error)}") from error
