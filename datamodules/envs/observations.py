"""From any Gymnasium observation space to typed parts, and from its observations to bytes."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ...errors import InputError
from ..spec import Array, Part
from .layouts import MIN_IMAGE_SIDE, Arrange, layout
from .wrappers import layers

MAX_INFORMATIVE_BOUND = 255  # larger bounds mostly stand for "unknown"
MINIGRID_CODES = [10, 5, 3]  # the highest object, colour and state


class Leaf(NamedTuple):
    path: tuple[Any, ...]  # keys from the whole observation down to this leaf
    space: gym.Space[Any]  # as the environment declares it
    part: Part
    arrange: Arrange = np.ravel
    categories: tuple[Array, Array] | None = None  # the first, and how many, along the last axis

    @property
    def name(self) -> str:
        return f"observation {'.'.join(map(str, self.path))}".strip()

    def pack(self, observation: Any) -> bytes:
        """It refuses whatever would not come back as it went in, short of rounding to float32."""
        value = np.asarray(reduce(getitem, self.path, observation))
        if value.shape != (shape := self.space.shape or ()):
            if value.squeeze().shape != tuple(side for side in shape if side != 1):
                raise ValueError(f"its {self.name} has the shape {value.shape}, and its space has {shape}")
            value = value.reshape(shape)
        value = self.arrange(value)
        if self.part.dtype == "float32":
            with np.errstate(over="ignore"):
                stored = value.astype(np.float32, copy=False)
            if not np.isfinite(stored).all():
                raise ValueError(f"its {self.name} is not finite in float32")
            return stored.tobytes()
        if value.dtype.kind == "f" and not (np.isfinite(value) & (value == np.round(value))).all():
            raise ValueError(f"its {self.name} has fractions, and its space is {self.space.dtype}: declare float32")
        if self.categories:
            value = value.astype(np.int64) - self.categories[0]
            is_outside = bool((value.astype(np.uint64) >= self.categories[1]).any())  # a negative wraps around
            stored = value.astype(self.part.dtype)
        else:
            stored = value.astype(self.part.dtype, copy=False)
            is_outside = stored is not value and bool((stored != value).any())
        if is_outside:
            raise ValueError(f"its {self.name} lies outside its observation space: declare wider bounds")
        return stored.tobytes()


def leaves_of(env: gym.Env[Any, Any], env_format: int) -> list[Leaf]:
    kinds = " ".join(kind.__name__ for layer in layers(env) for kind in type(layer).__mro__)
    has_minigrid_codes = "MiniGridEnv" in kinds and "RGBImg" not in kinds

    def corrected(space: spaces.Box, is_beside_mission: bool) -> spaces.Box:
        """MiniGrid declares its codes, and their one-hot form, as pixels."""
        shape = space.shape
        if env_format == 2:
            highs = MINIGRID_CODES if is_beside_mission and shape[0] < MIN_IMAGE_SIDE else None
        elif has_minigrid_codes and len(shape) >= 3 and space.dtype == np.uint8 and space.high.min() == 255:
            highs = [1] if "OneHotPartialObs" in kinds else MINIGRID_CODES if shape[-1] == 3 else None
        else:
            highs = None
        return spaces.Box(0, np.broadcast_to(highs, shape), shape, np.uint8) if highs else space

    def walk(space: gym.Space[Any], path: tuple[Any, ...], is_beside_mission: bool = False) -> Iterator[Leaf]:
        if isinstance(space, spaces.Dict):
            for key, child in space.items():
                yield from walk(child, (*path, key), key == "image" and _is_mission(space.spaces.get("mission")))
        elif isinstance(space, spaces.Tuple):
            for index, child in enumerate(space):
                yield from walk(child, (*path, index))
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            count = space.n if isinstance(space, spaces.Discrete) else space.nvec
            yield _categorical(path, space, np.ravel, np.ravel(space.start), np.ravel(count))
        elif isinstance(space, spaces.MultiBinary):
            yield _box(path, space, spaces.Box(0, 1, space.shape, np.uint8), env_format)
        elif isinstance(space, spaces.Box):
            yield _box(path, space, corrected(space, is_beside_mission), env_format)
        elif not _is_mission(space):
            raise InputError(
                f"it observes {space}, which has no encoder; drop or convert it with one of --data.wrappers, "
                "such as gymnasium.wrappers.FilterObservation"
            )

    return list(walk(env.observation_space, ()))


def _is_mission(space: gym.Space[Any] | None) -> bool:
    """MiniGrid's, which is in words."""
    return type(space).__module__.startswith("minigrid")


def _box(path: tuple[Any, ...], declared: gym.Space[Any], space: spaces.Box, env_format: int) -> Leaf:
    kind, arrange = layout(space, env_format)
    low, high = arrange(space.low.astype(float)), arrange(space.high.astype(float))
    if kind == "grid":
        start = low.min(axis=(0, 1))
        return _categorical(path, declared, arrange, start, high.max(axis=(0, 1)) - start + 1, low.shape)
    bound, dtype = np.maximum(np.abs(low), np.abs(high)), "float32"
    if not np.issubdtype(space.low.dtype, np.floating) and bound.max() < 2**31:
        dtype = "uint8" if low.min() >= 0 and high.max() <= 255 else "int32"
    if kind == "pixels" and env_format > 2 and dtype == "int32" and bound.max() < 2**16:  # such as a depth image
        return Leaf(path, declared, Part(kind, low.shape, dtype, (float(bound.max()),)), arrange)
    bound = np.where((bound > 0) & (bound <= MAX_INFORMATIVE_BOUND), bound, 1.0)
    if kind == "vector":
        return Leaf(path, declared, Part(kind, (low.size,), dtype, tuple(bound.ravel().tolist())))
    scale = bound.max(axis=(0, 1)).tolist() if kind == "planes" else [float(bound.max())]
    return Leaf(path, declared, Part(kind, low.shape, dtype, tuple(scale)), arrange)


def _categorical(
    path: tuple[Any, ...], space: gym.Space[Any], arrange: Arrange, start: Array, count: Array, grid: Any = None
) -> Leaf:
    start, count = start.astype(np.int64), count.astype(np.uint64)
    dtype = "uint8" if count.max() <= 256 else "int32"
    part = Part("grid" if grid else "categories", grid or count.shape, dtype, tuple(count.tolist()))
    return Leaf(path, space, part, arrange, (start, count))
