"""Which encoder a Box of observations gets, from its type, its bounds and its shape."""

from collections.abc import Callable
from functools import partial

import numpy as np
from gymnasium import spaces

from ..spec import Array, PartKind

MIN_IMAGE_SIDE = 36  # the smallest that DQN's convolutions accept
MIN_GRID_SIDE = 3
MIN_SYMBOL_MAP_SIDE = 5  # a narrower table of large integers is more likely a stack of vectors
FEW_CATEGORIES, MAX_SYMBOLS = 32, 2**16

Arrange = Callable[[Array], Array]


def layout(space: spaces.Box, env_format: int) -> tuple[PartKind, Arrange]:
    """The kind of part, and what brings a value to that kind's order of axes."""
    shape, span = space.shape, float(space.high.max()) - float(space.low.min())
    is_integer = not np.issubdtype(space.low.dtype, np.floating)
    if len(shape) < 2 or (env_format == 2 and len(shape) > 3):
        return "vector", np.asarray
    # Height and width are the neighbouring axes with the longest shorter side. All others are channels.
    rows = max(range(len(shape) - 1), key=lambda axis: min(shape[axis : axis + 2]))
    if env_format == 2:
        rows = int(len(shape) == 3 and (shape[0] < shape[2] == shape[1] or shape[0] <= 4 < shape[2]))
    side, arrange = min(shape[rows : rows + 2]), partial(_channels_last, rows=rows)
    has_channels = space.low.size > shape[rows] * shape[rows + 1]

    if is_integer and 1 < span < FEW_CATEGORIES and side >= MIN_GRID_SIDE:
        return "grid", arrange
    if (not is_integer or span >= FEW_CATEGORIES) and side >= MIN_IMAGE_SIDE:
        return "pixels", arrange
    if env_format > 2 and side >= MIN_GRID_SIDE:
        is_colour = has_channels and space.dtype == np.uint8
        if is_integer and not is_colour and FEW_CATEGORIES <= span < MAX_SYMBOLS and side >= MIN_SYMBOL_MAP_SIDE:
            return "grid", arrange
        if has_channels:
            return "pixels" if side >= MIN_IMAGE_SIDE else "planes", arrange
    return "vector", np.asarray


def _channels_last(value: Array, rows: int) -> Array:
    value = np.moveaxis(value, (rows, rows + 1), (0, 1)) if rows else value
    return value.reshape(*value.shape[:2], -1)
