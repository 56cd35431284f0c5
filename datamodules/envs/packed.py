"""An environment as the agent sees it: observations are rows of bytes, and actions count from 0."""

import zlib
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ...errors import require
from ..spec import Array, EnvSpec, Packing, Part
from .actions import find_mask, joint_actions, legal_actions
from .observations import leaves_of
from .vector import STAND_BY


class PackedEnv(gym.Wrapper[Array, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], packing: Packing | None = None) -> None:
        super().__init__(env)
        packing = packing or Packing()
        self.actions = joint_actions(env.action_space, packing.action_bins)
        self._leaves = leaves_of(env, packing.env_format)
        require(self._leaves, "its observations hold no numbers")
        self._has_mask, count = packing.has_action_mask, len(self.actions)
        parts = [leaf.part for leaf in self._leaves]
        words = {leaf.name: _in_words(leaf.space) for leaf in self._leaves}
        if self._has_mask:
            parts.append(Part("vector", (count,), "uint8", (1.0,) * count))
            words["action mask"] = "present"
        words["action"] = _in_words(env.action_space)
        self.env_spec = EnvSpec(tuple(parts), count, spaces=words, packing=packing)
        self.action_space = spaces.Discrete(count)
        self.observation_space = spaces.Box(0, 255, (self.env_spec.observation_bytes,), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        self._row = self.pack(*self.env.reset(seed=seed, options=options))
        return self._row, {}

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        if action == STAND_BY:
            return self._row, 0.0, False, False, {}
        observation, reward, terminated, truncated, info = self.env.step(self.unpack(int(action)))
        return self.pack(observation, info), reward, terminated, truncated, info

    def pack(self, observation: Any, info: Mapping[str, Any]) -> Array:
        pieces = [leaf.pack(observation) for leaf in self._leaves]
        if self._has_mask:
            mask = find_mask(self.env, observation, info)
            pieces.append(legal_actions(mask, self.env.action_space, len(self.actions)).tobytes())
        return np.frombuffer(b"".join(pieces), np.uint8)

    def unpack(self, action: int) -> Any:
        return deepcopy(self.actions[action])  # an environment may change it in place

    def index(self, action: Any) -> int:
        """The inverse of `unpack`."""
        rows = np.array([spaces.flatten(self.env.action_space, each) for each in (action, *self.actions)])
        matches = np.flatnonzero(np.isclose(rows[1:], rows[0]).all(axis=1))
        require(len(matches), f"{action} is none of the agent's actions")
        return int(matches[0])


def _in_words(space: gym.Space[Any]) -> str:
    """Unlike its repr, this is the same in every version of Gymnasium, and leaves out no bound."""
    if isinstance(space, spaces.Dict):
        return f"Dict({', '.join(f'{key}: {_in_words(child)}' for key, child in space.items())})"
    if isinstance(space, spaces.Tuple):
        return f"Tuple({', '.join(map(_in_words, space))})"
    words = [type(space).__name__, str(space.shape), str(space.dtype)]
    for name in ("n", "nvec", "start", "low", "high"):
        if hasattr(space, name):
            values = np.ravel(getattr(space, name)).astype(float)
            values = values[:1] if (values == values[0]).all() else values
            shown = ", ".join(f"{each:.9g}" for each in values[:8])
            words.append(f"{name} {shown}" + f", ... (checksum {zlib.crc32(values.tobytes()):x})" * (len(values) > 8))
    return " ".join(words)
