"""From any Gymnasium observation space to typed parts, and from its observations to rows of bytes."""

import zlib
from collections.abc import Callable, Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ...errors import InputError, require
from ..spec import Array, Part, PartKind

MIN_IMAGE_SIDE = 36  # the smallest that the convolutions accept
MIN_GRID_SIDE = 3
MAX_CATEGORIES = 32  # a wider range of integers is a quantity
MAX_INFORMATIVE_BOUND = 255  # larger bounds mostly stand for "unknown"


class Leaf(NamedTuple):
    path: tuple[Any, ...]  # keys from the whole observation down to this leaf
    part: Part
    arrange: Callable[[Array], Array]  # brings a value to the part's origin and order of axes


class PackedEnv(gym.Wrapper[Array, Any, Any, Any]):
    """An environment with observations as rows of bytes, and with actions that count from 0."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        if not isinstance(env.action_space, spaces.Discrete):
            raise InputError(
                f"its actions are {env.action_space}; Q-learning takes a maximum over actions, "
                "so explore57 needs a Discrete action space"
            )
        self.num_actions = int(env.action_space.n)
        self.first_action = int(env.action_space.start)
        self._leaves = list(_leaves(env.observation_space, ()))
        require(self._leaves, "its observations hold no numbers")
        self.parts = tuple(leaf.part for leaf in self._leaves)
        whole: Any = env.observation_space
        named = {".".join(map(str, path)): reduce(getitem, path, whole) for path, _, _ in self._leaves}
        self.spaces = {f"observation {name}".strip(): _in_words(space) for name, space in named.items()}
        self.spaces["action"] = _in_words(env.action_space)
        self.action_space = spaces.Discrete(self.num_actions)
        self.observation_space = spaces.Box(0, 255, (sum(part.num_bytes for part in self.parts),), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        return self.pack(self.env.reset(seed=seed, options=options)[0]), {}

    def step(self, action: np.int64) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, _ = self.env.step(int(action) + self.first_action)
        return self.pack(observation), reward, terminated, truncated, {}

    def pack(self, observation: Any) -> Array:
        pieces = []
        for path, part, arrange in self._leaves:
            value = arrange(np.asarray(reduce(getitem, path, observation)))
            if part.dtype == "float32" and not np.isfinite(value).all():
                raise ValueError("an observation is not finite")
            pieces.append(value.astype(part.dtype, copy=False).reshape(part.shape).tobytes())
        return np.frombuffer(b"".join(pieces), np.uint8)


def _in_words(space: gym.Space[Any]) -> str:
    """Unlike its repr, this is the same in every version of Gymnasium, and leaves out no bound."""
    words = [type(space).__name__, str(space.shape), str(space.dtype)]
    for name in ("n", "nvec", "start", "low", "high"):
        if hasattr(space, name):
            values = np.ravel(getattr(space, name)).astype(float)
            values = values[:1] if (values == values[0]).all() else values
            shown = ", ".join(f"{each:.9g}" for each in values[:8])
            words.append(f"{name} {shown}" + f", ... (checksum {zlib.crc32(values.tobytes()):x})" * (len(values) > 8))
    return " ".join(words)


def _leaves(space: gym.Space[Any], path: tuple[Any, ...]) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict):
        for key, child in _without_minigrid_quirks(space).items():
            yield from _leaves(child, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, child in enumerate(space):
            yield from _leaves(child, (*path, index))
    elif isinstance(space, spaces.Discrete):
        yield _categorical(path, "categories", (1,), np.asarray(space.start), np.asarray(space.n))
    elif isinstance(space, spaces.MultiDiscrete):
        yield _categorical(path, "categories", (space.nvec.size,), space.start, space.nvec)
    elif isinstance(space, spaces.MultiBinary):
        yield _box(path, spaces.Box(0, 1, space.shape, np.uint8))
    elif isinstance(space, spaces.Box):
        yield _box(path, space)
    else:
        raise InputError(f"it observes {space}, which has no encoder; drop or convert it with a wrapper")


def _without_minigrid_quirks(space: spaces.Dict) -> dict[str, gym.Space[Any]]:
    """MiniGrid adds a mission in words, and declares its object, colour and state codes as pixels."""
    children = dict(space.spaces)
    if type(children.get("mission")).__module__.startswith("minigrid"):
        del children["mission"]
        shape = children["image"].shape
        if shape and shape[0] < MIN_IMAGE_SIDE:
            children["image"] = spaces.Box(0, np.broadcast_to([10, 5, 3], shape), shape, np.uint8)
    return children


def _box(path: tuple[Any, ...], space: spaces.Box) -> Leaf:
    low, high = space.low.astype(float), space.high.astype(float)
    is_integer = not np.issubdtype(space.low.dtype, np.floating)
    span = high.max() - low.min()
    dtype = "uint8" if is_integer and low.min() >= 0 and high.max() <= 255 else "float32"
    if dtype == "float32" and is_integer and np.abs([low, high]).max() < 2**31:
        dtype = "int32"
    bound = np.maximum(np.abs(low), np.abs(high))
    bound = np.where((bound > 0) & (bound <= MAX_INFORMATIVE_BOUND), bound, 1.0)

    if low.ndim in (2, 3):
        is_channels_first = low.ndim == 3 and low.shape[0] < low.shape[2] == low.shape[1]
        is_channels_first |= low.ndim == 3 and low.shape[0] <= 4 < low.shape[2]
        arrange = (lambda value: np.moveaxis(value, 0, -1)) if is_channels_first else np.atleast_3d
        shape = arrange(low).shape
        if is_integer and 1 < span < MAX_CATEGORIES and min(shape[:2]) >= MIN_GRID_SIDE:
            start = arrange(low).min(axis=(0, 1))
            grid = _categorical(path, "grid", shape, start, arrange(high).max(axis=(0, 1)) - start + 1)
            return grid._replace(arrange=lambda value: grid.arrange(arrange(value)))
        if (not is_integer or span >= MAX_CATEGORIES) and min(shape[:2]) >= MIN_IMAGE_SIDE:
            return Leaf(path, Part("pixels", shape, dtype, (float(bound.max()),)), arrange)
    return Leaf(path, Part("vector", (low.size,), dtype, tuple(bound.ravel().tolist())), np.asarray)


def _categorical(path: tuple[Any, ...], kind: PartKind, shape: tuple[int, ...], start: Array, count: Array) -> Leaf:
    start, count = start.astype(np.int64), count.astype(np.uint64)

    def arrange(value: Array) -> Array:
        category: Array = value - start
        if (category.astype(np.uint64) >= count).any():  # a negative wraps around, and is caught too
            raise ValueError("an observation lies outside its observation space")
        return category

    dtype = "uint8" if count.max() <= 256 else "int32"
    return Leaf(path, Part(kind, shape, dtype, tuple(count.ravel().tolist())), arrange)
