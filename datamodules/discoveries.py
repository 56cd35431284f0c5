"""How much of its world a run has seen, when it was first rewarded, and what it has achieved."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .spec import Array
from .steps import InfoSums

SKETCH_SIZE = 4096  # counts are exact up to this, and good to about 2% beyond


def fingerprints(observations: Array) -> Array:
    """A 64-bit hash of each row of bytes in `observations` [..., bytes]."""
    words = observations.view(np.uint32) if observations.shape[-1] % 4 == 0 else observations
    hashes = np.einsum("...w,w", words, _multipliers(words.shape[-1])).ravel()
    # A linear hash spaces similar observations evenly, and the count needs them scattered.
    scattered: Array = (hashes ^ hashes >> 32) * _multipliers(1)
    return scattered


@functools.cache
def _multipliers(count: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | 1


class Discoveries:
    """Counts distinct observations in bounded memory, from how densely their smallest hashes lie."""

    def __init__(self, hashes: Sequence[int] = (), first_reward_step: int | None = None, infos: Any = ()) -> None:
        self.infos = InfoSums(infos)  # over all training episodes
        self._smallest: Array = np.unique(np.array(hashes, np.uint64))[:SKETCH_SIZE]
        self._first_reward_step = first_reward_step

    def add(self, hashes: Array, reward_step: int | None) -> None:
        self._smallest = np.union1d(self._smallest, hashes)[:SKETCH_SIZE]
        self._first_reward_step = self._first_reward_step or reward_step

    def state_dict(self) -> dict[str, Any]:
        return {
            "hashes": self._smallest.tolist(),
            "first_reward_step": self._first_reward_step,
            "infos": dict(self.infos),
        }

    def metrics(self) -> dict[str, float]:
        count: float = len(self._smallest)
        if count == SKETCH_SIZE:
            count = round((count - 1) * 2**64 / int(self._smallest[-1]))
        rewarded = {"first_reward_step": self._first_reward_step} if self._first_reward_step else {}
        return {"distinct_observations": count, **rewarded}
