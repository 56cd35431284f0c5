"""From an environment's id to the adapter that serves it."""

from difflib import get_close_matches
from typing import Any

import gymnasium as gym

from ...errors import InputError
from .atari import AtariTask, is_atari
from .generic import GymTask

Task = AtariTask | GymTask


def open_task(name: str, kwargs: dict[str, Any], use_subprocesses: bool = False) -> Task:
    """Build the environment once, so that whatever is wrong with it shows before training."""
    try:
        return AtariTask(name, kwargs) if is_atari(name) else GymTask(name, kwargs, use_subprocesses)
    except gym.error.UnregisteredEnv:
        near = get_close_matches(name.rpartition(":")[2], gym.registry, n=3)
        hint = f"Did you mean {' or '.join(near)}?" if near else "Name one of your own as module:Id."
        raise InputError(f"there is no environment {name}. {hint}") from None
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"cannot use {name}: {cause}") from error
