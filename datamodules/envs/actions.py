"""Any bounded action space as a list of joint actions, and which of them are legal."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ...errors import InputError, require
from ..spec import Array

MAX_JOINT_ACTIONS = 1024


def joint_actions(space: gym.Space[Any], bins: int) -> Sequence[Any]:
    """Gymnasium's DiscretizeAction would take the middle of each bin, and so never reach a bound."""
    if isinstance(space, spaces.Discrete):
        return range(int(space.start), int(space.start + space.n))
    if isinstance(space, spaces.Dict):
        choices = [joint_actions(child, bins) for child in space.values()]
        return [dict(zip(space.keys(), each, strict=True)) for each in _combinations(choices, space)]
    if isinstance(space, spaces.Tuple):
        return _combinations([joint_actions(child, bins) for child in space], space)
    return [np.array(each, space.dtype).reshape(space.shape or ()) for each in _combinations(_axes(space, bins), space)]


def _axes(space: gym.Space[Any], bins: int) -> list[Sequence[Any]]:
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        return [range(int(start), int(start + n)) for start, n in zip(space.start.flat, space.nvec.flat, strict=True)]
    if not isinstance(space, spaces.Box) or not space.is_bounded():
        raise InputError(f"its actions are {space}; Q-learning needs a finite list of them, so give them bounds")
    bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    if np.issubdtype(space.low.dtype, np.floating):
        return [np.unique(np.linspace(low, high, bins)).tolist() for low, high in bounds]
    return [range(low, high + 1) for low, high in bounds]


def _combinations(choices: Sequence[Sequence[Any]], space: gym.Space[Any]) -> list[tuple[Any, ...]]:
    count, bins = math.prod(map(len, choices)), int(MAX_JOINT_ACTIONS ** (1 / max(len(choices), 1)) + 1e-9)
    is_continuous = space.dtype is not None and np.issubdtype(space.dtype, np.floating)
    remedy = f"--data.action_bins {bins} would fit" if is_continuous and bins > 1 else "choose fewer with a wrapper"
    require(count <= MAX_JOINT_ACTIONS, f"{space} has {count:,} joint actions, over {MAX_JOINT_ACTIONS:,}: {remedy}")
    return list(product(*choices))


def find_mask(env: gym.Env[Any, Any], observation: Any, info: Mapping[str, Any]) -> Any:
    """Gymnasium puts it in `info`, RLlib in the observation, and SB3 behind a method. None if there is none."""
    for holder in (info, observation):
        if isinstance(holder, Mapping) and "action_mask" in holder:
            return holder["action_mask"]
    return env.get_wrapper_attr("action_masks")() if env.has_wrapper_attr("action_masks") else None


def legal_actions(mask: Any, space: gym.Space[Any], count: int) -> Array:
    """[count] of bool. A state with no legal action, as many a last one is, counts as one with all."""
    if mask is None:
        return np.ones(count, bool)
    legal: Array = np.hstack(mask) != 0 if isinstance(mask, tuple) else np.ravel(mask) != 0
    if isinstance(space, spaces.MultiDiscrete) and len(legal) == space.nvec.sum():  # one mask for each axis
        legal = reduce(np.outer, np.split(legal, np.cumsum(space.nvec)[:-1])).ravel()
    if len(legal) != count:
        raise ValueError(f"its action_mask has {len(legal)} entries for {count} actions")
    return legal if legal.any() else ~legal
