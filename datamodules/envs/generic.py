"""Any Gymnasium environment with discrete actions."""

import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from ...errors import InputError, require
from ..signals import ignore_stop_signals
from ..spec import Array, EnvSpec
from .deep_sea import DeepSea
from .observations import PackedEnv
from .vector import Camera, Environments
from .visits import VisitCounter

gym.register("DeepSea-v0", f"{DeepSea.__module__}:{DeepSea.__name__}")

DEFAULT_TIME_LIMIT = 27_000  # as on Atari; without one, evaluation might never end


class GymTask:
    def __init__(self, name: str, kwargs: dict[str, Any], use_subprocesses: bool) -> None:
        self._name, self._kwargs, self._use_subprocesses = name, kwargs, use_subprocesses
        with _make_packed(name, kwargs) as env:
            self.spec = EnvSpec(env.parts, env.num_actions, protocol=kwargs, spaces=env.spaces)
            self._is_grid_world = isinstance(env.env, VisitCounter)
            self._can_render = "rgb_array" in env.metadata.get("render_modes", ())

    def make(self, seeds: Sequence[int], cores: int) -> Environments:
        makers = [partial(_make_in_vector, self._name, self._kwargs, os.getpid())] * len(seeds)
        kind = partial(AsyncVectorEnv, context="spawn") if self._use_subprocesses else SyncVectorEnv
        return Environments(self._name, kind(makers), list(seeds), counts_visits=self._is_grid_world)

    def make_filmed(self, seed: int) -> tuple[Environments, Camera]:
        require(self._can_render, f"{self._name} cannot render: its metadata lists no render mode rgb_array")
        vector = SyncVectorEnv([partial(_make_packed, self._name, self._kwargs | {"render_mode": "rgb_array"})])
        return Environments(self._name, vector, [seed]), _Camera(self._name, vector.envs[0])

    def make_plain(self) -> gym.Env[Any, Any]:
        return _make_plain(self._name, self._kwargs)


class _Camera:
    def __init__(self, name: str, env: gym.Env[Any, Any]) -> None:
        self._name, self._env = name, env

    def follow(self, action: int) -> None:
        pass

    def picture(self) -> Array:
        try:
            return np.atleast_3d(np.asarray(self._env.render(), np.uint8))[..., :3]
        except Exception as error:
            raise InputError(f"{self._name} cannot render: {type(error).__name__}: {error}") from error

    def room(self) -> None:
        return None


def _make_in_vector(name: str, kwargs: dict[str, Any], owner_pid: int) -> PackedEnv:
    if os.getpid() != owner_pid:  # even a vector of workers makes one in its own process
        ignore_stop_signals()
    return _make_packed(name, kwargs)


def _make_packed(name: str, kwargs: dict[str, Any]) -> PackedEnv:
    env = _make_plain(name, kwargs)
    is_grid_world = any(kind.__name__ in ("MiniGridEnv", "DeepSea") for kind in type(env.unwrapped).__mro__)
    return PackedEnv(VisitCounter(env) if is_grid_world else env)


def _make_plain(name: str, kwargs: dict[str, Any]) -> gym.Env[Any, Any]:
    if name.startswith(("MiniGrid-", "BabyAI-")):
        try:
            import_module("minigrid")
        except ModuleNotFoundError:
            raise InputError('it needs an extra: run pip install ".[minigrid]" in the checkout') from None
    env = gym.make(name, **{"disable_env_checker": True, **kwargs})
    has_time_limit = env.spec is not None and env.spec.max_episode_steps is not None
    return env if has_time_limit else gym.wrappers.TimeLimit(env, DEFAULT_TIME_LIMIT)
