"""Any Gymnasium environment with discrete actions."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium as gym

from ..errors import InputError
from ..signals import ignore_stop_signals
from ..spec import EnvSpec
from .deep_sea import DeepSea
from .observations import PackedEnv
from .vector import Environments

gym.register("DeepSea-v0", f"{DeepSea.__module__}:{DeepSea.__name__}")

DEFAULT_TIME_LIMIT = 27_000  # as on Atari; without one, evaluation might never end


class GymTask:
    def __init__(self, name: str, kwargs: dict[str, Any], use_subprocesses: bool) -> None:
        self._name = name
        self._make_one = partial(_make_packed, name, kwargs)
        self._use_subprocesses = use_subprocesses
        with self._make_one() as env:
            self.spec = EnvSpec(env.parts, env.num_actions, protocol=kwargs)

    def make(self, seeds: Sequence[int], cores: int) -> Environments:
        makers = [partial(_make_in_vector, self._make_one, os.getpid())] * len(seeds)
        if self._use_subprocesses:
            return Environments(self._name, gym.vector.AsyncVectorEnv(makers, context="spawn"), list(seeds))
        return Environments(self._name, gym.vector.SyncVectorEnv(makers), list(seeds))


def _make_in_vector(make: Callable[[], PackedEnv], owner_pid: int) -> PackedEnv:
    if os.getpid() != owner_pid:  # even a vector of workers makes one in its own process
        ignore_stop_signals()
    return make()


def _make_packed(name: str, kwargs: dict[str, Any]) -> PackedEnv:
    if name.startswith(("MiniGrid-", "BabyAI-")):
        try:
            import_module("minigrid")
        except ModuleNotFoundError:
            raise InputError('it needs an extra: run pip install ".[minigrid]" in the checkout') from None
    env = gym.make(name, **{"disable_env_checker": True, **kwargs})
    has_time_limit = env.spec is not None and env.spec.max_episode_steps is not None
    return PackedEnv(env if has_time_limit else gym.wrappers.TimeLimit(env, DEFAULT_TIME_LIMIT))
