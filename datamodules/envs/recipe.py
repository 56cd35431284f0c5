"""All that it takes to build an environment, in any process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

import gymnasium as gym

from ...errors import InputError
from .atari import is_atari, make_single_atari, require_atari_id
from .crafter import Crafter
from .deep_sea import DeepSea
from .wrappers import wrap

gym.register("DeepSea-v0", f"{DeepSea.__module__}:{DeepSea.__name__}")
gym.register("CrafterReward-v1", f"{Crafter.__module__}:{Crafter.__name__}")

DEFAULT_TIME_LIMIT = 27_000  # as on Atari; without one, evaluation might never end
EXTRAS = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "CrafterReward-": "crafter"}


@dataclass(frozen=True)
class Recipe:
    name: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    wrappers: Sequence[Any] = ()
    env_format: int = 3

    def make(self, **more: Any) -> gym.Env[Any, Any]:
        self._register()
        if is_atari(self.name):
            env: gym.Env[Any, Any] = make_single_atari(self.name, self.kwargs, **more)
        else:
            env = gym.make(self.name, **{"disable_env_checker": True, **self.kwargs, **more})
            if self.env_format > 2:
                require_atari_id(env)
            if env.spec is None or env.spec.max_episode_steps is None:
                env = gym.wrappers.TimeLimit(env, DEFAULT_TIME_LIMIT)
        for wrapper in self.wrappers:
            env = wrap(env, wrapper)
        return env

    def _register(self) -> None:
        for extra in (extra for prefix, extra in EXTRAS.items() if self.name.startswith(prefix)):
            try:
                import_module(extra)
            except ModuleNotFoundError:
                raise InputError(f'it needs an extra: run pip install ".[{extra}]" in the checkout') from None
        if "/" in self.name and self.name not in gym.registry:  # MinAtar's way, which Gymnasium 1.0 stopped serving
            for plugin in entry_points(group="gymnasium.envs", name=self.name.partition("/")[0]):
                plugin.load()()
