"""Atari through ale-py's native vector environment."""

import csv
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import ALEInterface, LoggerMode
from ale_py.vector_env import AtariVectorEnv

from ...errors import require
from ...ranges import Range
from ..spec import EnvSpec, Part
from .atari_views import PlainAtari, TwinCamera
from .observations import MIN_IMAGE_SIDE
from .vector import Camera, Environments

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
RANGES = {
    **dict.fromkeys(["repeat_action_probability", "evaluation_epsilon"], Range(0, 1)),
    **dict.fromkeys(["frameskip", "max_num_frames_per_episode"], Range(1)),
    **dict.fromkeys(["img_height", "img_width"], Range(MIN_IMAGE_SIDE, 210)),
    "noop_max": Range(0),
}


class AtariTask:
    """A game, played for its own score: one grey frame a step, no clipping, all lives in one episode."""

    def __init__(self, name: str, kwargs: dict[str, Any]) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self._name = name
        self._game = gym.spec(name).kwargs["game"]
        self._protocol = _checked_protocol(kwargs)
        evaluation_epsilon = self._protocol.pop("evaluation_epsilon")  # all else is the emulator's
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
        return Environments(self._name, self.make_vector(len(seeds), cores), np.array(seeds))

    def make_filmed(self, seed: int) -> tuple[Environments, Camera]:
        vector = self.make_vector(1, 1, noop_max=0)  # the camera could not tell how many were drawn
        return Environments(self._name, vector, np.array([seed])), TwinCamera(self._game, seed, self._protocol)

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


def _checked_protocol(kwargs: dict[str, Any]) -> dict[str, Any]:
    for key in kwargs:
        require(key in AGENT57_PROTOCOL, f"{key} is none of its settings: {', '.join(AGENT57_PROTOCOL)}")
    protocol = AGENT57_PROTOCOL | kwargs
    for key, allowed in RANGES.items():
        require(isinstance(protocol[key], int | float), f"{key} must be a number")
        allowed.check(**{key: protocol[key]})
    return protocol


def is_atari(env: str) -> bool:
    return env.startswith("ALE/")


@cache
def reference_scores(env: str) -> tuple[float, float] | None:
    """The random and human scores given in the Agent57 paper (Badia et al., 2020)."""
    game = gym.spec(env).kwargs["game"] if is_atari(env) else None
    rows = csv.DictReader(files(__package__).joinpath("atari57_scores.csv").read_text().splitlines())
    return next(((float(row["random"]), float(row["human"])) for row in rows if row["game"] == game), None)


def human_normalized(env: str, score: float) -> float | None:
    scores = reference_scores(env)
    return None if scores is None else (score - scores[0]) / (scores[1] - scores[0])
