"""Any Gymnasium environment."""

import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from ...errors import InputError, require
from ..signals import ignore_stop_signals
from ..spec import Array, Packing
from .actions import find_mask
from .atari import is_atari, split_protocol
from .isolation import GlobalGenerators, Within, errors_as_text
from .packed import PackedEnv
from .recipe import Recipe
from .scoring import ANY_POSITIVE_RETURN, Scored, SuccessRule, as_number
from .vector import Camera, Environments, describe
from .visits import VisitCounter
from .wrappers import Statistics, fix_statistics, running_statistics

TRIAL_STEPS, CALIBRATION_STEPS = 16, 2000
SLOW_STEP_SECONDS = 0.002  # from here on, workers save more than it costs to start them and talk to them
ONE_AT_A_TIME = (
    "If it allows one instance in a process or in all, set --data.env_subprocesses true or --data.num_envs 1"
)


class GymTask:
    """Building it plays a few random steps, to learn what the spaces do not say."""

    def __init__(self, recipe: Recipe, action_bins: int, success_return: float | None, workers: bool | None) -> None:
        self._recipe, generators = recipe, GlobalGenerators(0)
        untouched = generators.position()
        with generators, recipe.make() as env:
            has_mask = recipe.env_format > 2 and find_mask(env, *env.reset(seed=0)) is not None
            self.packing = Packing(action_bins, recipe.env_format, has_mask)
            self._normalises = bool(running_statistics(env))
            packed = PackedEnv(env, self.packing)
            step_seconds = np.median(list(islice(self._random_play(packed), TRIAL_STEPS)))
        self._draws_globally = generators.position() != untouched
        is_slow = step_seconds > SLOW_STEP_SECONDS and not multiprocessing.current_process().daemon
        self._fewest_workers = {True: 1, False: np.inf, None: 2 if is_slow else np.inf}[workers]

        protocol, epsilon = split_protocol(recipe.kwargs) if is_atari(recipe.name) else (recipe.kwargs, 0.0)
        self.spec = replace(packed.env_spec, protocol=protocol, evaluation_epsilon=epsilon)
        self._is_grid_world = any(kind.__name__ in ("MiniGridEnv", "DeepSea") for kind in type(env.unwrapped).__mro__)
        self.may_be_exclusive = not (self._is_grid_world or is_atari(recipe.name))
        self._can_render = "rgb_array" in env.metadata.get("render_modes", ())
        self._registered = registered = gym.registry.get(getattr(env.unwrapped.spec, "id", recipe.name))
        threshold = registered.reward_threshold if registered else None
        usual_return = ANY_POSITIVE_RETURN if threshold is None and self._is_grid_world else threshold
        self._success = SuccessRule(success_return, usual_return)
        if registered and str(registered.entry_point).startswith("__main__:"):  # a worker has no such module
            creator: Any = load_env_creator(str(registered.entry_point))
            self._registered = replace(registered, entry_point=creator)

    @cached_property
    def statistics(self) -> Statistics:
        """Those of its normalising wrappers: measured on random play, unless a run's own are assigned first."""
        if not self._normalises:
            return []
        with GlobalGenerators(0), self._recipe.make() as env:
            list(islice(self._random_play(PackedEnv(env, self.packing)), CALIBRATION_STEPS))
        return running_statistics(env)

    def make(self, seeds: Sequence[int], cores: int) -> Environments:
        name, _ = self._recipe.name, self.statistics  # measured once, before the workers get their copies of this task
        try:
            if len(seeds) >= self._fewest_workers:
                makers = [partial(self._make_in_worker, seed, os.getpid()) for seed in seeds]
                vector: Any = AsyncVectorEnv(makers, context="spawn")
            else:
                with ExitStack() as opened:
                    envs = [opened.enter_context(self._make(seed)) for seed in seeds]
                    require(len({id(env.unwrapped) for env in envs}) == len(envs), "all its instances are one object")
                    vector = SyncVectorEnv([partial(lambda env: env, env) for env in envs])
                    opened.pop_all()
        except Exception as error:
            raise InputError(f"cannot make {len(seeds)} of {name}: {describe(error)}. {ONE_AT_A_TIME}") from error
        return Environments(name, vector, list(seeds), self._success, counts_visits=self._is_grid_world)

    make_for_evaluation = make

    def make_filmed(self, seed: int) -> tuple[Environments, Camera]:
        name = self._recipe.name
        require(self._can_render, f"{name} cannot render: its metadata lists no render mode rgb_array")
        vector = SyncVectorEnv([partial(self._make, seed, render_mode="rgb_array")])
        return Environments(name, vector, [seed], self._success), _Camera(name, vector.envs[0])

    def make_plain(self, **more: Any) -> gym.Env[Any, Any]:
        statistics = self.statistics
        fix_statistics(env := self._recipe.make(**more), statistics)
        return env

    def _make(self, seed: int, **more: Any) -> gym.Env[Any, Any]:
        generators = GlobalGenerators(seed)
        with generators if self._draws_globally else nullcontext():
            env = self.make_plain(**more)
        env = Scored(PackedEnv(VisitCounter(env) if self._is_grid_world else env, self.packing))
        return Within(env, lambda: generators) if self._draws_globally else env

    def _make_in_worker(self, seed: int, owner_pid: int) -> gym.Env[Any, Any]:
        if os.getpid() != owner_pid:  # even a vector of workers makes one in its own process
            ignore_stop_signals()
            GlobalGenerators(seed).__enter__()  # for draws too rare to have shown in the trial
            if self._registered and ":" not in self._recipe.name:  # a notebook's
                gym.registry.setdefault(self._registered.id, self._registered)
        return Within(self._make(seed), errors_as_text)

    def _random_play(self, env: PackedEnv) -> Iterator[float]:
        """Yields the seconds that each step took."""
        rng, count, row = np.random.default_rng(0), len(env.actions), env.reset(seed=0)[0]
        while True:
            action = rng.choice(np.flatnonzero(row[-count:]) if self.packing.has_action_mask else count)
            start = time.perf_counter()
            row, reward, terminated, truncated, info = env.step(action)
            yield time.perf_counter() - start
            as_number(reward)
            is_late = "action_mask" in info and not self.packing.has_action_mask and self.packing.env_format > 2
            require(not is_late, "its step gives an action_mask, so its reset must give one too")
            row = env.reset()[0] if terminated or truncated else row


class _Camera:
    def __init__(self, name: str, env: gym.Env[Any, Any]) -> None:
        self._name, self._env = name, env

    def follow(self, action: int) -> None:
        pass

    def picture(self) -> Array:
        try:
            picture = np.atleast_3d(np.asarray(self._env.render()))[..., :3]
            is_in_shares = picture.dtype.kind in "fb" and picture.max() <= 1
            return (255 * picture if is_in_shares else picture).astype(np.uint8)
        except Exception as error:
            raise InputError(f"{self._name} cannot render: {describe(error)}") from error

    def room(self) -> None:
        return None
