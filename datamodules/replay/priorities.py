"""Sampling slots in proportion to their priority."""

import math

import numpy as np

from ..spec import Array


class Priorities:
    """A sum tree of two levels. In NumPy, two wide steps cost less than twenty narrow ones."""

    def __init__(self, size: int) -> None:
        self._width = math.isqrt(size) + 1
        self._rows = np.zeros((self._width, self._width))
        self._row_sums = np.zeros(self._width)

    def __getitem__(self, slots: Array) -> Array:
        priorities: Array = self._rows.reshape(-1)[slots]
        return priorities

    def __setitem__(self, slots: Array, priorities: Array | float) -> None:
        self._rows.reshape(-1)[slots] = priorities
        rows = np.unique(slots // self._width)
        self._row_sums[rows] = self._rows[rows].sum(axis=1)  # summed afresh, so no error builds up

    @property
    def total(self) -> float:
        return float(self._row_sums.sum())

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        rows = _draw(self._row_sums[None], rng.random(count))
        slots: Array = rows * self._width + _draw(self._rows[rows], rng.random(count))
        return slots


def _draw(weights: Array, uniform: Array) -> Array:
    """For each number in [0, 1), the index at that quantile of its row of weights."""
    cumulative = weights.cumsum(axis=1)
    index: Array = (cumulative > uniform[:, None] * cumulative[:, -1:]).argmax(axis=1)
    return index
