"""Atari under Agent57's protocol, through ale-py's native vector environment wherever that can serve."""

import csv
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import ALEInterface, LoggerMode
from ale_py.env import AtariEnv
from ale_py.vector_env import AtariVectorEnv

from ...errors import InputError, require
from ...ranges import Range
from ..spec import EnvSpec, Part
from .atari_views import PlainAtari, SeparateEmulators, SingleAtari, TwinCamera
from .layouts import MIN_IMAGE_SIDE
from .scoring import SuccessRule
from .vector import Camera, Environments
from .wrappers import Statistics

AGENT57_PROTOCOL: dict[str, Any] = {
    "repeat_action_probability": 0.0,
    "full_action_space": True,
    "frameskip": 4,
    "noop_max": 30,
    "max_num_frames_per_episode": 108_000,
    "img_height": 84,
    "img_width": 84,
    "evaluation_epsilon": 0.01,
}
VARIANT = {"mode", "difficulty", "obs_type"}  # only the single environment has these
RANGES = {
    **dict.fromkeys(["repeat_action_probability", "evaluation_epsilon"], Range(0, 1)),
    **dict.fromkeys(["frameskip", "max_num_frames_per_episode"], Range(1)),
    **dict.fromkeys(["img_height", "img_width"], Range(MIN_IMAGE_SIDE, 210)),
    "noop_max": Range(0),
}


class AtariTask:
    """A game, played for its own score: one grey frame a step, no clipping, all lives in one episode."""

    may_be_exclusive = False

    def __init__(self, name: str, kwargs: dict[str, Any], success_return: float | None) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self._name, self._success = name, SuccessRule(success_return)
        self.statistics: Statistics = []
        self._game = gym.spec(name).kwargs["game"]
        self._protocol, evaluation_epsilon = split_protocol(kwargs)
        shape = (self._protocol["img_height"], self._protocol["img_width"], 1)
        num_actions = len(self.make_vector(1, 1).ale.get_action_set())
        self.spec = EnvSpec(
            parts=(Part("pixels", shape, "uint8", (255.0,)),),
            num_actions=num_actions,
            evaluation_epsilon=evaluation_epsilon,
            protocol=self._protocol,
            spaces={"observation": f"grey frames {shape}", "action": f"{num_actions} actions"},
        )

    def make(self, seeds: Sequence[int], cores: int) -> Environments:
        return Environments(self._name, self.make_vector(len(seeds), cores), np.array(seeds), self._success)

    def make_for_evaluation(self, seeds: Sequence[int], cores: int) -> Environments:
        vector = SeparateEmulators([self.make_vector(1, 1) for _ in seeds])
        return Environments(self._name, vector, np.array(seeds), self._success)

    def make_filmed(self, seed: int) -> tuple[Environments, Camera]:
        vector = self.make_vector(1, 1, noop_max=0)  # the camera could not tell how many were drawn
        envs = Environments(self._name, vector, np.array([seed]), self._success)
        return envs, TwinCamera(self._game, seed, self._protocol)

    def make_plain(self) -> PlainAtari:
        return PlainAtari(self.make_vector(1, 1))

    def make_vector(self, num_envs: int, cores: int, **changes: Any) -> AtariVectorEnv:
        return AtariVectorEnv(
            self._game,
            num_envs,
            num_threads=min(cores, num_envs),
            grayscale=True,
            stack_num=1,
            maxpool=self._protocol["frameskip"] > 1,
            episodic_life=False,
            life_loss_info=False,
            reward_clipping=False,
            use_fire_reset=False,
            **(self._protocol | changes),
        )


def make_single_atari(name: str, kwargs: dict[str, Any], **more: Any) -> SingleAtari:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    return SingleAtari(name, split_protocol(kwargs)[0], **more)


def require_atari_id(env: gym.Env[Any, Any]) -> None:
    """Under another id a game would lose the protocol. One in its author's own preprocessing may pass."""
    game = env.unwrapped
    if isinstance(game, AtariEnv) and env.observation_space == game.observation_space:
        rom = getattr(game.spec, "kwargs", {}).get("game")
        names = (name for name, spec in gym.registry.items() if is_atari(name) and spec.kwargs["game"] == rom)
        raise InputError(
            f"it would run without the Atari protocol: use {next(names, 'ALE/<Game>-v5')} with --config atari"
        )


def split_protocol(kwargs: dict[str, Any]) -> tuple[dict[str, Any], float]:
    """The emulator's settings, and the epsilon of evaluations."""
    known = [*AGENT57_PROTOCOL, *sorted(VARIANT)]
    for key in kwargs:
        require(key in known, f"{key} is none of its settings: {', '.join(known)}")
    require(kwargs.get("obs_type", "ram") in ("ram", "grayscale"), "obs_type must be ram or grayscale")
    protocol = AGENT57_PROTOCOL | kwargs
    for key, allowed in RANGES.items():
        require(isinstance(protocol[key], int | float), f"{key} must be a number")
        allowed.check(**{key: protocol[key]})
    return protocol, protocol.pop("evaluation_epsilon")


def is_atari(env: str) -> bool:
    return env.startswith("ALE/")


def has_human_score(env: str, protocol: dict[str, Any]) -> bool:
    """Humans played each game's first mode only."""
    return bool(reference_scores(env)) and not (protocol.get("mode") or protocol.get("difficulty"))


@cache
def reference_scores(env: str) -> tuple[float, float] | None:
    """The random and human scores given in the Agent57 paper (Badia et al., 2020)."""
    game = gym.spec(env).kwargs["game"] if is_atari(env) else None
    rows = csv.DictReader(files(__package__).joinpath("atari57_scores.csv").read_text().splitlines())
    return next(((float(row["random"]), float(row["human"])) for row in rows if row["game"] == game), None)


def human_normalized(env: str, score: float) -> float:
    random, human = reference_scores(env) or (np.nan, np.nan)
    return (score - random) / (human - random)
